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
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/internal/tools/files/notebook"
	"github.com/aetheel/aetheel/internal/tools/files/text"
)

// maxNotebook is above maxLoad, since a notebook's images are in it.
const maxNotebook = 128 << 20

type readArgs struct {
	Path   string `json:"file_path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
	// End is how other programs give the last line.
	End int `json:"end_line"`
}

func (r reader) read(ctx context.Context, env actors.Env, args readArgs) (string, error) {
	if args.End > 0 && args.End < args.Offset {
		return "", fmt.Errorf("the last line, %d, is before the first, %d", args.End, args.Offset)
	}
	if args.End > 0 && args.Limit == 0 {
		args.Limit = args.End - max(args.Offset, 1) + 1
	}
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
			return args.stream(ctx, env, handle)
		}
	}
	at, err := r.locate(env, args.Path)
	var shown string
	if err == nil {
		shown, err = args.show(ctx, env, at)
	}
	if !isWrongPath(err) {
		return shown, err
	}
	if at.root != "" {
		return "", suggest(args.Path, err, nil)
	}
	wrong := args.Path
	args.Path, err = meant(ctx, env, "Read", wrong, err, shortened, func(name string) readArgs { return readArgs{Path: name} })
	if err != nil {
		return "", err
	}
	shown, err = args.show(ctx, env, place{files: env.Files, name: args.Path})
	return tookFor(wrong, args.Path) + shown, err
}

// show returns a page of a file, and notes what the agent has seen of it.
func (a readArgs) show(ctx context.Context, env actors.Env, at place) (string, error) {
	seen := func(sight actors.Sight) error {
		if at.root != "" {
			return nil
		}
		return env.Files.Seen(at.name, sight)
	}
	content, err := load(at.files, at.name, loadLimit(at.name))
	switch {
	case errors.Is(err, errTooLarge):
		file, err := at.files.Open(at.name)
		if err != nil {
			return "", err
		}
		defer file.Close()
		return a.stream(ctx, env, file)
	case errors.Is(err, errFolder):
		return listFolder(at)
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.Join(err, seen(actors.Sight{Missing: true}))
	case err != nil:
		return "", err
	}
	if kind := imageType(content); kind != "" && env.Show != nil {
		shown, err := showImage(env, a.Path, kind, bytes.NewReader(content))
		return shown, errors.Join(err, seen(actors.Sight{Content: content}))
	}
	p := a.pager(env)
	rest, note := readable(at.name, content)
	for len(rest) > 0 {
		end := lineEnd(rest, p.width)
		if !p.add(rest[:end]) {
			break
		}
		rest = rest[end:]
	}
	shown, err := p.text()
	if err != nil {
		return "", err
	}
	return note + shown, seen(actors.Sight{Content: content, First: a.Offset, Next: p.next})
}

func loadLimit(name string) int64 {
	if notebook.Named(name) {
		return maxNotebook
	}
	return maxLoad
}

// readable returns a file's content as Edit will see it, and a note if that rests on a guess.
func readable(name string, content []byte) (shown []byte, note string) {
	if notebook.Named(name) {
		if cells, ok := notebook.Parse(content); ok {
			return []byte(notebook.Show(cells)), ""
		}
	}
	if !text.HasBOM(content) && utf8.Valid(content) {
		return content, ""
	}
	doc, err := text.Parse(content)
	if err != nil {
		shown, _ = io.ReadAll(text.WithoutBOM(bytes.NewReader(content))) // memory cannot fail
		return shown, ""
	}
	if doc.Legacy != "" {
		note = "[The file is not UTF-8. It is taken for " + doc.Legacy + ", and edits keep that.]\n"
	}
	return bytes.ToValidUTF8([]byte(doc.Text), []byte("\uFFFD")), note
}

// stream reads what is not held in memory.
func (a readArgs) stream(ctx context.Context, env actors.Env, source io.Reader) (string, error) {
	r := bufio.NewReader(source)
	start, err := r.Peek(sniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if kind := imageType(start); kind != "" && env.Show != nil {
		return showImage(env, a.Path, kind, r)
	}
	p := a.pager(env)
	if strings.HasPrefix(a.Path, agent.HandlePrefix) {
		p.width, p.verbatim = handleWidth, true
	}
	lines := bufio.NewScanner(text.WithoutBOM(r))
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if len(data) == 0 || len(data) <= p.width && !atEOF && bytes.IndexByte(data, '\n') < 0 {
			return 0, nil, nil
		}
		end := lineEnd(data, p.width)
		return end, data[:end], nil
	})
	for more := true; more && ctx.Err() == nil && lines.Scan(); {
		more = p.add(lines.Bytes())
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return "", err
	}
	return p.text()
}

func listFolder(at place) (string, error) {
	entries, err := at.files.ReadDir(at.name)
	found := listing{lines: []string{"[" + at.shown(at.name) + " is a folder, with:]"}}
	for _, entry := range entries {
		name := at.shown(child(at.name, entry.Name()))
		if entry.IsDir() {
			name += "/"
		}
		found.add(name)
	}
	return found.report(nil), err
}
