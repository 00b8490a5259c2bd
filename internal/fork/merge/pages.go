package merge

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// DatabasePages returns a sum of what a SQLite database holds, with the commits in its write-ahead log. It stays the
// same when a program that has only read the database moves those into it, as SQLite does on closing.
func DatabasePages(stack layer.Stack, name string) (sum string, err error) {
	pages, pageSize, size, err := loggedPages(stack, name+"-wal")
	if err != nil {
		return "", err
	}
	entry, err := stack.Find(name)
	if err != nil {
		return "", err
	}
	file, err := entry.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	size = cmp.Or(size, entry.Info.Size())
	if size > entry.Info.Size()+int64(len(pages))*pageSize {
		return "", errDamagedLog
	}
	hash := sha256.New()
	for at := int64(0); at < size; at += pageSize {
		if page, logged := pages[at]; logged {
			hash.Write(page)
		} else if _, err := io.Copy(hash, io.NewSectionReader(file, at, pageSize)); err != nil {
			return "", err
		}
	}
	return string(hash.Sum(nil)), nil
}

var errDamagedLog = errors.New("the write-ahead log is damaged or too large")

// loggedPages reads the committed pages of a write-ahead log, by their offsets in the database, and the size that the
// database has with them. With no commit, that size is 0. The format is at https://sqlite.org/fileformat2.html#walformat.
func loggedPages(stack layer.Stack, name string) (pages map[int64][]byte, pageSize, size int64, err error) {
	const header, frameHeader, smallestPage, anyPageSize = 32, 24, 512, 1 << 20
	v, err := stack.Version(name)
	if err != nil || v.Size < header {
		return nil, anyPageSize, 0, err
	}
	if v.Size > maxText {
		return nil, 0, 0, errDamagedLog
	}
	log, err := v.Bytes()
	if err != nil {
		return nil, 0, 0, err
	}
	number := func(field []byte) int64 { return int64(binary.BigEndian.Uint32(field)) }
	pageSize = number(log[8:])
	if pageSize < smallestPage {
		return nil, 0, 0, errDamagedLog
	}
	pages = map[int64][]byte{}
	open := map[int64][]byte{}
	for frame := range slices.Chunk(log[header:], int(frameHeader+pageSize)) {
		// A frame with another salt is left from before the log was last reset.
		if int64(len(frame)) < frameHeader+pageSize || !bytes.Equal(frame[8:16], log[16:24]) {
			break
		}
		open[(number(frame)-1)*pageSize] = frame[frameHeader:]
		if pagesAfterCommit := number(frame[4:]); pagesAfterCommit > 0 {
			maps.Copy(pages, open)
			clear(open)
			size = pagesAfterCommit * pageSize
		}
	}
	return pages, pageSize, size, nil
}
