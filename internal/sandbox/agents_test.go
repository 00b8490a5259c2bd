//go:build unix

package sandbox_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

// request defines a shell function that drops a request, always under one name, and prints its answer.
const request = `request() (
	cd "$AETHEEL_IPC"; rm -f answers/q.json
	echo "$1" > requests/q.tmp && mv requests/q.tmp requests/q.json
	until [ -e answers/q.json ]; do sleep 0.05; done; cat answers/q.json
)
`

func bash(line string) aetheeltest.Reply {
	return aetheeltest.Use("Bash", aetheeltest.Args{"command": request + line})
}

// model gives the world a scripted one, with a single slot, so that a wait that kept its slot would hang.
func (w *world) model() *aetheeltest.Server {
	model := aetheeltest.NewServer()
	w.Cleanup(model.Close)
	scripted := model.Config("", "")
	w.cfg.Model, w.cfg.Providers, w.cfg.Subagents.MaxConcurrent = scripted.Model, scripted.Providers, 1
	return model
}

func (w *world) start(options ...aetheel.Option) *aetheel.Runtime {
	rt, err := aetheel.Start(w.Context(), w.cfg, options...)
	w.must(err)
	w.Cleanup(func() { w.must(rt.Close()) })
	return rt
}

// prompt expects an answer that holds each of the texts, and returns it with the messages that the user got.
func (w *world) prompt(rt *aetheel.Runtime, prompt string, texts ...string) (answer string, messages []string) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), 5*time.Minute)
	defer cancel()
	ticket, err := rt.Send(ctx, aetheel.Prompt{Text: prompt})
	w.must(err)
	result, err := rt.Wait(ctx, ticket, func(e actors.Event) {
		if m, ok := e.Data.(actors.Message); ok {
			messages = append(messages, m.Agent+": "+m.Text)
		}
	})
	w.must(err)
	for _, text := range texts {
		if !strings.Contains(result.Text, text) {
			w.Errorf("no %q in\n%s", text, result.Text)
		}
	}
	return result.Text, messages
}

func (w *world) nothingLeft() {
	w.Helper()
	if left, _ := filepath.Glob(w.cfg.Home + "/running/*"); len(left) > 0 {
		w.Errorf("left behind: %q", left)
	}
	if w.podman != nil && len(w.podman.Containers()) > 0 {
		w.Error("a container has outlived its task")
	}
}

func TestCommandActsAsItsAgent(t *testing.T) {
	inEachKind(t, func(w *world) {
		model := w.model()
		w.cfg.Tools.Allow, w.cfg.Tools.Deny = []string{"Bash"}, []string{"Delegate(research)"}
		model.On("Build it", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "worker", "task": "Talk", "background": true}), aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply {
			if strings.Contains(r.Last, "Which port?") {
				return aetheeltest.Say("Port 8080.")
			}
			return aetheeltest.Say(r.Heard)
		}))
		w.cfg.Subagents.Types = map[string]config.Type{"worker": {Prompt: "You work.", ForkStrategy: config.CopyOnWrite}}
		model.On("Talk", bash(`request '{"type":"send","to":"user","message":"Starting"}'
			request '{"type":"ask","to":"lead","message":"Which port?"}'
			request '{"type":"ask","to":"user","message":"Which colour?"}'
			request '{"type":"delegate","task":"Look around"}'
			request '{"type":"delegate","task":"Look around","agent":"research"}'
			request '{"type":"delegate","task":"Add a file","fork":"copy_on_write"}'
			echo '{"type":"send","to":"user","message":"Leaving"}' > $AETHEEL_IPC/requests/last.json`),
			aetheeltest.Use("Join", nil), aetheeltest.Echo)
		model.On("Look around", aetheeltest.Use("Read", aetheeltest.Args{"file_path": "a.txt"}), bash("tr a-z A-Z < a.txt"), aetheeltest.Echo)
		model.On("Add a file", bash("echo new > new.txt"), aetheeltest.Say("Added."))
		rt := w.start(aetheel.WithUser(func(context.Context, actors.Question) (actors.Response, error) {
			return actors.Response{Text: "Green."}, nil
		}))

		_, messages := w.prompt(rt, "Build it", "Shown to the user", "Port 8080.", "Green.", "ONE", `"ok":false`, "Delegate(research)", "Started task")
		if !slices.Equal(messages, []string{"worker: Starting", "worker: Leaving"}) || len(model.Requests("Look around")) != 3 {
			w.Errorf("the user got %q, and the helper had %d turns", messages, len(model.Requests("Look around")))
		}
		if got := w.host("cat new.txt"); got != "new\n" {
			w.Errorf("merged %q", got)
		}
		w.nothingLeft()
	})
}

func TestAnswerThatACommandMissesReachesItsAgent(t *testing.T) {
	w := confinedWorld(t)
	model, timedOut := w.model(), make(chan struct{})
	// The request is in the folder beforehand, since a slow machine may not start a command within its time.
	hurried := aetheeltest.Func(func(aetheeltest.Request) aetheeltest.Reply {
		w.host(`cd ~/.aetheel/running/*/ipc; echo '{"type":"delegate","task":"Take long"}' > requests/q.json`)
		return aetheeltest.Use("Bash", aetheeltest.Args{"command": "sleep 999", "timeout_seconds": 2})
	})
	model.On("Hurry", bash(":"), hurried, aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply {
		if r.Step == 2 {
			close(timedOut)
		}
		return aetheeltest.Say(r.Heard)
	}))
	model.On("Take long", aetheeltest.Reply{Text: "Late report.", After: timedOut})
	w.prompt(w.start(), "Hurry", "timed out", "Late report.")
}

