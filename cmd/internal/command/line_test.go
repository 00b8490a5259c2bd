package command

import (
	"context"
	"fmt"
	"testing"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/config"
)

func start(t *testing.T) *aetheel.Runtime {
	cfg := config.Default()
	cfg.Home, cfg.Project = t.TempDir(), t.TempDir()
	rt, err := aetheel.Start(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close() })
	return rt
}

func TestChatLines(t *testing.T) {
	s := &Session{Runtime: start(t)}
	const message = "a message"
	for line, want := range map[string]string{
		"/tasks":                               `tasks [""] map[]`,
		"Team List":                            `team list [""] map[]`,
		"/branch merge idea":                   `branch merge ["idea"] map[]`,
		`/branch --model=a/b --agent "x y" it`: `branch ["it"] map[agent:x y model:a/b]`,
		`delegate coding fix "it's"  --now`:    `delegate ["coding" "fix \"it's\"  --now"] map[]`,
		"team run parallel a, b do it":         `team run ["parallel" "a,b" "do it"] map[]`,
		"team list code review":                `team list ["code review"] map[]`,
		"/prune --delete --days":               "--days needs a value",
		"/prune --days --delete":               "--days needs a value",
		"/prune --delete=no":                   "write --delete alone, or leave it out",
		"/undo now":                            "usage: undo",
		"/fork list --what":                    "fork list has no flag --what",
		"delegate this to someone":             message,
		"team up with me":                      message,
		"undo that":                            message,
		"/etc/hosts is wrong":                  message,
	} {
		got := message
		if c, rest, ok := s.Recognize(line); ok {
			c.Run = func(_ context.Context, call *Call) (Output, error) {
				return Output{Text: fmt.Sprintf("%s %q %v", c.Name, call.Args, call.Flags)}, nil
			}
			out, err := c.CallLine(t.Context(), s, rest)
			if got = out.Text; err != nil {
				got = err.Error()
			}
		}
		if got != want {
			t.Errorf("%q is %s, want %s", line, got, want)
		}
	}
}

func TestSwitchThatIsTurnedOffIsOff(t *testing.T) {
	s := &Session{Runtime: start(t)}
	for flag, want := range map[string]bool{"": false, "--delete": true, "--delete=true": true, "--delete=False": false, "--delete=0": false} {
		c, rest, _ := s.Recognize("/prune " + flag)
		c.Run = func(_ context.Context, call *Call) (Output, error) { return Output{Report: call.has("delete")}, nil }
		if out, err := c.CallLine(t.Context(), s, rest); err != nil || out.Report != want {
			t.Errorf("%q gave %v, %v", flag, out.Report, err)
		}
	}
}
