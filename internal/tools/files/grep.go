package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"sync"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/tools/files/match"
)

const (
	batchSize = 64       // files handed to a goroutine at once
	chunkSize = 64 << 10 // bytes read at once
	maxShown  = 400      // bytes of a matching line
)

// A batch is a run of files and, once done is closed, what was found in them.
type batch struct {
	names  []string
	found  listing
	unread []error
	done   chan struct{}
}

// grep searches batches in parallel while the walk goes on, and gathers them in the walk's order.
func grep(ctx context.Context, env actors.Env, args searchArgs) (string, error) {
	if args.Pattern == "" {
		return "", errors.New("pattern is required")
	}
	pattern, err := match.Compile(args.Pattern)
	if err != nil {
		return "", fmt.Errorf("%w; the syntax is RE2, and a backslash makes punctuation literal", err)
	}
	root, err := resolve(env.Project, args.Path)
	if err != nil {
		return "", err
	}
	searching, stop := context.WithCancel(ctx)
	defer stop()
	workers := runtime.GOMAXPROCS(0)
	ordered, work := make(chan *batch, 4*workers), make(chan *batch, 4*workers)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			s := searcher{files: env.Files, matcher: pattern.Matcher()}
			for b := range work {
				s.search(searching, b)
			}
		})
	}
	w := walker{files: env.Files}
	running.Go(func() {
		defer close(ordered)
		defer close(work)
		err = w.batches(searching, root, func(b *batch) { ordered <- b; work <- b })
	})
	var found listing
	var unread []error
	for b := range ordered {
		<-b.done
		unread = append(unread, b.unread...)
		if found.extend(b.found); found.cut {
			stop()
		}
	}
	running.Wait()
	if err = errors.Join(err, ctx.Err()); err != nil && !found.cut {
		return "", err
	}
	return found.report(append(unread, w.unread...)), nil
}

// batches walks from root, and sends the regular files in batches.
func (w *walker) batches(ctx context.Context, root string, send func(*batch)) error {
	var names []string
	flush := func() {
		send(&batch{names: names, done: make(chan struct{})})
		names = make([]string, 0, batchSize)
	}
	defer flush()
	w.visit = func(name string, kind fs.FileMode) bool {
		if kind.IsRegular() {
			names = append(names, name)
		}
		if len(names) == batchSize {
			flush()
		}
		return true
	}
	return w.walk(ctx, root)
}

// A searcher is what one goroutine reuses from file to file.
type searcher struct {
	files   fs.FS
	matcher *match.Matcher
	buffer  []byte
}

func (s *searcher) search(ctx context.Context, b *batch) {
	defer close(b.done)
	for _, name := range b.names {
		if b.found.cut || ctx.Err() != nil {
			return
		}
		if err := s.searchFile(ctx, name, &b.found); err != nil {
			b.unread = append(b.unread, err)
		}
	}
}

// searchFile reads a chunk of whole lines at a time, and stops at the first that is not text.
func (s *searcher) searchFile(ctx context.Context, name string, found *listing) error {
	file, err := s.files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if s.buffer == nil {
		s.buffer = make([]byte, chunkSize)
	}
	var r io.Reader = file
	n, err := io.ReadFull(r, s.buffer)
	if byBOM(s.buffer[:n]) != nil {
		r = decoded(io.MultiReader(bytes.NewReader(bytes.Clone(s.buffer[:n])), file))
		n, err = io.ReadFull(r, s.buffer)
	}
	for line := 1; !isBinary(s.buffer[:n]) && !found.cut && ctx.Err() == nil; {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			s.searchLines(name, line, s.buffer[:n], found)
			return nil
		} else if err != nil {
			return err
		}
		whole := s.buffer[:bytes.LastIndexByte(s.buffer, '\n')+1]
		s.searchLines(name, line, whole, found)
		line += bytes.Count(whole, []byte("\n"))
		kept := copy(s.buffer, s.buffer[len(whole):])
		if kept >= maxLoad {
			return fmt.Errorf("line %d of %s is %w", line, name, errTooLarge)
		} else if kept == len(s.buffer) {
			s.buffer = append(s.buffer, make([]byte, kept)...)
		}
		n, err = io.ReadFull(r, s.buffer[kept:])
		n += kept
	}
	return nil
}

// searchLines searches text, whose first line has the number given.
func (s *searcher) searchLines(name string, number int, text []byte, found *listing) {
	counted := 0
	for line := range s.matcher.Lines(text) {
		number += bytes.Count(text[counted:line.Start], []byte("\n"))
		counted = line.Start
		shown := excerpt(bytes.TrimSuffix(text[line.Start:line.End], []byte("\r")), line.Hit-line.Start)
		if !found.add(fmt.Sprintf("%s:%d:%s", name, number, shown)) {
			return
		}
	}
}

// excerpt shortens a long line to the part around an index.
func excerpt(line []byte, around int) string {
	start := runeStart(line, max(0, min(around-maxShown/2, len(line)-maxShown)))
	end := runeStart(line, min(start+maxShown, len(line)))
	text := string(line[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}
