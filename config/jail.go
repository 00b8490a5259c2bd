package config

import (
	"errors"
	"os"
	"path/filepath"
)

// A jail is a folder that no link is followed out of. The empty one follows all.
//
// A merge refuses a link that points outside its project, but a later change to a folder on the link's way can
// still take it there. So whatever is opened in a walled group's folders is opened in a jail.
type jail string

func (c *Config) jailOf(path string) jail {
	for _, dir := range []string{c.GroupDir(c.Group), c.Project} {
		if c.Walled() && within(dir, path) {
			return jail(dir)
		}
	}
	return ""
}

// open makes the folders on the way, if it is to create the file.
func (j jail) open(path string, flag int) (*os.File, error) {
	mkdirAll, openFile := os.MkdirAll, os.OpenFile
	if j != "" {
		root, err := os.OpenRoot(string(j))
		if err != nil {
			return nil, err
		}
		defer root.Close()
		if path, err = filepath.Rel(string(j), path); err != nil {
			return nil, err
		}
		mkdirAll, openFile = root.MkdirAll, root.OpenFile
	}
	if flag&os.O_CREATE != 0 {
		if err := mkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
	}
	return openFile(path, flag, 0o600)
}

func (j jail) writeSynced(path string, flag int, text string) error {
	f, err := j.open(path, os.O_WRONLY|os.O_CREATE|flag)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}

func writeSynced(path string, flag int, text string) error {
	return jail("").writeSynced(path, flag, text)
}
