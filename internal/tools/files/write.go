package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aetheel/aetheel/actors"
)

// Text arguments are pointers, so that one left out by mistake is not taken for an order to delete.
type (
	writeArgs struct {
		Path    string  `json:"file_path"`
		Content *string `json:"content"`
	}
	editArgs struct {
		Path string  `json:"file_path"`
		Old  string  `json:"old_string"`
		New  *string `json:"new_string"`
		All  bool    `json:"replace_all"`
	}
)

func write(ctx context.Context, env actors.Env, args writeArgs) (string, error) {
	name, err := resolveFile(env.Project, args.Path)
	if err != nil {
		return "", err
	}
	if args.Content == nil {
		return "", errors.New("content is required")
	}
	// A file that cannot be loaded has no conventions to keep. If it cannot be replaced either, Write says why.
	old, _ := load(env.Files, name)
	content, err := savedLike(old, *args.Content)
	if err == nil {
		err = env.Files.Write(ctx, name, content)
	}
	if err != nil {
		return "", err
	}
	if now, err := load(env.Files, name); err == nil && !bytes.Equal(now, content) {
		return fmt.Sprintf("Wrote %s, but it had changed since you saw it, and those changes were kept. Read it again to see the result.", name), nil
	}
	return fmt.Sprintf("Wrote %s (%d bytes).", name, len(content)), nil
}

// savedLike gives text the encoding and line ends of old. Text that spells out a CRLF keeps its own line ends.
func savedLike(old []byte, text string) ([]byte, error) {
	doc, err := parse(old)
	if err != nil {
		return []byte(text), nil
	}
	if doc.encoding != nil {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	if doc.text == "" || strings.Contains(text, "\r\n") {
		return document{text: text, encoding: doc.encoding}.encode()
	}
	return doc.replace(doc.text, text).encode()
}

func edit(ctx context.Context, env actors.Env, args editArgs) (string, error) {
	name, err := resolveFile(env.Project, args.Path)
	if err != nil {
		return "", err
	}
	if args.Old == "" || args.New == nil {
		return "", errors.New("old_string, which cannot be empty, and new_string are required; Write creates a file")
	}
	from, to := plainNewlines(args.Old), plainNewlines(*args.New)
	if from == to {
		return "", errors.New("old_string and new_string are the same")
	}
	content, err := load(env.Files, name)
	if err != nil {
		return "", err
	}
	doc, err := parse(content)
	if err != nil {
		return "", fmt.Errorf("%s %w", name, err)
	}
	count := strings.Count(doc.text, from)
	first, last := strings.Index(doc.text, from), strings.LastIndex(doc.text, from)
	switch {
	case count == 0:
		return "", fmt.Errorf("old_string is not in %s; %s", name, nearMiss(doc.text, from))
	case first != last && !args.All:
		return "", fmt.Errorf("old_string occurs %d times in %s, first at line %d and last at line %d; quote more of the text around it, or set replace_all",
			max(count, 2), name, lineAt(doc.text, first), lineAt(doc.text, last))
	case len(doc.text)+count*(len(to)-len(from)) > maxLoad:
		return "", fmt.Errorf("%s would be %w", name, errTooLarge)
	}
	edited, err := doc.replace(from, to).encode()
	if err != nil {
		return "", err
	}
	env.Files.Editing(name, content, edited)
	if err := env.Files.Write(ctx, name, edited); err != nil {
		return "", err
	}
	if count > 1 {
		return fmt.Sprintf("Edited %s in %d places.", name, count), nil
	}
	return fmt.Sprintf("Edited %s at line %d.", name, lineAt(doc.text, first)), nil
}

func lineAt(text string, index int) int { return newlines(text[:index]) + 1 }

// nearMiss says where to look for a quote that is not in text.
func nearMiss(text, quote string) string {
	bare := strings.NewReplacer(" ", "", "\t", "")
	text, quote = bare.Replace(text), strings.Trim(bare.Replace(quote), "\n")
	if at := strings.Index(text, quote); at >= 0 && quote != "" {
		return fmt.Sprintf("the text at line %d differs only in white space, so Read it and quote it exactly", lineAt(text, at))
	}
	opening, _, _ := strings.Cut(quote, "\n")
	if at := strings.Index(text, opening); at >= 0 && at == strings.LastIndex(text, opening) {
		return fmt.Sprintf("its first line is at line %d, but what follows differs, so Read from there", lineAt(text, at))
	}
	return "Read the file again and quote it exactly"
}
