package soak_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
)

// A site is a desk at which seeded jobs are done.
type site struct {
	*desk
	*mind
	random *rand.Rand
	order  []*job
	// branches says that the roofer works on named branches.
	branches bool
	// cramped says that the home's disk has been full, for which a task or a call may fail.
	cramped bool

	// accepted holds the messages that were acknowledged, and answered the questions whose answers were.
	accepted map[string]bool
	answered map[question]bool
	// landed holds the files that have been seen merged.
	landed    map[string]bool
	conflicts int
}

type question struct {
	conversation string
	id           int64
}

func newSite(t *testing.T, seed uint64) *site {
	d := newDesk(t)
	s := &site{
		desk: d, random: rand.New(rand.NewPCG(seed, 0)),
		accepted: map[string]bool{}, answered: map[question]bool{}, landed: map[string]bool{},
		mind: &mind{
			d: d, seed: seed, ledger: filepath.Join(d.root, "outside", "ledger"), onRequest: func(bool) {},
			jobs: map[string]*job{}, asked: map[string]int{}, told: map[string][]string{}, outcomes: map[use]string{}, heard: map[string]bool{},
		},
	}
	d.write(s.ledger, "")
	d.settings = fmt.Sprintf(`idle_timeout_seconds = 5
[subagents]
max_concurrent = %d
[supervision]
repeat_limit = 0
[supervision.breaker]
failures = 1000
[tools]
approve = ["Bash"]
[sandbox]
kind = %q
mounts = [%q]
[server]
listen = "127.0.0.1:0"
requests_per_minute = 100000
`, 1+s.random.IntN(3), []string{"auto", "auto", "none"}[s.random.IntN(3)], filepath.Dir(s.ledger)+":rw")
	if s.branches = s.random.IntN(3) == 0; s.branches {
		d.git("init", "-q")
		d.git("commit", "-q", "--allow-empty", "-m", "Begin")
	}
	return s
}

// hire defines the agents, in whichever folder is the home by now.
func (s *site) hire() {
	s.agent(reviewer, "tools: [Read]")
	for _, worker := range workers {
		strategy := "copy_on_write"
		if s.branches && worker == "roofer" {
			strategy = "named_branch"
		}
		s.agent(worker, "fork_strategy: "+strategy)
	}
}

// newJob draws a job. Only a server can refuse a command, take a second message meanwhile, or run a schedule.
func (s *site) newJob(served bool) *job {
	j := &job{name: fmt.Sprint("job", len(s.order)), shape: shapes[s.random.IntN(len(shapes))], workers: workers[s.random.IntN(2):]}
	someone := func() string { return append([]string{"", "", ""}, j.workers...)[s.random.IntN(3+len(j.workers))] }
	j.guarded, j.messages = someone(), []string{j.task()}
	if served {
		if j.refused = someone(); s.random.IntN(3) == 0 {
			j.messages = append(j.messages, "Any news of "+j.name+"?")
		}
		if s.random.IntN(3) == 0 {
			j.errand = &job{name: j.name + "-errand", shape: errand, workers: workers[:1]}
			s.add(j.errand)
		}
	}
	s.add(j)
	return j
}

func (s *site) add(j *job) {
	s.write(j.file("checklist"), j.checklist())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[j.name], s.order = j, append(s.order, j)
}

// boot starts a process with a model server of its own.
func (s *site) boot(onRequest func(last bool), args ...string) *process {
	s.newModel()
	s.onRequest = onRequest
	s.model.On("", aetheeltest.Func(s.answer))
	return s.start(args...)
}

// command returns what starts a job in a terminal or, once that was acknowledged, goes on with it.
func (s *site) command(j *job) []string {
	if s.accepted[j.task()] {
		return []string{"resume", "--yes", j.name}
	}
	return []string{"run", "--yes", "-c", j.name, j.task()}
}

// noteAcceptance looks at what a process that has ended said. A run that said nothing may have stored its message all
// the same, so the user looks for it before sending it again.
func (s *site) noteAcceptance(j *job, p *process) {
	if !s.accepted[j.task()] {
		s.accepted[j.task()] = strings.Contains(p.stderr.String(), "conversation "+j.name+"\n") ||
			strings.Contains(s.run("conversations", "--json"), `"`+j.name+`"`)
	}
}

// finish does what is left of a job in a terminal.
func (s *site) finish(j *job) {
	s.Helper()
	s.has(s.boot(func(bool) {}, s.command(j)...).succeeds(), "Finished.")
	s.accepted[j.task()] = true
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
