// Package files provides the tools that read, find and change files in an agent's fork.
package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/internal/subpath"
)

const (
	// maxResult bounds the text of one result.
	maxResult = 50 << 10
	// maxLoad bounds what is held in memory at once: a file to edit or to note as seen, or a line to search.
	maxLoad = 16 << 20
)

// Tools returns Read, Glob, Grep, Write and Edit.
func Tools() []actors.Tool {
	return []actors.Tool{{
		ToolSpec: spec("Read", "Read a text file, an image, or a handle named in an earlier result. Long text comes in pages.",
			`"file_path":{"type":"string"},"offset":{"type":"integer","description":"First line, from 1"},`+
				`"limit":{"type":"integer","description":"Number of lines"}`, `"file_path"`),
		Repeatable: true, Outside: true, Run: actors.Typed(read),
	}, {
		ToolSpec: spec("Glob", "List files matching a pattern such as src/**/*.{js,ts}. One with no slash matches at any depth. Skips what git ignores.",
			`"pattern":{"type":"string"},"path":{"type":"string","description":"Folder; default: the project"}`, `"pattern"`),
		Repeatable: true, Outside: true, Run: actors.Typed(glob),
	}, {
		ToolSpec: spec("Grep", "Find lines matching an RE2 regex, as path:line:text. Prefix (?i) to ignore case. Skips what git ignores.",
			`"pattern":{"type":"string"},"path":{"type":"string","description":"File or folder; default: the project"}`, `"pattern"`),
		Repeatable: true, Outside: true, Run: actors.Typed(grep),
	}, {
		ToolSpec: spec("Write", "Create a file and its folders, or replace all of it. To change a part, use Edit.",
			`"file_path":{"type":"string"},"content":{"type":"string"}`, `"file_path","content"`),
		Writes: true, Run: actors.Typed(write),
	}, {
		ToolSpec: spec("Edit", "Replace exact text in a file. old_string must occur once, unless replace_all is true.",
			`"file_path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"}`,
			`"file_path","old_string","new_string"`),
		Writes: true, Run: actors.Typed(edit),
	}}
}

func spec(name, description, properties, required string) agent.ToolSpec {
	schema := `{"type":"object","properties":{` + properties + `},"required":[` + required + `]}`
	return agent.ToolSpec{Name: name, Description: description, Schema: json.RawMessage(schema)}
}

// resolve turns a path as a model writes it into a name in the fork. An empty path is the project.
func resolve(project, path string) (string, error) {
	if filepath.IsLocal(path) {
		return filepath.ToSlash(filepath.Clean(path)), nil
	}
	full := filepath.Clean(path)
	if !filepath.IsAbs(full) {
		full = filepath.Join(project, full)
	}
	if name, ok := subpath.Of(project, full); ok {
		return name, nil
	}
	// Links are followed only as far as the project. Those inside it are the fork's to follow.
	for end := 1; end <= len(full); end++ {
		if end < len(full) && full[end] != filepath.Separator {
			continue
		}
		target, err := filepath.EvalSymlinks(full[:end])
		if err != nil {
			break
		}
		if name, ok := subpath.Of(project, filepath.Join(target, full[end:])); ok {
			return name, nil
		}
	}
	return "", fmt.Errorf("%s is outside the project; use a path inside %s", path, project)
}

// resolveFile is resolve for a file_path argument, which must be given.
func resolveFile(project, path string) (string, error) {
	switch {
	case path == "":
		return "", errors.New("file_path is required")
	case strings.HasPrefix(path, "~/"):
		return "", fmt.Errorf("~ is not expanded; use a path inside %s", project)
	}
	return resolve(project, path)
}

// explain words an error from opening name for a model.
func explain(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w; Glob finds files by name", name, fs.ErrNotExist)
	}
	return err
}
