package claude_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
)

// asking plays a CLI that can ask about a command, always under one id, and wait for the answer.
func asking(t *testing.T, script string) *world {
	w := standIn(t, `ask() { echo '{"type":"control_request","request_id":"1","request":{"subtype":"can_use_tool","tool_name":"Bash","input":{"command":"'$1'"}}}'; }
answer() { while read -r line; do case $line in *behavior*) return;; esac; done; }
`+script+`
echo '{"type":"result","result":"over"}'; echo '{"type":"system","subtype":"session_state_changed","state":"idle"}'`)
	w.set(`tools.approve = ["Bash"]`)
	w.verdict = actors.Once
	return w
}

func TestApprovalCoversOnlyItsOwnCall(t *testing.T) {
	w := asking(t, "ask first; answer; ask second; answer")
	w.run("@coder go")
	if q := w.questions; len(q) != 2 || q[1].Text != "second" {
		t.Errorf("asked %+v", q)
	}
}

func TestQuestionThatTheProgramWithdrawsIsClosed(t *testing.T) {
	w := asking(t, `ask first; until [ -e "$CLAUDE_CONFIG_DIR/asked" ]; do sleep 0.02; done
echo '{"type":"control_cancel_request","request_id":"1"}'; answer`)
	w.onQuestion = func(ctx context.Context) {
		dirs, _ := filepath.Glob(filepath.Join(w.home, "claude", "*"))
		w.write(filepath.Join(dirs[0], "asked"), "")
		<-ctx.Done()
	}
	w.run("@coder go")
	if answers := events[actors.Answered](w); len(answers) != 1 || answers[0].Verdict != actors.Unattended {
		t.Errorf("answers: %+v", answers)
	}
}

func TestRestartClosesTheProgramsQuestions(t *testing.T) {
	w := asking(t, "[ -e asked ] || { touch asked; ask first; answer; }")
	asked := make(chan struct{})
	w.onQuestion = func(ctx context.Context) {
		close(asked)
		<-ctx.Done()
	}
	w.send(aetheel.Prompt{Text: "@coder go"})
	<-asked
	w.stop()

	stopped, err := w.start().Store().Find(t.Context(), "talk")
	if err != nil {
		t.Fatal(err)
	}
	ticket, err := w.rt.Resume(t.Context(), "talk", actors.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	closed := false
	_, err = w.rt.Wait(t.Context(), ticket, func(e actors.Event) {
		if a, ok := e.Data.(actors.Answered); ok {
			closed = a.Verdict == actors.Unattended && e.Seq > stopped.Head
		}
	})
	if err != nil || !closed {
		t.Errorf("closed: %v, %v", closed, err)
	}
}
