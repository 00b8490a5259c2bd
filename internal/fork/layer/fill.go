package layer

import (
	"bytes"
	"io"
	"os"
)

// block is the size of the holes that a copy keeps.
const block = 64 << 10

var zeros [block]byte

// fill copies content into an empty file, and takes no more disk than it must: the file shares the blocks of another
// where the file system can, and otherwise has holes in place of long runs of zeros.
func fill(to *os.File, from io.Reader, size int64) error {
	if file, ok := from.(*os.File); ok && size > block && shareBlocks(to, file) == nil {
		return nil
	}
	written, err := io.CopyBuffer(sparseWriter{to}, io.LimitReader(from, size), make([]byte, min(size+1, block)))
	if err != nil || written < block {
		return err
	}
	return to.Truncate(written) // It may end in a hole.
}

type sparseWriter struct{ file *os.File }

func (w sparseWriter) Write(data []byte) (int, error) {
	if !bytes.Equal(data, zeros[:]) {
		return w.file.Write(data)
	}
	_, err := w.file.Seek(block, io.SeekCurrent)
	return block, err
}

// Fill copies the content into an empty file that is open for reading and writing. It fails with [ErrChanged] if the
// content was not this version's.
func (v Version) Fill(to *os.File) error {
	from, err := v.Source()
	if Missing(err) {
		return ErrChanged
	}
	if err != nil {
		return err
	}
	defer from.Close()
	if err := fill(to, from, v.Size); err != nil {
		return err
	}
	v.Source = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(to, 0, v.Size+1)), nil }
	_, err = v.WriteTo(io.Discard)
	return err
}
