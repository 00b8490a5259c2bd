package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/tools/files/match"
)

const (
	batchSize  = 64 // files handed to a goroutine at once
	maxContext = 200
)

// The values of output_mode.
const (
	contentMode = "content"
	filesMode   = "files_with_matches"
	countMode   = "count"
)

type grepArgs struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path"`
	Glob       string `json:"glob"`
	Type       string `json:"type"`
	IgnoreCase bool   `json:"-i"`
	After      int    `json:"-A"`
	Before     int    `json:"-B"`
	Around     int    `json:"-C"`
	Mode       string `json:"output_mode"`
	Limit      int    `json:"head_limit"`
}

// A batch is a run of files and, once done is closed, what was found in them.
type batch struct {
	names  []string
	found  listing
	unread []error
	done   chan struct{}
}

func (r reader) grep(ctx context.Context, env actors.Env, args grepArgs) (string, error) {
	args.Mode = cmp.Or(args.Mode, contentMode)
	args.After, args.Before = cmp.Or(args.After, args.Around), cmp.Or(args.Before, args.Around)
	switch {
	case args.Pattern == "":
		return "", errors.New("pattern is required")
	case min(args.After, args.Before, args.Limit) < 0 || max(args.After, args.Before) > maxContext:
		return "", fmt.Errorf("-A, -B and -C must be from 0 to %d, and head_limit cannot be negative", maxContext)
	}
	at, err := r.locate(env, args.Path)
	if err != nil {
		return "", suggest(args.Path, err, candidates(ctx, env, args.Path, withFolders))
	}
	pattern, note, err := args.compile()
	if err != nil {
		return "", err
	}
	result, err := args.search(ctx, at, pattern)
	if errors.Is(err, fs.ErrNotExist) && at.root == "" {
		return "", missingRoot(ctx, env, at.name)
	}
	if result == noMatches && strings.Contains(args.Pattern, `\|`) {
		result += ` In RE2, | separates alternatives, and \| is a plain bar.`
	}
	return note + result, err
}

// compile takes a pattern whose brackets do not pair, such as "main(", for plain text, and says so in a note.
func (a grepArgs) compile() (pattern *match.Pattern, note string, err error) {
	flags := ""
	if a.IgnoreCase {
		flags = "(?i)"
	}
	pattern, err = match.Compile(flags + a.Pattern)
	if err == nil {
		return pattern, "", nil
	}
	if strings.ContainsAny(a.Pattern, `\|^$?`) || strings.Contains(a.Pattern, ".*") {
		return nil, "", fmt.Errorf("%w; the syntax is RE2, and a backslash makes punctuation literal", err)
	}
	pattern, err = match.Compile(flags + regexp.QuoteMeta(a.Pattern))
	return pattern, "[The pattern is not a regex, so it was taken as plain text.]\n", err
}

// search searches batches in parallel while the walk goes on, and gathers them in the walk's order.
func (a grepArgs) search(ctx context.Context, at place, pattern *match.Pattern) (string, error) {
	wanted, err := newFilter(a.Glob, a.Type, at.name)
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
			s := newSearcher(a, at, pattern)
			for b := range work {
				s.search(searching, b)
			}
		})
	}
	w := walker{files: at.files}
	running.Go(func() {
		defer close(ordered)
		defer close(work)
		err = w.batches(searching, at.name, wanted, func(b *batch) {
			ordered <- b
			work <- b
		})
	})
	found, searched := listing{limit: a.Limit}, 0
	var unread []error
	for b := range ordered {
		<-b.done
		unread = append(unread, b.unread...)
		searched += len(b.names)
		found.extend(b.found)
		if found.cut {
			stop()
		}
	}
	running.Wait()
	if err = errors.Join(err, ctx.Err()); err != nil && !found.cut {
		return "", err
	}
	if searched == 0 && a.Glob+a.Type != "" {
		return "No matches, as no file there fits the glob or the type.", nil
	}
	return found.report(append(unread, w.unread...)), nil
}

// batches walks from root, and sends the regular files that are wanted in batches.
func (w *walker) batches(ctx context.Context, root string, wanted filter, send func(*batch)) error {
	var names []string
	flush := func() {
		send(&batch{names: names, done: make(chan struct{})})
		names = make([]string, 0, batchSize)
	}
	defer flush()
	w.visit = func(name string, kind fs.FileMode) bool {
		if kind.IsRegular() && (name == root || wanted.admits(name)) {
			names = append(names, name)
		}
		if len(names) == batchSize {
			flush()
		}
		return true
	}
	return w.walk(ctx, root)
}
