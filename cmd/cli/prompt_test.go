package cli_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	script "github.com/aetheel/aetheel/aetheeltest"
)

func TestAnyTextCanBeThePrompt(t *testing.T) {
	d := newDesk(t)
	d.model.On("", script.Func(func(r script.Request) script.Reply { return script.Say(r.Task) }))
	for _, text := range []string{"- fix this\n- and that", "--force is ignored", "-c fails", "--model=x y", "-1", "---", "/login returns 500", "@nobody hi", "help"} {
		if got := d.run("-y", "run", text, "--parallel", "2"); strings.TrimSpace(got) != text {
			t.Errorf("%q arrived as %q", text, got)
		}
	}
	d.has(d.run("run", "-yc", "talk", "--", "--json"), "--json")
	d.has(d.fail(2, "run", "--jsno", "hello"), "unknown flag")
}

// The budgets leave room for more tools. Tokenizers take a little over four bytes of these prompts for a token.
func TestFixedPromptsStayWithinTheirBudgets(t *testing.T) {
	d := newDesk(t)
	d.model.On("lead", script.Use("Delegate", script.Args{"agent": "coding", "task": "coder"}), script.Echo)
	d.model.On("coder", script.Say("done"))
	d.run("run", "lead")
	for who, budget := range map[string]int{"coder": 2000, "lead": 2600} {
		request := d.model.Requests(who)[0]
		tools := decode[struct{ Tools json.RawMessage }](d, request.Body).Tools
		tokens := (len(request.System) + len(tools)) * 10 / 36
		t.Logf("%s: about %d tokens", who, tokens)
		if tokens > budget {
			t.Errorf("the %s's prompt and schemas take about %d tokens, over %d", who, tokens, budget)
		}
	}
	coder := d.model.Requests("coder")[0]
	d.lacks(strings.Join(coder.Tools, " ")+coder.System, "Delegate", "Team", "Schedule", "ACTION")
}

func TestModelIsToldTheSituationAndWhatChanges(t *testing.T) {
	d := newDesk(t)
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = d.project, d.env
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	git("init", "-qb", "topic")
	git("add", "-A")
	git("commit", "-qm", "Start")
	// Were git to run this filter, which the project's attributes name, it would do so outside the sandbox.
	git("config", "filter.own.clean", "touch filtered; cat")
	d.write(".gitattributes", "* filter=own\n")
	d.write("README.md", "A PROJECT.\n")
	d.write(".env", "KEY=1")
	d.model.On("", script.Say("ok"))
	year := time.Now().Format("2006-")
	d.run("run", "-c", "talk", "first")
	d.run("run", "-c", "talk", "second")
	d.write("new.txt", "")
	d.run("run", "-c", "talk", "third")
	all := d.model.All()
	d.has(all[0].System, year, "holds: README.md", "Git branch: topic.", " M README.md")
	d.lacks(all[0].System, ".env", "filtered")
	d.has(all[2].Last, "?? new.txt")
	if all[2].System != all[0].System || all[1].Last != "second" {
		t.Errorf("the prompt changed, or the second message was %q", all[1].Last)
	}
}
