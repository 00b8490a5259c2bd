package layer

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

// A Version is one state of one name: a file, a link, a folder or, as the zero value, nothing.
type Version struct {
	// Mode holds the type and the permissions.
	Mode fs.FileMode `json:"mode,omitempty"`
	// Sum is the SHA-256 of a file's content or a link's target.
	Sum  string `json:"sum,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Source reads the content.
	Source func() (io.ReadCloser, error) `json:"-"`
}

// ErrChanged says that a version's source no longer holds that version.
var ErrChanged = errors.New("the file changed while it was being read")

// Exists reports whether v is anything.
func (v Version) Exists() bool { return v.Sum != "" || v.Mode != 0 }

// IsFile reports whether v is a regular file.
func (v Version) IsFile() bool { return v.Exists() && v.Mode.IsRegular() }

// IsLink reports whether v is a symbolic link.
func (v Version) IsLink() bool { return v.Mode&fs.ModeSymlink != 0 }

// Same reports whether nothing that a merge cares for tells v from w. All folders are the same.
func (v Version) Same(w Version) bool {
	return v.Sum == w.Sum && (v.Mode == w.Mode || v.Mode.IsDir() && w.Mode.IsDir())
}

// WriteTo copies the content, and fails with [ErrChanged] if it was not this version's.
func (v Version) WriteTo(w io.Writer) (int64, error) {
	if v.Sum == "" {
		return 0, nil
	}
	sum, size, err := v.copy(w)
	if Missing(err) || err == nil && sum != v.Sum {
		err = ErrChanged
	}
	return size, err
}

func (v Version) copy(w io.Writer) (sum string, size int64, err error) {
	r, err := v.Source()
	if err != nil {
		return "", 0, err
	}
	defer r.Close()
	hash := sha256.New()
	buffer := make([]byte, min(v.Size+512, 64<<10))
	size, err = io.CopyBuffer(io.MultiWriter(hash, w), struct{ io.Reader }{r}, buffer)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}

// Bytes returns the content.
func (v Version) Bytes() ([]byte, error) {
	content := bytes.NewBuffer(make([]byte, 0, v.Size))
	_, err := v.WriteTo(content)
	return content.Bytes(), err
}

// Content makes a version from memory.
func Content(mode fs.FileMode, content []byte) Version {
	sum := sha256.Sum256(content)
	return Version{Mode: mode, Sum: hex.EncodeToString(sum[:]), Size: int64(len(content)),
		Source: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }}
}

// Version reads what the stack shows under name, following no link.
func (s Stack) Version(name string) (Version, error) {
	entry, err := s.Find(name)
	if err != nil {
		return Version{}, err
	}
	return entry.Version()
}

// Version reads e.
func (e Entry) Version() (v Version, err error) {
	if e.Info == nil {
		return v, nil
	}
	v = Version{Mode: e.Info.Mode() & (fs.ModeType | fs.ModePerm)}
	switch {
	case e.isLink():
		target, err := os.Readlink(e.path())
		return Content(fs.ModeSymlink, []byte(target)), err
	case v.Mode.IsRegular():
		v.Size, v.Source = e.Info.Size(), func() (io.ReadCloser, error) { return e.Open() }
		v.Sum, v.Size, err = v.copy(io.Discard)
	}
	return v, err
}

// IsGit reports whether name is, or lies in, a .git of any letter case.
func IsGit(name string) bool {
	return strings.Contains("/"+strings.ToLower(name)+"/", "/.git/")
}

// InMemory reads what e holds just once, so that the version outlasts a change to the file. A very large file is
// left on disk.
func (e Entry) InMemory() (Version, error) {
	const most = 128 << 20
	if e.Info == nil || !e.Info.Mode().IsRegular() || e.Info.Size() > most {
		return e.Version()
	}
	file, err := e.Open()
	if Missing(err) {
		return Version{}, nil
	}
	if err != nil {
		return Version{}, err
	}
	defer file.Close()
	content := bytes.NewBuffer(make([]byte, 0, e.Info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(file)
	return Content(e.Info.Mode().Perm(), content.Bytes()), err
}
