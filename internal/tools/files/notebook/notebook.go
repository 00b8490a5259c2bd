// Package notebook shows a Jupyter notebook by cell, and edits a cell's source without touching any other byte.
package notebook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/aetheel/aetheel/actors/agent"
)

// maxOutput bounds what is shown of each output.
const maxOutput = 2000

// A Cell is one of a notebook's.
type Cell struct {
	Type    string   `json:"cell_type"`
	Source  lines    `json:"source"`
	Outputs []output `json:"outputs"`

	// The source's JSON stands between these indexes of the file.
	start, end int
}

type output struct {
	Text      lines                      `json:"text"`
	Data      map[string]json.RawMessage `json:"data"`
	Traceback []string                   `json:"traceback"`
}

// lines is a text that a notebook stores as a string, or as an array of its lines.
type lines string

func (l *lines) UnmarshalJSON(data []byte) error {
	var parts []string
	if json.Unmarshal(data, &parts) == nil {
		*l = lines(strings.Join(parts, ""))
		return nil
	}
	return json.Unmarshal(data, (*string)(l))
}

// Named reports whether a file's name is a notebook's.
func Named(name string) bool { return strings.EqualFold(path.Ext(name), ".ipynb") }

// Parse returns a notebook's cells, or false if content is not a notebook.
func Parse(content []byte) ([]Cell, bool) {
	start := len(content) - len(bytes.TrimPrefix(content, []byte("\uFEFF")))
	if !json.Valid(content[start:]) {
		return nil, false
	}
	start, end := member(content, start, "cells")
	decoder := json.NewDecoder(bytes.NewReader(content[start:end]))
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return nil, false
	}
	var cells []Cell
	for decoder.More() {
		var raw json.RawMessage
		var cell Cell
		if decoder.Decode(&raw) != nil || json.Unmarshal(raw, &cell) != nil {
			return nil, false
		}
		cell.start, cell.end = member(content, start+int(decoder.InputOffset())-len(raw), "source")
		cells = append(cells, cell)
	}
	return cells, true
}

// member finds the value of a name in the object that begins at an index. The span is empty if there is none.
func member(content []byte, object int, name string) (start, end int) {
	decoder := json.NewDecoder(bytes.NewReader(content[object:]))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return 0, 0
	}
	for decoder.More() {
		key, _ := decoder.Token()
		var value json.RawMessage
		if decoder.Decode(&value) != nil {
			break
		}
		if key == name {
			end = object + int(decoder.InputOffset())
			return end - len(value), end
		}
	}
	return 0, 0
}

// Show words the cells for a model. Images and other rich outputs are only named.
func Show(cells []Cell) string {
	var shown strings.Builder
	section := func(heading, text string) {
		shown.WriteString(heading + "\n")
		if text != "" {
			shown.WriteString(strings.TrimSuffix(text, "\n") + "\n")
		}
	}
	for i, cell := range cells {
		section(fmt.Sprintf("[Cell %d: %s]", i+1, cell.Type), string(cell.Source))
		for _, out := range cell.Outputs {
			heading, text := "[Output]", out.Text
			if out.Data != nil {
				heading = "[Output: " + strings.Join(slices.Sorted(maps.Keys(out.Data)), ", ") + "]"
				_ = json.Unmarshal(out.Data["text/plain"], &text) // an image may come alone
			}
			section(heading, agent.Excerpt(ansi.Strip(string(text)+strings.Join(out.Traceback, "\n")), maxOutput))
		}
	}
	return shown.String()
}

// SetSource returns the notebook with one cell's source replaced, laid out as the old one was. The places of the cells
// before it stay valid.
func (c Cell) SetSource(content []byte, source string) []byte {
	old := content[c.start:c.end]
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if rows := bytes.Split(old, []byte("\n")); len(rows) > 2 {
		outer := indentOf(rows[len(rows)-1])
		encoder.SetIndent(outer, strings.TrimPrefix(indentOf(rows[1]), outer))
	}
	if old[0] == '"' {
		_ = encoder.Encode(source) // strings cannot fail
	} else {
		_ = encoder.Encode(slices.AppendSeq([]string{}, strings.Lines(source)))
	}
	value := bytes.TrimSpace(encoded.Bytes())
	if bytes.Contains(old, []byte("\r\n")) {
		value = bytes.ReplaceAll(value, []byte("\n"), []byte("\r\n"))
	}
	return slices.Concat(content[:c.start], value, content[c.end:])
}

func indentOf(row []byte) string { return string(row[:len(row)-len(bytes.TrimLeft(row, " \t"))]) }
