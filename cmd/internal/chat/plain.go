package chat

import (
	"context"
	"errors"
	"io"

	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// Plain is the chat where there is no terminal to draw on. Each line waits for its result.
type Plain struct {
	// Read returns the next line, and io.EOF with the last.
	Read func(context.Context) (string, error)
	// Print gets replies and the output of commands, and Note all else.
	Print func(string) error
	Note  func(string)
	// Piped lines may not be the user's own, so they run only the commands that report.
	Piped bool
}

// Run chats until the input ends.
func (p Plain) Run(ctx context.Context, s *command.Session) (err error) {
	d := &plainDisplay{Plain: p}
	ctx, t := newTalk(ctx, s, d)
	t.piped = p.Piped
	t.begin(ctx)
	for err == nil && !t.done {
		var line string
		if line, err = p.Read(ctx); err == nil || errors.Is(err, io.EOF) {
			t.enter(ctx, line)
			t.watchers.Wait()
		}
		if failure := errors.Join(ctx.Err(), d.failure); failure != nil {
			err = failure
		}
	}
	for _, line := range t.end() {
		p.Note(line)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

type plainDisplay struct {
	Plain
	failure error
}

func (*plainDisplay) update(status) {}

func (d *plainDisplay) show(e entry) {
	text := show.Clean(e.text)
	if e.kind == typed {
		text = "> " + text
	} else if e.who != "" && e.who != lead {
		text = show.Clean(e.who) + ": " + text
	}
	if !e.past && (e.kind == said || e.kind == output) {
		d.failure = errors.Join(d.failure, d.Print(text))
	} else {
		d.Note(text)
	}
}
