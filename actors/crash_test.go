package actors_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence"
)

var errPowerCut = errors.New("power cut")

// cutPower lets n-1 commits through. The nth reaches the disk only if late, and nothing does after it.
func cutPower(n int, late bool, cut *atomic.Bool) func(func() error) error {
	return func(commit func() error) error {
		if n--; n > 0 {
			return commit()
		}
		if !cut.Swap(true) && late {
			_ = commit()
		}
		return errPowerCut
	}
}

// A tree is a seeded three-level run. Each leaf calls a tool with a side effect, and writes a file.
type tree struct {
	*world
	leaves []string

	mu      sync.Mutex
	effects map[string]int
}

func growTree(t *testing.T, seed uint64) *tree {
	tr := &tree{world: newWorld(t), effects: map[string]int{}}
	random := rand.New(rand.NewPCG(seed, 0))
	tr.cfg.Subagents.MaxConcurrent = 1 + random.IntN(3)
	tr.tools = []actors.Tool{{
		ToolSpec: agent.ToolSpec{Name: "Charge", Schema: []byte(`{"type":"object"}`)},
		Run: actors.Typed(func(_ context.Context, _ actors.Env, a struct{ Leaf string }) (string, error) {
			tr.mu.Lock()
			defer tr.mu.Unlock()
			tr.effects[a.Leaf]++
			return "charged", nil
		}),
	}}
	var grow func(name string, level int)
	grow = func(name string, level int) {
		task := "<" + name + ">"
		if level == 3 {
			tr.leaves = append(tr.leaves, name)
			tr.model.On(task, use("Charge", args{"leaf": name}), writeFile(name+".txt", name), script.Func(func(r script.Request) script.Reply {
				return script.Say(fmt.Sprintf("{%s charged=%t wrote=%t}", name, r.Results[0] == "charged", !strings.Contains(r.Results[1], "unknown")))
			}))
			return
		}
		var delegations script.Reply
		inBackground := random.IntN(2) == 0
		for i := range 1 + random.IntN(2) + max(1-level, 0)*random.IntN(2) {
			child := fmt.Sprint(name, i)
			delegations = together(delegations, use("Delegate", args{"agent": "coding", "task": "<" + child + ">", "background": inBackground}))
			grow(child, level+1)
		}
		if inBackground {
			tr.model.On(task, delegations, use("Join", nil), parrot)
		} else {
			tr.model.On(task, delegations, parrot)
		}
	}
	grow("n", 0)
	return tr
}

func TestCrashAroundEveryCommit(t *testing.T) {
	for _, seed := range []uint64{1, 7} {
		for _, late := range []bool{false, true} {
			t.Run(fmt.Sprintf("seed %d, committed %t", seed, late), func(t *testing.T) {
				t.Parallel()
				n := 1
				for crashed := true; crashed && !t.Failed(); n++ {
					t.Run(fmt.Sprint("commit ", n), func(t *testing.T) { crashed = growTree(t, seed).crashAt(n, late) })
				}
				if n < 10 {
					t.Errorf("a three-level run took only %d commits", n)
				}
			})
		}
	}
}

func (tr *tree) crashAt(n int, late bool) (crashed bool) {
	var cut atomic.Bool
	tr.around = cutPower(n, late, &cut)
	ticket, err := tr.boot().Send(tr.ctx, actors.Prompt{Conversation: "talk", Text: "<n>"})
	accepted := err == nil
	if accepted {
		_, err = tr.Wait(tr.ctx, ticket, nil)
	}
	if err != nil && !errors.Is(err, errPowerCut) {
		tr.Fatal(err)
	}

	tr.around = nil
	tr.boot()
	tasks := map[string]string{"lead": "<n>"}
	for _, e := range journal[actors.TaskStarted](tr.world) {
		tasks[e.actor] = e.event.Text
	}
	recorded := map[string]int{}
	for _, e := range journal[agent.Replied](tr.world) {
		recorded[tasks[e.actor]]++
	}
	if ticket, err = tr.Resume(tr.ctx, "talk", actors.Choices{}); err != nil && !accepted {
		ticket, err = tr.send("<n>"), nil
	}
	tr.must(err)
	answer := tr.answer(ticket)
	tr.idle()
	tr.checkPromises(answer, recorded)
	return cut.Load()
}

