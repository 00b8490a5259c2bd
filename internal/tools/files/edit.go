package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/tools/files/notebook"
	"github.com/aetheel/aetheel/internal/tools/files/text"
)

// maxQuoted bounds the lines of a file that a result or an error shows.
const maxQuoted = 30

type editArgs struct {
	Path string `json:"file_path"`
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all"`
}

func edit(ctx context.Context, env actors.Env, args editArgs) (string, error) {
	args.Old, args.New = text.PlainNewlines(args.Old), text.PlainNewlines(args.New)
	if args.Old == "" {
		return "", errors.New("old_string cannot be empty. To add text, quote a line beside it and repeat that in new_string; Write creates a file")
	}
	if args.Old == args.New {
		return "", errors.New("old_string and new_string are the same")
	}
	name, err := resolve(env.Project, args.Path)
	var content []byte
	if err == nil {
		content, err = load(env.Files, name, loadLimit(name))
	}
	var note string
	if isWrongPath(err) {
		corrected := func(name string) editArgs { return editArgs{name, args.Old, args.New, args.All} }
		if name, err = meant(ctx, env, "Edit", args.Path, err, respelt, corrected); err == nil {
			note = tookFor(args.Path, name)
			content, err = load(env.Files, name, loadLimit(name))
		}
	}
	if err != nil {
		return "", err
	}
	args.Path = name
	edited, result, err := args.apply(content)
	if err != nil {
		return "", err
	}
	env.Files.Editing(name, content, edited)
	if err := env.Files.Write(ctx, name, edited); err != nil {
		return "", err
	}
	return note + result, nil
}

// apply returns a file's new content, and what to tell the model.
func (a editArgs) apply(content []byte) (edited []byte, result string, err error) {
	if notebook.Named(a.Path) {
		if cells, ok := notebook.Parse(content); ok {
			return a.applyToCells(content, cells)
		}
	}
	doc, err := text.Parse(content)
	if err != nil {
		return nil, "", fmt.Errorf("%s %w", a.Path, err)
	}
	change, err := a.plan(doc.Text)
	switch {
	case err != nil:
		return nil, "", err
	case change.Indexes == nil:
		return nil, "", a.notFound(doc.Text)
	}
	doc = doc.Replace(change.Indexes, change.From, change.To)
	if edited, err = doc.Encode(); err != nil {
		return nil, "", fmt.Errorf("%s %w", a.Path, err)
	}
	return edited, a.describe(doc.Text, change), nil
}

func (a editArgs) plan(in string) (text.Change, error) {
	change, err := text.Plan(in, a.Old, a.New, a.All)
	if many, ok := errors.AsType[text.AmbiguousError](err); ok {
		advice := "quote more of the text around it, or set replace_all"
		if !strings.Contains(in, a.Old) {
			advice = "each differs from it in white space or punctuation, so quote one exactly, with more of the text around it"
		}
		return change, fmt.Errorf("old_string occurs %d times in %s, first at line %d and last at line %d; %s", many.Count, a.Path, many.FirstLine, many.LastLine, advice)
	}
	if growth := len(change.Indexes) * (len(change.To) - len(change.From)); int64(len(in)+growth) > loadLimit(a.Path) {
		return change, fmt.Errorf("%s would be %w", a.Path, errTooLarge)
	}
	return change, err
}

// applyToCells edits the sources of a notebook's cells.
func (a editArgs) applyToCells(content []byte, cells []notebook.Cell) (edited []byte, result string, err error) {
	exact := slices.ContainsFunc(cells, func(c notebook.Cell) bool { return strings.Contains(string(c.Source), a.Old) })
	var numbers []int
	for i, cell := range slices.Backward(cells) {
		in := a
		in.Path = fmt.Sprintf("cell %d of %s", i+1, a.Path)
		doc, err := text.Parse([]byte(cell.Source))
		if err != nil || exact && !strings.Contains(doc.Text, a.Old) {
			continue
		}
		change, err := in.plan(doc.Text)
		if err != nil {
			return nil, "", err
		}
		if change.Indexes != nil {
			doc = doc.Replace(change.Indexes, change.From, change.To)
			source, _ := doc.Encode() // it is UTF-8
			content, result = cell.SetSource(content, string(source)), in.describe(doc.Text, change)
			numbers = slices.Insert(numbers, 0, i+1)
		}
	}
	switch {
	case len(numbers) == 0:
		a.Path = "the source of any one cell of " + a.Path
		return nil, "", a.notFound(notebook.Show(cells))
	case len(numbers) == 1:
		return content, result, nil
	case a.All && exact:
		return content, fmt.Sprintf("Edited the cells %v of %s.", numbers, a.Path), nil
	}
	return nil, "", fmt.Errorf("old_string occurs in the cells %v of %s; quote more of the text around it, or set replace_all", numbers, a.Path)
}

// describe says what was done. After a match that was not exact, it shows the lines as they now are.
func (a editArgs) describe(edited string, change text.Change) string {
	if len(change.Indexes) > 1 {
		return fmt.Sprintf("Edited %s in %d places.", a.Path, len(change.Indexes))
	}
	first := text.LineAt(edited, change.Indexes[0])
	result := fmt.Sprintf("Edited %s at line %d.", a.Path, first)
	if !change.Forgiven {
		return result
	}
	count := strings.Count(strings.TrimSuffix(change.To, "\n"), "\n") + 1
	lines := strings.Split(edited, "\n")[first-1:]
	return result + " The text there differed from old_string in white space or punctuation, and the file's style was kept. It is now:\n" + numbered(lines[:count], first)
}

// notFound shows the text that is most like old_string or, if the file is short, all of it.
func (a editArgs) notFound(in string) error {
	problem := "old_string is not in " + a.Path
	switch {
	case isNumbered(a.Old):
		problem += ": leave out the line numbers that Read shows"
	case strings.Contains(a.Old, "\uFFFD"):
		problem += ": \uFFFD stands for bytes that cannot be quoted, so quote the text beside it"
	case len(strings.TrimSpace(a.New)) > 10 && strings.Contains(in, a.New):
		problem += ", but new_string is, so the edit may have been made already"
	}
	if lines, first := text.Nearest(in, a.Old); lines != nil {
		return fmt.Errorf("%s. The nearest text is:\n%s", problem, numbered(lines, first))
	}
	if in != "" && strings.Count(in, "\n") <= maxQuoted {
		return fmt.Errorf("%s. The file holds:\n%s", problem, numbered(strings.Split(strings.TrimSuffix(in, "\n"), "\n"), 1))
	}
	return fmt.Errorf("%s, and nothing like it is. Read the file again and quote it exactly", problem)
}

// numbered shows lines as Read does.
func numbered(lines []string, first int) string {
	var shown []string
	for i, line := range lines[:min(len(lines), maxQuoted)] {
		shown = append(shown, fmt.Sprintf("%d\t%s", first+i, excerpt([]byte(line), 0)))
	}
	if len(lines) > maxQuoted {
		shown = append(shown, fmt.Sprintf("[And on to line %d.]", first+len(lines)-1))
	}
	return strings.Join(shown, "\n")
}
