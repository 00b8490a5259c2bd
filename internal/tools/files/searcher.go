package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aetheel/aetheel/internal/tools/files/match"
	"github.com/aetheel/aetheel/internal/tools/files/text"
)

const (
	chunkSize = 64 << 10 // bytes read at once
	maxShown  = 400      // bytes of a matching line
)

// A searcher is what one goroutine reuses from file to file.
type searcher struct {
	grepArgs
	at      place
	matcher *match.Matcher
	// decodes is set for a pattern that a file in a legacy encoding would spell in other bytes.
	decodes bool
	buffer  []byte
}

func newSearcher(args grepArgs, at place, pattern *match.Pattern) *searcher {
	beyondASCII := strings.ContainsFunc(args.Pattern, func(r rune) bool { return r >= utf8.RuneSelf })
	return &searcher{grepArgs: args, at: at, matcher: pattern.Matcher(), decodes: beyondASCII}
}

// A fileSearch is the state of the search of one file, from chunk to chunk.
type fileSearch struct {
	name    string
	found   *listing
	matches int
	// listed is the number of the last line that was listed, and owed how many after it are still due as context.
	listed, owed int
	// earlier holds the last lines of the chunks before, as context for a match early in this one.
	earlier [][]byte
}

func (s *searcher) search(ctx context.Context, b *batch) {
	defer close(b.done)
	for _, name := range b.names {
		if b.found.cut || ctx.Err() != nil {
			return
		}
		f := fileSearch{name: s.at.shown(name), found: &b.found}
		if err := s.searchFile(ctx, name, &f); err != nil {
			b.unread = append(b.unread, err)
		}
		if f.matches > 0 && s.Mode == filesMode {
			b.found.add(f.name)
		} else if f.matches > 0 && s.Mode == countMode {
			b.found.add(fmt.Sprintf("%s:%d", f.name, f.matches))
		}
	}
}

func (s *searcher) hasEnough(f *fileSearch) bool {
	return f.found.cut || s.Mode == filesMode && f.matches > 0
}

// searchFile reads a chunk of whole lines at a time, and stops at the first that is not text.
func (s *searcher) searchFile(ctx context.Context, name string, f *fileSearch) error {
	file, err := s.at.files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if s.buffer == nil {
		s.buffer = make([]byte, chunkSize)
	}
	var r io.Reader = file
	n, err := io.ReadFull(r, s.buffer)
	if text.HasBOM(s.buffer[:n]) {
		r = text.WithoutBOM(io.MultiReader(bytes.NewReader(bytes.Clone(s.buffer[:n])), file))
		n, err = io.ReadFull(r, s.buffer)
	}
	for line := 1; !text.IsBinary(s.buffer[:n]) && !s.hasEnough(f) && ctx.Err() == nil; {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			s.searchLines(f, line, s.buffer[:n])
			return nil
		} else if err != nil {
			return err
		}
		whole := s.buffer[:bytes.LastIndexByte(s.buffer, '\n')+1]
		s.searchLines(f, line, whole)
		f.earlier = f.linesBefore(whole, s.Before)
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

// searchLines searches a chunk, whose first line has the number given.
func (s *searcher) searchLines(f *fileSearch, number int, chunk []byte) {
	if s.decodes {
		chunk = text.Decode(chunk)
	}
	next := 0 // where the line after the last match begins
	for line := range s.matcher.Lines(chunk) {
		f.matches++
		if s.hasEnough(f) {
			return
		}
		if s.Mode != contentMode {
			continue
		}
		f.listOwed(chunk[next:line.Start])
		number += bytes.Count(chunk[next:line.Start], []byte("\n"))
		before := f.linesBefore(chunk[:line.Start], min(s.Before, number-1-f.listed))
		if s.After+s.Before > 0 && f.listed > 0 && number-len(before) > f.listed+1 {
			f.found.add("--")
		}
		for i, context := range before {
			f.list(number-len(before)+i, '-', context, 0)
		}
		f.list(number, ':', chunk[line.Start:line.End], line.Hit-line.Start)
		f.owed, number, next = s.After, number+1, min(line.End+1, len(chunk))
	}
	f.listOwed(chunk[next:])
}

func (f *fileSearch) list(number int, separator byte, line []byte, around int) {
	shown := excerpt(bytes.TrimRight(line, "\r\n"), around)
	f.found.add(fmt.Sprintf("%s%c%d%[2]c%[4]s", f.name, separator, number, shown))
	f.listed = number
}

// listOwed lists the context after the last match, from the lines that follow what has been listed.
func (f *fileSearch) listOwed(following []byte) {
	for line := range bytes.Lines(following) {
		if f.owed == 0 {
			return
		}
		f.owed--
		f.list(f.listed+1, '-', line, 0)
	}
}

// linesBefore returns copies of the last n lines of the file so far, which ends with the whole lines given.
func (f *fileSearch) linesBefore(chunk []byte, n int) (lines [][]byte) {
	for len(lines) < n && len(chunk) > 0 {
		start := bytes.LastIndexByte(chunk[:len(chunk)-1], '\n') + 1
		lines = append(lines, bytes.Clone(chunk[start:min(len(chunk), start+2*maxShown)]))
		chunk = chunk[:start]
	}
	slices.Reverse(lines)
	missing := min(n-len(lines), len(f.earlier))
	return slices.Concat(f.earlier[len(f.earlier)-missing:], lines)
}

// excerpt shortens a long line to the part around an index.
func excerpt(line []byte, around int) string {
	start := runeStart(line, max(0, min(around-maxShown/2, len(line)-maxShown)))
	end := runeStart(line, min(start+maxShown, len(line)))
	shown := string(text.Decode(line[start:end]))
	if start > 0 {
		shown = "…" + shown
	}
	if end < len(line) {
		shown += "…"
	}
	return shown
}
