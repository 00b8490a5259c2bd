package actors_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
)

func readFile(name string) script.Reply { return use("Read", args{"file_path": name}) }

func TestParentActsOnAConflict(t *testing.T) {
	w, first, second := newWorld(t), make(chan struct{}), make(chan struct{})
	w.write("a.txt", "base\n")
	w.model.On("job", together(assign("coding", "one"), assign("coding", "two")), readFile("fork:t1-2/a.txt"),
		use("Delegate", args{"task": "resolve it", "continue": "t1-2"}), script.Echo)
	w.model.On("one", readFile("a.txt"), writeFile("a.txt", "by one\n"), after(first, script.Say("done")))
	w.model.On("two", readFile("a.txt"), together(writeFile("a.txt", "by two\n"), writeFile("b.txt", "b\n")), after(second, script.Say("done")),
		readFile("a.txt"), writeFile("a.txt", "by both\n"), script.Say("resolved"))
	ticket := w.send("job")
	w.await("one", 3)
	w.await("two", 3)
	close(first)
	awaitEvent[actors.TaskEnded](w, 1)
	if w.read("a.txt") != "base\n" {
		t.Error("the project changed before the lead replied")
	}
	close(second)

	result := w.wait(ticket)
	w.has(result.Text, "conflict in a.txt", "by two", "resolved")
	w.has(w.last("two").Heard, "conflict markers: a.txt", "<<<<<<<", "by one")
	if w.read("a.txt") != "by both\n" || w.read("b.txt") != "b\n" || len(result.UnmergedForks) > 0 {
		t.Errorf("a.txt is %q, and the result %+v", w.read("a.txt"), result)
	}
}

func TestLeadNeverOverwritesTheUser(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.write("a.txt", "base\n")
	w.model.On("", readFile("a.txt"), writeFile("a.txt", "by the lead\n"), after(gate, script.Say("done")), parrot)
	ticket := w.send("job")
	w.await("", 3)
	w.write("a.txt", "by the user\n")
	close(gate)
	result := w.wait(ticket)
	w.has(result.Text, "conflict in a.txt")
	if w.read("a.txt") != "by the user\n" || len(result.UnmergedForks) != 1 {
		t.Fatalf("a.txt is %q, and the result %+v", w.read("a.txt"), result)
	}
	diff, err := w.forks.Diff(w.ctx, w.cfg.Project, result.UnmergedForks[0])
	w.must(err)
	w.has(diff, "by the lead")
}

func TestCancelledRequestKeepsItsChangesOutOfTheProject(t *testing.T) {
	w := newWorld(t)
	w.model.On("job", writeFile("lead.txt", "x"), together(assign("coding", "quick"), assign("coding", "slow")), script.Say("next answer"))
	w.model.On("quick", writeFile("quick.txt", "x"), script.Say("done"))
	w.model.On("slow", writeFile("slow.txt", "x"), script.Hang)
	ticket := w.send("job")
	awaitEvent[actors.TaskEnded](w, 1)
	w.await("slow", 2)
	w.must(w.Withdraw(w.ctx, ticket))
	w.run("something else")

	forks, err := w.forks.List(w.cfg.Project)
	w.must(err)
	var kept []string
	for _, f := range forks {
		kept = append(kept, f.Files...)
	}
	if slices.Sort(kept); strings.Join(kept, " ") != "lead.txt quick.txt slow.txt" || w.read("lead.txt")+w.read("quick.txt")+w.read("slow.txt") != "" {
		t.Errorf("the forks keep %v", forks)
	}
	if unmerged := w.wait(ticket).UnmergedForks; len(unmerged) != 2 {
		t.Errorf("the result names the forks %v", unmerged)
	}
}

func TestReadOnlyParentBindsItsDescendants(t *testing.T) {
	w := newWorld(t)
	w.model.On("job", script.Delegate("reader"), script.Echo)
	w.model.On("reader", together(assign("coding", "writer"), use("Team", args{"pattern": "parallel", "agents": []string{"coding"}, "task": "writer"})), script.Echo)
	w.model.On("writer", writeFile("a.txt", "x"), script.Echo)
	if answer := w.run("job"); strings.Count(answer, "read-only") != 2 || w.read("a.txt") != "" {
		t.Error(answer)
	}
}

func TestLeadRemembersWhatItSawInAnEarlierRequest(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "one\n2\n3\n4\nfive\n")
	w.model.On("", readFile("a.txt"), script.Say("read it"), writeFile("a.txt", "ONE\n2\n3\n4\nfive\n"), script.Say("changed it"))
	w.run("read")
	w.idle()
	w.write("a.txt", "one\n2\n3\n4\nFIVE\n")
	if w.boot().run("write"); w.read("a.txt") != "ONE\n2\n3\n4\nFIVE\n" {
		t.Errorf("a.txt is %q", w.read("a.txt"))
	}
}
