package backup

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

// A part is a source as tar entries, compressed, with no end of archive after them.
type part struct {
	file string
	// state is the source's, from before it was packed.
	state  string
	unread []string
}

func (s source) pack(ctx context.Context, scratch string) (part, error) {
	file, err := os.CreateTemp(scratch, "part-")
	if err != nil {
		return part{}, err
	}
	zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // a valid level
	archive := tar.NewWriter(zipped)
	unread, err := s.walk(ctx, func(e entry) error { return e.writeTo(archive) })
	if err == nil {
		err = errors.Join(archive.Flush(), zipped.Close())
	}
	return part{file: file.Name(), unread: unread}, errors.Join(err, file.Close())
}

// open does not wait, even if the name has just become a pipe's.
func (e entry) open() (*os.File, error) {
	return e.root.OpenFile(e.inRoot, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// writeTo leaves out sockets and pipes, which hold nothing.
func (e entry) writeTo(archive *tar.Writer) (err error) {
	mode := e.info.Mode()
	header := &tar.Header{
		Name: e.name, Mode: int64(mode.Perm()), ModTime: e.info.ModTime(), Uid: max(os.Getuid(), 0), Gid: max(os.Getgid(), 0), Format: tar.FormatPAX,
	}
	switch {
	case mode.IsRegular():
		return e.writeFile(archive, header)
	case mode.IsDir():
		header.Typeflag = tar.TypeDir
		header.Name += "/"
		header.PAXRecords = e.overlayMarks()
	case mode&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = e.root.Readlink(e.inRoot); err != nil {
			return err
		}
	case mode&fs.ModeCharDevice != 0: // a whiteout, which is device 0:0
		header.Typeflag = tar.TypeChar
	default:
		return nil
	}
	return archive.WriteHeader(header)
}

// overlayMarks returns the attributes that a folder in a fork's layer needs. They are those that [layer.Clone] gives.
func (e entry) overlayMarks() map[string]string {
	const prefix = "SCHILY.xattr.user.overlay."
	switch {
	case layer.IsOpaque(filepath.Join(e.root.Name(), e.inRoot)):
		return map[string]string{prefix + "opaque": "y"}
	case strings.HasPrefix(e.name, "forks/") && strings.Contains(e.name, "/layer/upper/"):
		return map[string]string{prefix + "origin": ""}
	}
	return nil
}

func (e entry) writeFile(archive *tar.Writer, header *tar.Header) error {
	file, err := e.open()
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag = tar.TypeReg
	header.Size = e.info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	// A file that shrinks meanwhile is padded to the size in its header. Its part has then changed, and is packed again.
	_, err = io.CopyN(archive, io.MultiReader(file, zeros{}), header.Size)
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
