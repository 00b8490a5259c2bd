package channel_test

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	mock "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestTheProgramSurvivesAKill(t *testing.T) {
	program, err := testenv.Build(t.TempDir(), testenv.Aetheel)
	if err != nil {
		t.Fatal(err)
	}
	onBoth(t, func(w *world) {
		command := func(args ...string) *exec.Cmd {
			cmd := exec.CommandContext(w.Context(), program, args...)
			for name, value := range w.env {
				cmd.Dir, cmd.Env = w.project, append(cmd.Env, name+"="+value)
			}
			return cmd
		}
		serve := func() (kill func()) {
			cmd := command("serve")
			w.must(cmd.Start())
			kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
			w.Cleanup(kill)
			return kill
		}
		w.put(filepath.Join(w.project, "repos", "site", "index.html"), "")
		out, err := command("-C", "repos", "group", "add", "--project", "site", "web", w.name+":"+familyChat).CombinedOutput()
		w.has(string(out), "works in "+filepath.Join(w.project, "repos", "site"))
		w.must(err)

		refused := command("serve")
		refused.Env = append(refused.Env, strings.ToUpper(w.name)+"_BOT_TOKEN=9:wrong")
		if out, _ := refused.CombinedOutput(); refused.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "has refused") {
			w.Fatalf("%v: %s", refused.ProcessState, out)
		}

		w.do(func() {
			w.refuse = func(shown) int { return map[bool]int{true: http.StatusBadGateway}[len(w.posts) == 3] }
		})
		w.model.On("", mock.Say(longReply()), mock.Say("A second reply."))
		kill := serve()
		if d, ok := w.fake.(*fakeDiscord); ok {
			d.connected()
		}
		w.say(familyChat, member, "go on")
		w.until("an outage", func() bool { return w.refused > 0 })
		kill()
		w.say(familyChat, member, "meanwhile")
		w.do(func() { w.refuse = nil })
		serve()
		w.await(familyChat, "A second reply.")
		w.hasLongReply(familyChat)
		if calls := len(w.model.All()); calls != 2 {
			w.Errorf("%d model calls", calls)
		}
	})
}
