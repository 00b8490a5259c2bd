// Package ipc lets a program in a sandbox act as its agent, through files in a folder.
//
// The program may put anything in that folder, at any moment. Nothing here follows a link out of it, blocks on what
// it holds, or reads without a bound.
package ipc

import (
	"cmp"
	"crypto/rand"
	_ "embed" // for the manual
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxListing bounds the names that one look at the requests reads.
const maxListing = 1024

//go:embed README
var manual []byte

// A Folder belongs to one task, and serves one program at a time.
type Folder struct {
	Dir string
	// served counts the calls made for all of them.
	served int
}

// Create makes the folder dir.
func Create(dir string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return &Folder{Dir: dir}, os.WriteFile(filepath.Join(dir, "README"), manual, 0o600)
}

// A tray is the subfolder of the requests, or that of the answers.
type tray struct{ *os.Root }

// tray repairs whatever the last program did to the subfolder. No program is running.
func (f *Folder) tray(name string) (tray, error) {
	_ = os.Chmod(f.Dir, 0o700) // If it is gone, it is made again.
	dir := filepath.Join(f.Dir, name)
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		_ = os.Remove(dir) // Making the folder reports a failure.
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return tray{}, err
	}
	root, err := os.OpenRoot(f.Dir)
	if err != nil {
		return tray{}, err
	}
	defer root.Close()
	if err := root.Chmod(name, 0o700); err != nil {
		return tray{}, err
	}
	sub, err := root.OpenRoot(name)
	return tray{sub}, err
}

// list returns the JSON files, oldest first.
func (t tray) list() []fs.FileInfo {
	dir, err := t.Open(".")
	if err != nil {
		return nil // The program has removed or locked its own folder.
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxListing)
	var files []fs.FileInfo
	for _, name := range names {
		if !strings.HasSuffix(name, ".json") || name[0] == '.' {
			continue
		}
		if info, err := t.Lstat(name); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(a.ModTime().Compare(b.ModTime()), cmp.Compare(a.Name(), b.Name()))
	})
	return files
}

var errIrregular = errors.New("a request must be a regular file")

func (t tray) read(listed fs.FileInfo) (request, error) {
	if !listed.Mode().IsRegular() {
		return request{}, errIrregular
	}
	// It may have become a FIFO since.
	file, err := t.OpenFile(listed.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return request{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return request{}, errIrregular
	}
	content, err := io.ReadAll(io.LimitReader(file, maxRequest+1))
	if err != nil {
		return request{}, err
	}
	return parse(content)
}

type answer struct {
	OK     bool   `json:"ok"`
	Result string `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// put makes an answer appear whole. If the program has spoiled the place for it, there is nobody else to tell.
func (t tray) put(name, result string, failure error) {
	a := answer{OK: true, Result: result}
	if failure != nil {
		a = answer{Error: failure.Error()}
	}
	draft := "." + rand.Text()
	file, err := t.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	encoder := json.NewEncoder(file)
	encoder.SetEscapeHTML(false)
	if errors.Join(encoder.Encode(a), file.Close()) != nil || t.Rename(draft, name) != nil {
		_ = t.Remove(draft)
	}
}