func (tr *tree) checkPromises(answer string, recorded map[string]int) {
	for _, leaf := range tr.leaves {
		if n := strings.Count(answer, "{"+leaf+" "); n != 1 {
			tr.Errorf("the report of %s reached the lead %d times: %s", leaf, n, answer)
		}
		if n := tr.effects[leaf]; n > 1 || n == 0 && strings.Contains(answer, "{"+leaf+" charged=true") {
			tr.Errorf("the side effect of %s happened %d times", leaf, n)
		}
		unsure := strings.Contains(answer, "{"+leaf+" charged=true wrote=false") || strings.Contains(answer, "{"+leaf+" charged=false wrote=false")
		if !unsure && tr.read(leaf+".txt") != leaf {
			tr.Errorf("the file of %s was lost", leaf)
		}
	}

	endings, reports := map[string]int{}, map[string]int{}
	for _, e := range journal[actors.TaskEnded](tr.world) {
		if endings[e.actor]++; e.event.Status != agent.Done {
			tr.Errorf("%+v", e.event)
		}
	}
	for _, e := range journal[agent.Heard](tr.world) {
		reports[e.event.From]++
	}
	texts := map[string]bool{}
	for _, e := range journal[actors.TaskStarted](tr.world) {
		if texts[e.event.Text] || endings[e.actor] != 1 || reports[e.actor] != 1 {
			tr.Errorf("%s: started before %t, %d endings, %d reports", e.event.Text, texts[e.event.Text], endings[e.actor], reports[e.actor])
		}
		texts[e.event.Text] = true
	}
	if n := len(journal[actors.Result](tr.world)); n != 1 {
		tr.Errorf("the request has %d results", n)
	}

	// Only the one call that an agent had in flight may be made twice.
	asked := map[string]int{}
	for _, r := range tr.model.All() {
		task, _, _ := strings.Cut(r.Task, ">")
		key := fmt.Sprint(task, r.Step)
		if asked[key]++; asked[key] > 2 || asked[key] == 2 && r.Step != recorded[task+">"] {
			tr.Errorf("%s> paid %d times for step %d, with %d steps on disk at the crash", task, asked[key], r.Step, recorded[task+">"])
		}
	}
	if forks, err := tr.forks.List(tr.cfg.Project); err != nil || len(forks) > 0 {
		tr.Errorf("forks were left: %v, %v", forks, err)
	}
	if left, _ := filepath.Glob(filepath.Join(tr.cfg.Home, "forks", "t*-[0-9]*")); len(left) > 0 {
		tr.Errorf("the folders of empty forks were left: %q", left)
	}
}

func TestFailedCommitStopsIntake(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Say("hello"))
	w.around = cutPower(1, false, new(atomic.Bool))
	if _, err := w.boot().Send(w.ctx, actors.Prompt{Text: "hi"}); !errors.Is(err, errPowerCut) {
		t.Errorf("Send returned %v", err)
	}
	w.stop()
	w.calls("", 0)
}

func TestOneOwnerAtATime(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	w.model.On("", after(gate, script.Say("once")))
	ticket := w.send("hi")
	other := &world{T: t, ctx: w.ctx, cfg: w.cfg, stop: func() {}}
	defer other.boot().stop()
	if _, err := other.Resume(w.ctx, "talk", actors.Choices{}); !errors.Is(err, persistence.ErrBusy) {
		t.Errorf("a second owner got %v", err)
	}
	close(gate)
	w.has(other.answer(ticket), "once") // it can watch all the same
	w.calls("", 1)
}

func TestCutOffToolIsNotRunAgain(t *testing.T) {
	w, entered := newWorld(t), make(chan struct{})
	var finished, begun, later atomic.Int32
	w.tool("First", false, func(context.Context, actors.Env) (string, error) { finished.Add(1); return "first done", nil })
	w.tool("Second", false, func(ctx context.Context, _ actors.Env) (string, error) {
		begun.Add(1)
		close(entered)
		<-ctx.Done()
		return "", ctx.Err()
	})
	w.tool("Third", false, func(context.Context, actors.Env) (string, error) { later.Add(1); return "third done", nil })
	w.model.On("", together(use("First", nil), use("Second", nil), use("Third", nil)), script.Echo)
	w.send("go")
	<-entered
	w.has(w.answer(w.boot().resume()), "first done | Error: The call was interrupted, and its outcome is unknown", "third done")
	if finished.Load() != 1 || begun.Load() != 1 || later.Load() != 1 {
		t.Errorf("the tools ran %d, %d and %d times", finished.Load(), begun.Load(), later.Load())
	}
}

