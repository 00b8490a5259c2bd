// Package files provides the tools that read, find and change files in an agent's fork.
package files

import (
	"encoding/json"
	"io/fs"
	"maps"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/schema"
	"github.com/aetheel/aetheel/config"
)

const (
	// maxResult bounds the text of one result.
	maxResult = 50 << 10
	// maxLoad bounds what is held in memory at once: a file to edit or to note as seen, or a line to search.
	maxLoad = 16 << 20
)

// Dependencies finds what commands can see outside the project.
type Dependencies interface {
	// Dependency returns the folder that holds an absolute path, its files, and the path's name among them.
	// The files are nil if commands cannot see the path.
	Dependency(settings config.Sandbox, path string) (root string, files fs.ReadDirFS, name string)
}

// A reader serves the tools that change nothing, and so may look outside the project.
type reader struct{ outside Dependencies }

// Tools returns Read, Glob, Grep, Write and Edit.
func Tools(outside Dependencies) []actors.Tool {
	r := reader{outside}
	return []actors.Tool{{
		ToolSpec: spec("Read", "Read a file, with line numbers. Also shows images, notebooks, folders and the source of dependencies.",
			pathProperty+`,"offset":{"type":"integer","description":"First line, for a long file"},`+
				`"limit":{"type":"integer","description":"Leave out to read all"}`, `"file_path"`),
		Extras:      fileExtras(map[string]string{"start_line": "offset"}, `{"end_line":{"type":"integer"}}`),
		ShortSchema: schema.Object(pathProperty+`,"offset":{"type":"integer","description":"First line, for a long file"}`, `"file_path"`),
		Repeatable:  true, Outside: true, Run: actors.Typed(r.read),
	}, {
		ToolSpec: spec("Glob", "Find files by name, with a pattern such as *.py or **/*.{js,ts}.",
			`"pattern":{"type":"string"},"path":{"type":"string","description":"Folder; default: the project"}`, `"pattern"`),
		Extras:      schema.Extras{Aliases: map[string]string{"glob": "pattern", "directory": "path"}},
		ShortSchema: schema.Object(`"pattern":{"type":"string"}`, `"pattern"`),
		Repeatable:  true, Outside: true, Run: actors.Typed(r.glob),
	}, {
		ToolSpec: spec("Grep", "Search all files for lines that match an RE2 regex, as path:line:text. Skips what git ignores.",
			`"pattern":{"type":"string"},"path":{"type":"string","description":"File or folder; default: the project"},`+
				`"glob":{"type":"string","description":"Such as *.py"},"type":{"type":"string","description":"Such as go"},`+
				`"-i":{"type":"boolean"},"-A":{"type":"integer"},"-B":{"type":"integer"},"-C":{"type":"integer"},`+
				`"output_mode":{"type":"string","enum":["content","files_with_matches","count"]},"head_limit":{"type":"integer"}`, `"pattern"`),
		Extras: schema.Extras{
			Aliases: map[string]string{
				"query": "pattern", "regex": "pattern", "file_path": "path", "include": "glob", "context": "-C", "ignore_case": "-i", "case_insensitive": "-i",
			},
			Properties: json.RawMessage(`{"-n":{"type":"boolean"}}`), // lines are always numbered
		},
		ShortSchema: schema.Object(`"pattern":{"type":"string"}`, `"pattern"`),
		Repeatable:  true, Outside: true, Run: actors.Typed(r.grep),
	}, {
		ToolSpec: spec("Write", "Create a file, or replace all of one that you have read. To change a part, use Edit.",
			pathProperty+`,"content":{"type":"string"}`, `"file_path","content"`),
		Extras: fileExtras(map[string]string{"contents": "content", "file_text": "content"}, label),
		Writes: true, Run: actors.Typed(write),
	}, {
		ToolSpec: spec("Edit", "Replace text in a file that you have read. Quote old_string without line numbers; it must occur once, unless replace_all is true.",
			pathProperty+`,"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"}`,
			`"file_path","old_string","new_string"`),
		Extras: fileExtras(map[string]string{"old_str": "old_string", "old_text": "old_string", "new_str": "new_string", "new_text": "new_string"}, label),
		Writes: true, Run: actors.Typed(edit),
	}}
}

func spec(name, description, properties, required string) agent.ToolSpec {
	return agent.ToolSpec{Name: name, Description: description, Schema: schema.Object(properties, required)}
}

const pathProperty = `"file_path":{"type":"string","description":"Relative path"}`

// label is an argument that only says why a call is made.
const label = `{"description":{},"explanation":{}}`

// fileExtras adds the names that other programs have for file_path to a tool's own aliases.
func fileExtras(own map[string]string, properties string) schema.Extras {
	aliases := map[string]string{"path": "file_path", "file": "file_path", "filename": "file_path"}
	maps.Copy(aliases, own)
	return schema.Extras{Aliases: aliases, Properties: json.RawMessage(properties)}
}
