package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An Identity is the text of the files that make up an agent's prompt. A missing file is empty.
type Identity struct {
	Soul, User, Memory, Skill, Notes string
	// Project is the project's AGENTS.md or, failing that, its CLAUDE.md.
	Project string
	// Shared is what a group is told by the global folder, and for main by its own.
	Shared string
	// Digest and Reflection are the latest of each. Only the lead's identity has them.
	Digest, Reflection string
}

// The kinds of entry in the workspace's journal.
const (
	Reflection = "reflection"
	Archival   = "archival"
)

// Identity reads an agent's files as they are now. The general type has the lead's own.
func (c *Config) Identity(d *Definition) (Identity, error) {
	var errs []error
	read := func(dir folder, names ...string) string {
		for _, name := range names {
			if e := dir.find(name); e != nil {
				text, err := dir.markdown(e)
				if dir.jail == "" || e.Type()&os.ModeSymlink == 0 { // a group could not mend its own bad link
					errs = append(errs, err)
				}
				return strings.TrimSpace(text)
			}
		}
		return ""
	}
	own := c.folder(c.ownDir())
	id := Identity{
		User: read(own, "USER.md"), Memory: read(own, "MEMORY.md"),
		Project: read(c.folder(c.Project), "AGENTS.md", "CLAUDE.md"),
	}
	if c.Group != "" {
		told := []string{read(c.folder(c.GroupDir(GlobalGroup)), "MEMORY.md", "CLAUDE.md"), read(c.folder(c.GroupDir(c.Group)), "MEMORY.md", "CLAUDE.md")}
		id.Shared = strings.Join(slices.DeleteFunc(told, func(text string) bool { return text == "" || text == id.Memory || text == id.Project }), "\n\n")
	}
	if d.Name == General {
		journal := c.folder(c.journalDir())
		if id.Soul = read(own, "SOUL.md"); c.Group != "" {
			id.Soul = cmp.Or(read(c.folder(c.GroupDir(c.Group)), "SOUL.md"), id.Soul, read(c.folder(c.GroupDir(GlobalGroup)), "SOUL.md"))
		}
		id.Digest, id.Reflection = read(journal, journal.latest(Archival)), read(journal, journal.latest(Reflection))
		return id, errors.Join(errs...)
	}
	for _, path := range slices.Compact([]string{d.dir, c.notesDir(d)}) {
		dir := c.folder(path)
		id.Soul = strings.TrimSpace(id.Soul + "\n\n" + read(dir, "SOUL.md"))
		id.Skill = strings.TrimSpace(id.Skill + "\n\n" + read(dir, "SKILL.md"))
		if !c.Walled() || !within(c.agentsDir(), path) { // those in the workspace were taken in the owner's conversations
			id.Notes = strings.TrimSpace(id.Notes + "\n\n" + read(dir, "NOTES.md"))
		}
	}
	return id, errors.Join(errs...)
}

// notesDir is always in the workspace, since only a merge may write to a project.
func (c *Config) notesDir(d *Definition) string {
	if !c.Walled() && d.dir != "" && within(c.agentsDir(), d.dir) {
		return d.dir
	}
	return filepath.Join(c.ownDir(), "agents", Slug(d.Name))
}

// Remember adds a line to a specialist's NOTES.md, or to MEMORY.md for the lead, and returns the file's name.
func (c *Config) Remember(agent, text string) (string, error) {
	dir, name := c.ownDir(), "MEMORY.md"
	if agent != General {
		d, err := c.Library().Find(agent)
		if err != nil {
			return "", err
		}
		dir, name = c.notesDir(d), "NOTES.md"
	}
	path := c.folder(dir).pathOf(name)
	line := "- " + strings.Join(strings.Fields(text), " ") + "\n"
	old, err := os.ReadFile(path)
	switch {
	case err != nil && !os.IsNotExist(err):
		return "", err
	case len(old)+len(line) > maxFile:
		return "", fmt.Errorf("%s is full: the user must shorten it", name)
	case slices.Contains(old, 0):
		return "", fmt.Errorf("%s is not UTF-8: the user must save it as UTF-8 before it can be added to", name)
	case len(old) > 0 && old[len(old)-1] != '\n':
		line = "\n" + line
	}
	return name, c.jailOf(path).writeSynced(path, os.O_APPEND, line)
}

func (c *Config) journalDir() string { return filepath.Join(c.ownDir(), "journal") }

// SaveEntry writes a reflection or a digest to the workspace's journal. Entries sort by stamp.
func (c *Config) SaveEntry(kind, stamp, text string) error {
	return c.jailOf(c.journalDir()).writeSynced(filepath.Join(c.journalDir(), stamp+"-"+kind+".md"), os.O_TRUNC, text+"\n")
}

func (f folder) latest(kind string) string {
	for _, e := range slices.Backward(f.entries) {
		if strings.HasSuffix(e.Name(), "-"+kind+".md") {
			return e.Name()
		}
	}
	return ""
}

// ResultsDir holds the results of tasks whose integration is file_write.
func (c *Config) ResultsDir() string { return filepath.Join(c.ownDir(), "results") }

// SaveResult writes a task's result to the workspace and returns its path.
func (c *Config) SaveResult(task, text string) (string, error) {
	path := filepath.Join(c.ResultsDir(), task+".md")
	return path, c.jailOf(path).writeSynced(path, os.O_TRUNC, text+"\n")
}