func TestCallsStayPairedAfterAnInterrupt(t *testing.T) {
	w, entered := newWorld(t), make(chan struct{})
	w.tool("Slow", false, func(ctx context.Context, _ actors.Env) (string, error) {
		close(entered)
		<-ctx.Done()
		return "", ctx.Err()
	})
	w.model.On("", together(use("Slow", nil), use("Read", args{"file_path": "a"})), script.Echo)
	ticket := w.send("go")
	<-entered
	w.must(w.Withdraw(w.ctx, ticket))
	if status := w.wait(ticket).Status; status != agent.Cancelled {
		t.Errorf("the request ended as %s", status)
	}
	w.has(w.run("and now?"), "unknown", "before it had any effect")
	w.has(w.last("").Last, "cancelled a request")
}

func TestResumeOfFinishedWorkGivesItsAnswer(t *testing.T) {
	w := newWorld(t)
	w.model.On("", script.Say("first"), script.Say("second"))
	w.run("a")
	w.run("b")
	w.has(w.answer(w.boot().resume()), "second")
	w.calls("", 2)
}

func TestNewMessageTakesStoppedWorkAlong(t *testing.T) {
	w := newWorld(t)
	w.model.On("job", script.Delegate("slow"), parrot)
	w.model.On("slow", script.Hang)
	w.send("job")
	w.await("slow", 1)
	w.boot().model.On("slow", script.Say("slow-result"))
	ticket := w.send("any news?")
	w.has(w.answer(ticket), "any news?")
	if len(ticket.Earlier) != 1 {
		t.Errorf("the ticket names the earlier requests %v", ticket.Earlier)
	}
	w.has(w.last("job").Heard, "slow-result")
}

func TestMissingForkFailsItsTask(t *testing.T) {
	w := newWorld(t)
	w.model.On("job", assign("coding", "edit"), script.Echo)
	w.model.On("edit", writeFile("a.txt", "a"), script.Hang)
	w.send("job")
	w.await("edit", 2)
	w.stop()
	w.must(os.RemoveAll(filepath.Join(w.cfg.Home, "forks")))
	w.has(w.answer(w.boot().resume()), "failed", "open the fork")
}

func TestAcceptedWorkIsMergedOnceWhereverACrashFalls(t *testing.T) {
	for n, crashed := 1, true; crashed && !t.Failed(); n++ {
		t.Run(fmt.Sprint("commit ", n), func(t *testing.T) {
			w := newWorld(t)
			git := func(args ...string) string {
				out, err := exec.Command("git", append([]string{"-C", w.cfg.Project, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...).Output()
				w.must(err)
				return string(out)
			}
			git("init", "-q")
			git("commit", "-q", "--allow-empty", "--no-gpg-sign", "--no-verify", "-m", "Begin")
			w.agent("writer", "fork_strategy: named_branch")
			w.agent("judge", "")
			w.model.As("You are the judge", script.Say("ACCEPT"))
			w.model.As("You are the writer", writeFile("a.txt", "a\n"), script.Say("written"))
			job := actors.Job{Team: &team.Plan{Pattern: team.Supervisory, Agents: []string{"judge", "writer"}}, Text: "write"}

			var cut atomic.Bool
			w.around = cutPower(n, false, &cut)
			if tasks, err := w.boot().SpawnAll(w.ctx, "talk", job); err == nil {
				_, _ = tasks[0].Join(w.ctx)
			}
			w.around, crashed = nil, cut.Load()
			_, err := w.boot().spawn(job)[0].Join(w.ctx)
			w.must(err)
			if branches := strings.Fields(git("branch", "--list", "aetheel/*")); len(branches) != 1 {
				t.Errorf("the branches are %q", branches)
			}
		})
	}
}
