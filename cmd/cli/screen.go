package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// The screen is standard error: notes scroll by, and on a terminal the live tree of tasks stays below them.
type screen struct {
	live, interactive, color bool

	mu     sync.Mutex
	peek   func() (actors.Snapshot, bool)
	drawn  int      // lines of the tree that are on the screen
	asking bool     // the user is typing, so nothing may move
	held   []string // notes that wait until they have finished
	stop   chan struct{}

	input *bufio.Reader
	typed chan typed // of a read that may have outlived its question
}

type typed struct {
	line string
	err  error
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func newScreen() *screen {
	return &screen{
		live: isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb", interactive: isTerminal(os.Stderr) && isTerminal(os.Stdin),
		color: os.Getenv("NO_COLOR") == "", input: bufio.NewReader(os.Stdin),
	}
}

// print writes a command's result to standard output. A pipe gets it as it is, and a terminal as harmless text.
func (s *screen) print(text string) error {
	if isTerminal(os.Stdout) {
		text = show.Clean(text)
	}
	_, err := fmt.Println(text)
	return err
}

func (s *screen) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, show.Clean(text))
	s.redraw()
}

// watch keeps the tree up to date until unwatch.
func (s *screen) watch(peek func() (actors.Snapshot, bool)) {
	if !s.live {
		return
	}
	s.set(func() { s.peek, s.stop = peek, make(chan struct{}) })
	go func(stop <-chan struct{}) {
		for ticks := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-ticks:
				s.set(func() {})
			case <-stop:
				return
			}
		}
	}(s.stop)
}

func (s *screen) unwatch() {
	s.set(func() {
		if s.peek != nil {
			s.peek = nil
			close(s.stop)
		}
	})
}

func (s *screen) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.redraw()
}

func (s *screen) redraw() {
	if s.asking {
		return
	}
	erase, lines := s.erase(), s.held
	s.held = nil
	if s.peek != nil {
		if snapshot, ok := s.peek(); ok {
			tree := s.tree().Lines(slices.Insert(snapshot.Tasks, 0, snapshot.Lead))
			lines, s.drawn = append(lines, tree...), len(tree)
		}
	}
	fmt.Fprint(os.Stderr, erase+strings.Join(append(lines, ""), "\n"))
}

func (s *screen) tree() show.Tree {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	return show.Tree{Width: width - 1, Height: max(height-4, 2), Color: s.color}
}

func (s *screen) erase() (codes string) {
	if s.drawn > 0 {
		codes = fmt.Sprintf("\x1b[%dF\x1b[J", s.drawn)
	}
	s.drawn = 0
	return codes
}

// readLine asks for one line, with the tree out of the way.
func (s *screen) readLine(ctx context.Context, prompt string) (string, error) {
	s.set(func() {
		fmt.Fprint(os.Stderr, s.erase(), prompt)
		s.asking = true
	})
	defer s.set(func() { s.asking = false })
	if s.typed == nil || len(s.typed) > 0 { // a late answer to an expired question must not answer this one
		s.typed = make(chan typed, 1)
		go func(result chan<- typed) {
			line, err := s.input.ReadString('\n')
			result <- typed{strings.TrimSpace(line), err}
		}(s.typed)
	}
	select {
	case t := <-s.typed:
		s.typed = nil
		return t.line, t.err
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return "", ctx.Err()
	}
}

// user returns the person at the terminal, or nil if there is none.
func (s *screen) user() actors.User {
	if !s.interactive {
		return nil
	}
	return func(ctx context.Context, q actors.Question) (actors.Response, error) {
		if q.Tool == "" {
			text, err := s.readLine(ctx, show.Question(q)+"\n> ")
			return actors.Response{Verdict: actors.Once, Text: text}, err
		}
		choices := "  [o]nce or [n]o? "
		if len(q.Always) > 0 {
			choices = fmt.Sprintf("  [o]nce, [a]lways %s (%s) or [n]o? ", show.Scope(q), show.Gist(strings.Join(q.Always, ", "), 200))
		}
		for prompt := show.Question(q) + "\n" + choices; ; prompt = choices {
			answer, err := s.readLine(ctx, prompt)
			switch answer = strings.ToLower(answer); {
			case err != nil || answer == "n" || answer == "no":
				return actors.Response{Verdict: actors.No}, err
			case slices.Contains([]string{"o", "once", "y", "yes"}, answer):
				return actors.Response{Verdict: actors.Once}, nil
			case len(q.Always) > 0 && (answer == "a" || answer == "always"):
				return actors.Response{Verdict: actors.Always}, nil
			}
		}
	}
}