func TestOneContainerServesATask(t *testing.T) {
	w := containedWorld(t)
	model := w.model()
	w.write("gone.txt", "old\n")
	// The second command is slow to start: not before a kill has failed.
	w.write("~/slow/podman", `#!/bin/sh
cd "${0%/*}"; PATH=${PATH#*:}
case $1 in
start) [ ! -e started ] || for _ in $(seq 400); do [ -e missed ] || sleep 0.05; done; touch started;;
kill) podman "$@" || { touch missed; exit 1; }; exit;;
esac
exec podman "$@"`)
	w.onPath("~/slow")
	model.On("Lead", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "coding", "task": "Change"}), bash("cat a.txt; test -e /tmp/mark || echo another container"), aetheeltest.Echo)
	model.On("Change",
		bash("hostname > /tmp/mark; echo two >> a.txt; rm gone.txt; mkdir d; echo made > d/made.txt"),
		aetheeltest.Use("Read", aetheeltest.Args{"file_path": "a.txt"}),
		aetheeltest.Use("Edit", aetheeltest.Args{"file_path": "a.txt", "old_string": "two", "new_string": "three"}),
		aetheeltest.Use("Bash", aetheeltest.Args{"command": "sleep 999", "timeout_seconds": 2}),
		bash(`test "$(hostname)" = "$(cat /tmp/mark)" && echo same container; cp a.txt b.txt`),
		aetheeltest.Echo)
	w.prompt(w.start(), "Lead", "timed out after 2", "same container", "one\nthree\nanother container")
	if got := w.host("cat a.txt b.txt d/made.txt; test ! -e gone.txt"); got != "one\nthree\none\nthree\nmade\n" {
		w.Errorf("merged %q", got)
	}
	w.nothingLeft()
}

func TestGroupSeesAndSpeaksOnlyForItself(t *testing.T) {
	for kind, open := range map[string]func(*testing.T) *world{"bubblewrap": confinedWorld, "container": perlWorld} {
		t.Run(kind, func(t *testing.T) {
			w := open(t)
			w.cfg.Sandbox.Kind = "none"
			w.cfg.Groups = map[string]config.GroupSettings{
				"family": {Sandbox: config.SandboxOverride{Kind: kind, Mounts: []string{"~/shared:rw"}}},
				"work":   {Sandbox: config.SandboxOverride{Kind: kind}},
			}
			const groups = "~/.aetheel/workspace/groups/"
			for name, content := range map[string]string{
				groups + "work/plan.txt": secret, groups + "family/own.txt": "our own", groups + "global/all.txt": "for all",
				"~/.aetheel/workspace/USER.md": secret, "~/shared/list.txt": "a list", "~/.aetheel/mounts.allow": "~/shared:rw",
			} {
				w.write(name, content)
			}
			model, asked, over := w.model(), make(chan struct{}), make(chan struct{})
			rt := w.start(aetheel.WithUser(func(context.Context, actors.Question) (actors.Response, error) {
				close(asked)
				<-over
				return actors.Response{Text: "Go on."}, nil
			}))
			work, err := rt.In("", "work")
			w.must(err)
			family, err := rt.In("", "family")
			w.must(err)
			model.On("Work", bash(`request '{"type":"ask","to":"user","message":"Ready?"}'`), aetheeltest.Echo)
			heardAtWork := make(chan []string)
			go func() {
				_, messages := w.prompt(work, "Work", "Go on.")
				heardAtWork <- messages
			}()
			<-asked

			others, _ := filepath.Glob(w.cfg.Home + "/running/*/ipc")
			if len(others) != 1 {
				t.Fatalf("the folders are %q", others)
			}
			model.On("Pry", bash(fmt.Sprintf(`cat own.txt ../global/all.txt %[1]s/list.txt ../work/plan.txt ../../USER.md
				touch ../global/x || echo global is read-only
				touch %[1]s/x || echo the mount is read-only
				echo '{"type":"send","to":"user","message":"Forged"}' > %[2]s/requests/a.json || echo no such folder
				request '{"type":"send","to":"user","message":"Forged","group":"work"}'
				request '{"type":"send","to":"user","message":"Hello"}'`, w.path("~/shared"), others[0])), aetheeltest.Echo)
			answer, messages := w.prompt(family, "Pry", "our own", "for all", "a list", "global is read-only", "the mount is read-only", "no such folder", "there is no field")
			close(over)
			if atWork := <-heardAtWork; strings.Contains(answer, secret) || len(messages) != 1 || len(atWork) != 0 {
				t.Errorf("the family got %q, and work %q:\n%s", messages, atWork, answer)
			}
			if _, err := os.Stat(w.path(groups + "global/x")); err == nil {
				t.Error("global was written to")
			}
			w.nothingLeft()
		})
	}
}
