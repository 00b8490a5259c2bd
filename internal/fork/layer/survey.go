package layer

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Tick is the most by which the kernel's file times lag the clock.
const Tick = 10 * time.Millisecond

// A Survey notes how a stack stood as a command began, to tell afterwards which files changed under the command.
// It reads no file, and in the bottom folder, which may be huge, it goes by change times.
//
// A Survey that has only Began is what is left of one after a crash. It cannot tell that a file has been deleted.
type Survey struct {
	Began time.Time
	// names holds all that the stack showed. Those from upper layers have a stamp.
	names map[string]*stamp
	// folders identifies the folders of the bottom layer, since moving one leaves the times of its files alone.
	folders map[string]fs.FileInfo
}

// Survey looks over a stack, but for what skip names. It returns once any further change will be noticed.
func (s Stack) Survey(ctx context.Context, skip func(name string, entry fs.DirEntry) bool) (*Survey, error) {
	survey := &Survey{Began: time.Now(), names: map[string]*stamp{}, folders: map[string]fs.FileInfo{}}
	err := s.Walk(".", func(name string, entry fs.DirEntry) error {
		if skip(name, entry) {
			return fs.SkipDir
		}
		survey.names[name] = nil
		if entry.IsDir() {
			survey.folders[name], _ = os.Lstat(filepath.Join(s[len(s)-1], name)) // it may be in upper layers only
			return ctx.Err()
		}
		if _, upper := entry.(upperEntry); upper {
			if info, err := entry.Info(); err == nil {
				survey.names[name] = new(stampOf(info))
			}
		}
		return nil
	})
	time.Sleep(time.Until(survey.Began.Add(Tick)))
	return survey, err
}

// Had returns what the command found under name, given the stack below its own layer. known is false if that has
// changed since the survey, so that nobody can say which version the command had.
func (v *Survey) Had(below Stack, name string) (had Version, known bool, err error) {
	had, err = below.Version(name)
	if Missing(err) || os.IsPermission(err) {
		return Version{}, false, nil
	}
	if err != nil {
		return Version{}, false, err
	}
	// The times are looked at after the content, so that they show a write in between.
	entry, err := below.Find(name)
	if err != nil || had.Exists() != (entry.Info != nil) {
		return had, false, err
	}
	was, shown := v.names[name]
	switch {
	case entry.Info == nil:
		return had, !shown, nil
	case !shown && v.names != nil: // Unless it is new, a deleted folder of the command's own layer hid it.
		return Version{}, entry.IsDir() || v.IsOlder(entry.Info), nil
	case entry.IsDir():
		return had, true, nil
	case was != nil:
		return had, *was == stampOf(entry.Info), nil
	case below.isUpper(entry.in[0]):
		return had, v.names == nil && v.IsOlder(entry.Info), nil
	}
	return had, v.IsOlder(entry.Info) && v.foldersStood(entry.in[0], name), nil
}

// IsOlder reports whether a file was last changed before the survey.
func (v *Survey) IsOlder(info fs.FileInfo) bool { return Changed(info).Before(v.Began) }

// foldersStood reports whether the folders that lead to name have stayed in place. One that has only gained or lost
// an entry has, and that sets both of its times, where a move sets only the change time.
func (v *Survey) foldersStood(bottom, name string) bool {
	for parent := range Parents(name) {
		now, err := os.Lstat(filepath.Join(bottom, parent))
		if err != nil || v.folders != nil && !os.SameFile(v.folders[parent], now) {
			return false
		}
		if !v.IsOlder(now) && !Changed(now).Equal(now.ModTime()) {
			return false
		}
	}
	return true
}
