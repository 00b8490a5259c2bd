package merge

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/inuse"
)

// companions end the names of the files that SQLite keeps beside a database. Together with it they are one thing.
var companions = []string{"-wal", "-shm", "-journal"}

// Database returns the name of the database that a file would accompany, or else the name itself.
func Database(name string) string {
	for _, suffix := range companions {
		if database, ok := strings.CutSuffix(name, suffix); ok {
			return database
		}
	}
	return name
}

// Busy maps each of names that is in use in dir to the program that uses it. A database's companions are in use
// whenever it is.
func Busy(dir string, names []string) map[string]string {
	const tries, pause = 5, 20 * time.Millisecond
	for try := 1; ; try++ {
		busy := busyNow(dir, names)
		if len(busy) == 0 || try == tries {
			return busy
		}
		time.Sleep(pause) // An editor may be saving.
		names = slices.Collect(maps.Keys(busy))
	}
}

func busyNow(dir string, names []string) map[string]string {
	var files []string
	for _, name := range names {
		files = append(files, filepath.Join(dir, name))
		if database := Database(name); database != name {
			files = append(files, filepath.Join(dir, database))
		}
	}
	users, busy := inuse.Find(slices.DeleteFunc(files, isNoFile)), map[string]string{}
	for _, name := range names {
		if user := cmp.Or(users[filepath.Join(dir, name)], users[filepath.Join(dir, Database(name))]); user != "" {
			busy[name] = user
		}
	}
	return busy
}

func isNoFile(file string) bool {
	info, err := os.Lstat(file)
	return err != nil || !info.Mode().IsRegular()
}

// held returns a conflict for each step that would take a file from under one of the user's programs.
func (t Target) held(steps []Step) (conflicts []actors.Conflict) {
	if len(t.Stack) > 1 { // The user's programs have only the project's own files open.
		return nil
	}
	var names []string
	for _, step := range steps {
		names = append(names, step.Name)
	}
	busy := Busy(t.Stack[0], names)
	for _, name := range slices.Sorted(maps.Keys(busy)) {
		conflicts = append(conflicts, actors.Conflict{Path: name, Reason: "it is in use by " + busy[name] + ": stop that, and try again"})
	}
	return conflicts
}

// checkJournals refuses a new database where a journal of the old one would stay, which SQLite would play into it.
func (p *Plan) checkJournals(step Step) error {
	if !step.Old.IsFile() {
		return nil
	}
	for _, suffix := range []string{"-wal", "-journal"} {
		journal, err := p.step(step.Name + suffix)
		if errors.Is(err, syscall.ENAMETOOLONG) {
			continue
		}
		if err != nil {
			return err
		}
		if journal.Old.Size > 0 && journal.New.Same(journal.Old) {
			p.Refuse(step.Name, "it is a database, and has other changes in "+journal.Name)
		}
	}
	return nil
}
