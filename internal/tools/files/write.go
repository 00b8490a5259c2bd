package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/tools/files/notebook"
	"github.com/aetheel/aetheel/internal/tools/files/text"
)

type writeArgs struct {
	Path    string `json:"file_path"`
	Content string `json:"content"`
}

func write(ctx context.Context, env actors.Env, args writeArgs) (string, error) {
	name, err := resolve(env.Project, args.Path)
	if err != nil {
		return "", suggest(args.Path, err, candidates(ctx, env, args.Path, filesOnly))
	}
	old, err := load(env.Files, name, loadLimit(name))
	exists := err == nil
	switch {
	case errors.Is(err, errTooLarge):
		return "", fmt.Errorf("%w, and cannot be read whole: to replace it, remove it with a command first", err)
	case !exists && !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	content, err := savedLike(name, old, args.Content)
	if len(old) > 0 && !bytes.Equal(old, content) && !env.Files.HasRead(name) {
		return "", fmt.Errorf("%s exists, with %s, and you have not read all of it as it is now. Read it first, or use Edit to change a part", name, size(old))
	}
	if err != nil {
		return "", fmt.Errorf("%s %w", name, err)
	}
	if err := env.Files.Write(ctx, name, content); err != nil {
		return "", err
	}
	if now, err := load(env.Files, name, maxLoad); err == nil && !bytes.Equal(now, content) {
		return fmt.Sprintf("Wrote %s, but it had changed since you saw it, and those changes were kept. Read it again to see the result.", name), nil
	}
	if exists {
		return fmt.Sprintf("Wrote %s: %s in place of its %s.", name, size(content), size(old)), nil
	}
	return fmt.Sprintf("Wrote %s, a new file of %s.", name, size(content)), nil
}

func size(content []byte) string {
	lines := bytes.Count(bytes.TrimSuffix(content, []byte("\n")), []byte("\n")) + 1
	switch {
	case len(content) == 0 || text.IsBinary(content):
		return fmt.Sprint(len(content), " bytes")
	case lines == 1:
		return "1 line"
	}
	return fmt.Sprint(lines, " lines")
}

// savedLike gives a file's new text the encoding and line ends of the old. It refuses a text that is plainly what Read
// showed, and not what the file held.
func savedLike(name string, old []byte, wanted string) ([]byte, error) {
	doc, err := text.Parse(old)
	if err != nil { // it has no conventions to keep
		return []byte(wanted), nil
	}
	if notebook.Named(name) && wanted != "" {
		if _, ok := notebook.Parse([]byte(wanted)); !ok {
			return nil, errors.New(`is a notebook, so its content must be JSON with "cells". To change a cell's source, use Edit`)
		}
	}
	if doc.Text != "" && isNumbered(wanted) && !isNumbered(doc.Text) {
		return nil, errors.New("would get the line numbers that Read shows: leave them out")
	}
	if doc, err = doc.Rewrite(wanted); err != nil {
		return nil, err
	}
	return doc.Encode()
}

// isNumbered reports whether the first lines of a text each begin with the next number and a tab.
func isNumbered(lines string) bool {
	const enough = 3
	count, last := 0, 0
	for line := range strings.Lines(lines) {
		digits, _, found := strings.Cut(line, "\t")
		n, err := strconv.Atoi(strings.TrimLeft(digits, " "))
		if !found || err != nil || count > 0 && n != last+1 {
			return false
		}
		count, last = count+1, n
		if count == enough {
			break
		}
	}
	return count > 0
}
