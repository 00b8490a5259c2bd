package claude

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/persistence"
)

// Move renames the sessions of conversations, as they must be named once those belong to another project. If it is cut
// short, calling it again does the rest.
func Move(cfg *config.Config, conversations []persistence.Conversation, project string) error {
	entries, err := os.ReadDir(sessionsDir(cfg))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	byID := map[int64]persistence.Conversation{}
	for _, c := range conversations {
		byID[c.ID] = c
	}
	unsynced := layer.Unsynced{}
	for _, entry := range entries {
		_, task, _ := strings.Cut(entry.Name(), "-")
		c := byID[actors.ConversationOf(task)]
		from := sessionOf(cfg, actors.Env{Project: c.Project, Group: c.Group, Conversation: c.Name}, task)
		if filepath.Base(from.dir) != entry.Name() {
			continue
		}
		to := sessionOf(cfg, actors.Env{Project: project, Group: c.Group, Conversation: c.Name}, task)
		failed := from.renameTranscript(to.id, c.Project, project)
		if failed == nil {
			failed = unsynced.Rename(from.dir, to.dir)
		}
		err = errors.Join(err, failed)
	}
	return errors.Join(err, unsynced.Sync())
}

// renameTranscript files the record under another id. The CLI names the record's folder for where it works.
func (s session) renameTranscript(id, oldProject, newProject string) error {
	file, name := s.transcript()
	if file == nil {
		return nil
	}
	file.Close()
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	punctuation := regexp.MustCompile(`[^a-zA-Z0-9]`)
	dir := path.Dir(name)
	if path.Base(dir) == punctuation.ReplaceAllString(oldProject, "-") {
		dir = path.Join("projects", punctuation.ReplaceAllString(newProject, "-"))
	}
	if err := root.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return root.Rename(name, path.Join(dir, id+".jsonl"))
}
