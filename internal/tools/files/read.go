package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/aetheel/aetheel/actors"
)

// A line longer than these counts as several, so that offset reaches all of it. In a file that must be rare, for
// lines to be numbered as Grep numbers them. A handle's are short, to suit the smallest context window.
const (
	fileWidth   = maxResult
	handleWidth = 2000
)

type readArgs struct {
	Path   string `json:"file_path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func read(ctx context.Context, env actors.Env, args readArgs) (string, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return "", errors.New("offset and limit cannot be negative")
	}
	if env.Handle != nil {
		handle, err := env.Handle(args.Path)
		if err != nil {
			return "", err
		}
		if handle != nil {
			defer handle.Close()
			return args.stream(ctx, env, handle, handleWidth)
		}
	}
	name, err := resolveFile(env.Project, args.Path)
	if err != nil {
		return "", err
	}
	content, err := load(env.Files, name)
	if errors.Is(err, errTooLarge) {
		file, err := env.Files.Open(name)
		if err != nil {
			return "", err
		}
		defer file.Close()
		return args.stream(ctx, env, file, fileWidth)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.Join(err, env.Files.Seen(name, actors.Sight{Missing: true}))
	}
	if err != nil {
		return "", err
	}
	if args.wantsAll(content) {
		return plainNewlines(string(content)), env.Files.Seen(name, actors.Sight{Content: content})
	}
	if kind := imageType(content); kind != "" && env.Show != nil {
		text, err := showImage(env, args.Path, kind, bytes.NewReader(content))
		return text, errors.Join(err, env.Files.Seen(name, actors.Sight{Content: content}))
	}
	text, next, err := args.page(ctx, bytes.NewReader(content), fileWidth)
	if err != nil {
		return "", err
	}
	return text, env.Files.Seen(name, actors.Sight{Content: content, First: args.Offset, Next: next})
}

// stream reads what is not held in memory.
func (a readArgs) stream(ctx context.Context, env actors.Env, source io.Reader, width int) (string, error) {
	r := bufio.NewReader(source)
	start, err := r.Peek(sniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if kind := imageType(start); kind != "" && env.Show != nil {
		return showImage(env, a.Path, kind, r)
	}
	text, _, err := a.page(ctx, r, width)
	return text, err
}

// wantsAll reports whether the page asked for is all of content, with nothing to decode.
func (a readArgs) wantsAll(content []byte) bool {
	return a.Offset <= 1 && a.Limit == 0 && len(content) > 0 && len(content) <= maxResult &&
		byBOM(content) == nil && !isBinary(content) && utf8.Valid(content)
}

// page returns the lines asked for, as far as they fit in a result, and the number of the next if there is one.
func (a readArgs) page(ctx context.Context, r io.Reader, width int) (text string, next int, err error) {
	lines := bufio.NewScanner(decoded(r))
	lines.Split(linesUpTo(width))
	var page strings.Builder
	first, n := max(a.Offset, 1), 0
	for lines.Scan() && ctx.Err() == nil {
		line := lines.Bytes()
		if n++; isBinary(line) && width == fileWidth {
			return fmt.Sprintf("[%s is a binary file.]", a.Path), 0, nil
		}
		if n < first {
			continue
		}
		if n > first && (n-first == a.Limit || page.Len()+len(line) > maxResult) {
			fmt.Fprintf(&page, "\n[Lines %d-%d shown. Continue with offset=%d.]", first, n-1, n)
			next = n
			break
		}
		page.Write(line)
	}
	switch err := errors.Join(lines.Err(), ctx.Err()); {
	case err != nil:
		return "", 0, err
	case n == 0:
		return fmt.Sprintf("[%s is empty.]", a.Path), 0, nil
	case n < first:
		return "", 0, fmt.Errorf("offset %d is past the end: %s ends at line %d", first, a.Path, n)
	}
	return strings.ToValidUTF8(plainNewlines(page.String()), "\uFFFD"), next, nil
}

// linesUpTo splits text into lines with their ends, and a line longer than width between two characters.
func linesUpTo(width int) bufio.SplitFunc {
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data[:min(len(data), width+1)], '\n') + 1
		switch {
		case end > 0:
		case len(data) > width:
			end = runeStart(data, width)
		case atEOF && len(data) > 0:
			end = len(data)
		default:
			return 0, nil, nil
		}
		return end, data[:end], nil
	}
}

// runeStart moves i back to the start of the character that it is in.
func runeStart(text []byte, i int) int {
	for back := 0; back < utf8.UTFMax-1 && 0 < i && i < len(text) && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return i
}
