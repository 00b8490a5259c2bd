package soak_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	kills    = flag.Int("kills", 40, "how often to kill the program")
	seedFlag = flag.Uint64("seed", 1, "the first round's seed; 0 draws one")
)

var firstSeed = sync.OnceValue(func() uint64 { return cmp.Or(*seedFlag, 1+rand.Uint64N(1e9)) })

// killsPerRound are made in one home.
const killsPerRound = 10

func TestSoak(t *testing.T) {
	t.Logf("seed %d", firstSeed())
	var seen tally
	t.Cleanup(func() { t.Log(&seen) })
	for round := range (*kills + killsPerRound - 1) / killsPerRound {
		seed := firstSeed() + uint64(round)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := &siege{site: newSite(t, seed), left: killsPerRound, seen: &seen}
			defer func() {
				if t.Failed() {
					t.Logf("to repeat: make soak SEED=%d KILLS=%d", seed, killsPerRound)
					s.keep()
				}
			}()
			s.flaky = true
			if s.hire(); seed%2 == 0 {
				s.serve()
			} else {
				s.runAndResume()
			}
			s.audit()
			s.count()
		})
	}
}

// A siege kills the processes at a site.
type siege struct {
	*site
	left int
	seen *tally
}

// attack starts a process and, if a kill is left, kills it at a seeded moment: as it starts and recovers, after some
// model call, or after an agent's last reply. The moment may never come.
func (s *siege) attack(args ...string) (p *process, spare func()) {
	if s.left == 0 {
		return s.boot(func(bool) {}, args...), func() {}
	}
	between := func(least, most time.Duration) time.Duration { // evenly on a log scale, to suit any machine's speed
		return time.Duration(float64(least) * math.Pow(float64(most/least), s.random.Float64()))
	}
	calls, delay, onlyLast := 1+s.random.IntN(10), between(100*time.Microsecond, 50*time.Millisecond), false
	switch s.random.IntN(8) {
	case 0:
		calls, delay = 0, between(10*time.Millisecond, 200*time.Millisecond)
	case 1, 2, 3:
		calls, delay, onlyLast = 1, between(time.Millisecond, 60*time.Millisecond), true
	}
	due, spared := make(chan struct{}), make(chan struct{})
	if calls == 0 {
		close(due)
	}
	p = s.boot(func(last bool) {
		if last || !onlyLast {
			if calls--; calls == 0 {
				close(due)
			}
		}
	}, args...)
	go func() {
		select {
		case <-due:
			time.Sleep(delay)
		case <-spared:
		case <-p.alive.Done():
		}
		p.kill()
	}()
	return p, func() { close(spared) }
}

// killed reports whether a process that has ended was killed. Otherwise it must have succeeded.
func (s *siege) killed(p *process) bool {
	s.Helper()
	if p.status() != -1 {
		p.succeeds()
		return false
	}
	s.left--
	s.seen.add("kills", 1)
	s.seen.add("kills inside a merge", min(len(s.glob("*/*/merging")), 1))
	s.checkMerges()
	if s.Failed() {
		s.FailNow()
	}
	return true
}

func (s *siege) runAndResume() {
	for s.left > 0 {
		for j := s.newJob(false); ; {
			p, _ := s.attack(s.command(j)...)
			killed := s.killed(p)
			if s.noteAcceptance(j, p); !killed {
				s.has(p.stdout.String(), "Finished.")
				break
			}
		}
	}
}

// serve keeps two jobs open until the kills are used up.
func (s *siege) serve() {
	var open []*job
	for s.left > 0 {
		for len(open) < 2 {
			open = append(open, s.newJob(true))
		}
		p, runOut := s.attack("serve")
		if c, ok := s.connect(p); ok {
			if open = c.seeAll(open); len(open) == 0 {
				runOut()
			}
		}
		s.killed(p)
	}
	open = append(open, s.newJob(true)) // so that the last server does a whole job
	p, _ := s.attack("serve")
	c, ok := s.connect(p)
	if !ok || len(c.seeAll(open)) > 0 || !c.rest() {
		s.Fatalf("the last server ended with status %d:\n%s", p.status(), &p.stderr)
	}
	c.checkServerLeaks()
}

// seeAll returns the jobs that are still open when the server dies.
func (c *client) seeAll(jobs []*job) (open []*job) {
	finished := make([]atomic.Bool, len(jobs))
	var all sync.WaitGroup
	for i, j := range jobs {
		all.Go(func() { finished[i].Store(c.see(j)) })
	}
	all.Wait()
	for i, j := range jobs {
		if !finished[i].Load() {
			open = append(open, j)
		}
	}
	return open
}

var (
	// heldPattern matches the files that only a conversation opens, and workPattern the code that runs only for one.
	heldPattern = regexp.MustCompile(`/(project|home/(forks|running|trash/[A-Z0-9]+|locks/\d+))(/|$)`)
	workPattern = regexp.MustCompile(`actors\.\(\*(conversation|worker|supervisor|thought|batch)\)|model\.\(\*(talk|stream)\)|internal/(sandbox|ipc|tools)|fork\.\(\*Fork\)|os/exec`)
	// busyPattern matches a goroutine that may be just about to end.
	busyPattern = regexp.MustCompile(`^goroutine .*\[(running|runnable|syscall)`)
)

// checkServerLeaks ends a server at rest, to look at its goroutines.
func (c *client) checkServerLeaks() {
	c.eventually(func() string {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", c.p.Process.Pid))
		for _, descriptor := range descriptors {
			if file, _ := os.Readlink(descriptor); heldPattern.MatchString(strings.TrimPrefix(file, c.root)) {
				return file + " is still open"
			}
		}
		return ""
	})
	c.p.dumpGoroutines()
	<-c.p.alive.Done()
	c.has(c.p.stderr.String(), "persistence.(*writer).run")
	for stack := range strings.SplitSeq(c.p.stderr.String(), "\n\n") {
		if workPattern.MatchString(stack) && !busyPattern.MatchString(stack) {
			c.Errorf("a goroutine is left:\n%s", stack)
		}
	}
}

// keep saves what a failed round left, since the same seed need not hit the same instant again.
func (s *siege) keep() {
	dir, err := os.MkdirTemp("", "aetheel-soak-")
	if err == nil && os.Rename(s.root, filepath.Join(dir, "round")) == nil {
		s.Logf("its home and project are in %s", dir)
	}
}

// count adds up what the round went through, to show what the kills have reached.
func (s *siege) count() {
	for _, j := range s.order {
		s.seen.add("jobs: "+j.shape, 1)
	}
	for _, results := range s.told {
		for _, result := range results {
			if cutOff(result) {
				s.seen.add("tool calls cut off", 1)
			}
		}
	}
	for _, n := range s.asked {
		s.seen.add("model calls", n)
	}
	s.seen.add("model calls spoiled", s.faults)
	s.seen.add("approvals over HTTP", len(s.answered))
	s.seen.add("conflicts", s.conflicts)
}

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
}

func (t *tally) String() (text string) {
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		text += fmt.Sprintf("\n%6d %s", t.counts[what], what)
	}
	return text
}
