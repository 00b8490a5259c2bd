package chat_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/chat"
	"github.com/aetheel/aetheel/cmd/internal/command"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A source is where a chat's lines come from.
type source bool

const keyboard, pipe source = false, true

func converse(t *testing.T, model *aetheeltest.Server, from source, lines ...string) (printed []string, notes string) {
	t.Helper()
	t.Cleanup(model.Close)
	cfg := model.Config(t.TempDir(), t.TempDir())
	rt, err := aetheel.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	plain := chat.Plain{
		Read: func(context.Context) (line string, err error) {
			if line, lines = lines[0], lines[1:]; len(lines) == 0 {
				err = io.EOF
			}
			return line, err
		},
		Print: func(text string) error { printed = append(printed, text); return nil },
		Note:  func(text string) { notes += text + "\n" },
		Piped: from == pipe,
	}
	session := &command.Session{Runtime: rt, Conversation: "first"}
	session.Choices.Model = "mock/chosen"
	if err := plain.Run(t.Context(), session); err != nil {
		t.Fatal(err)
	}
	return printed, notes
}

func expect(t *testing.T, printed []string, notes string, wantPrinted []string, wantNotes ...string) {
	t.Helper()
	if !slices.Equal(printed, wantPrinted) {
		t.Errorf("printed %q, want %q", printed, wantPrinted)
	}
	for _, want := range wantNotes {
		if !strings.Contains(notes, want) {
			t.Errorf("missing %q in:\n%s", want, notes)
		}
	}
}

func TestBranchIsSwitchedToAndMergedBack(t *testing.T) {
	model := aetheeltest.NewServer()
	model.On("", aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply { return aetheeltest.Say("I am " + r.Model) }))
	model.On("Summarize what", aetheeltest.Say("It went well."))
	printed, notes := converse(t, model, keyboard, "hello", "/branch --model mock/other idea", "and here", "/branch merge idea", "back again")
	expect(t, printed, notes, []string{"I am chosen", "I am other", "summary: It went well.", "I am chosen"}, "Conversation idea", "> hello", "chat -c first")
}

func TestErrorsDoNotEndTheChat(t *testing.T) {
	model := aetheeltest.NewServer()
	model.On("hello", aetheeltest.Func(func(aetheeltest.Request) aetheeltest.Reply {
		if len(model.Requests("hello")) == 1 {
			return aetheeltest.Fail(400, "not today")
		}
		return aetheeltest.Say("Hi\x1b[2J")
	}))
	model.On("/etc/motd", aetheeltest.Say("A path."))
	model.On("look", aetheeltest.Say("Seen."))
	printed, notes := converse(t, model, keyboard,
		"/cancel", "/nonsense", "hello", "/resume", "/new first", "/new", "/etc/motd is odd", "@research look", "/quit", "never sent")
	expect(t, printed, notes, []string{"Hi␛[2J", "A path.", "research: Seen."},
		"nothing has been said", "no command /nonsense", "not today", "already a conversation named first")
}

func TestPipedLinesShowAForkButLeaveItAlone(t *testing.T) {
	model := aetheeltest.NewServer()
	model.On("job", aetheeltest.Use("Delegate", aetheeltest.Args{"task": "try", "fork": "full_copy"}), aetheeltest.Say("Kept."))
	model.On("try", aetheeltest.Use("Write", aetheeltest.Args{"file_path": "a.txt", "content": "new\n"}), aetheeltest.Say("Tried."))
	printed, notes := converse(t, model, pipe, "job", "/fork merge t1-1", "/fork drop t1-1", "/fork diff t1-1", "/fork diff --json t1-1")
	if len(printed) != 3 || !strings.HasSuffix(printed[1], "\n+new") || !strings.Contains(printed[2], `\n+new\n"`) || strings.Count(notes, "not from piped input") != 2 {
		t.Errorf("printed %q, with the notes:\n%s", printed, notes)
	}
}
