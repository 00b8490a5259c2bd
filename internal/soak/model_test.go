package soak_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aetheel/aetheel/aetheeltest"
)

// A mind plays every agent of every job, and remembers across kills what it was asked and told.
type mind struct {
	d      *desk
	seed   uint64
	ledger string
	// flaky makes some calls stall, break off or fail.
	flaky bool

	mu   sync.Mutex
	jobs map[string]*job
	// asked counts the requests for each step. Every reply carries its step and that count.
	asked map[string]int
	// told holds each history's tool results, and outcomes the last result of each agent's use of each tool.
	told     map[string][]string
	outcomes map[use]string
	heard    map[string]bool
	faults   int
	// onRequest is told whether the reply is an agent's last, which a merge follows.
	onRequest func(last bool)
}

type use struct{ job, agent, tool string }

var (
	jobPattern   = regexp.MustCompile(`Build <([\w-]+)>`)
	agentPattern = regexp.MustCompile(`(?m)^You are the (mason|joiner|roofer|inspector)\.`)
	stampPattern = regexp.MustCompile(`\{(\S+) #(\d+)\}`)
)

func digest(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

func cutOff(result string) bool { return strings.Contains(result, "outcome is unknown") }

func (m *mind) answer(r aetheeltest.Request) aetheeltest.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	named := jobPattern.FindStringSubmatch(r.Task)
	if named == nil {
		m.d.Errorf("a request belongs to no job: %s", r.Task)
		return aetheeltest.Fail(http.StatusBadRequest, "no job")
	}
	j, agent := m.jobs[named[1]], lead
	if role := agentPattern.FindStringSubmatch(r.System); role != nil {
		agent = role[1]
	}
	history := j.name + "/" + agent
	if agent == reviewer { // it has a task for each report
		history += fmt.Sprintf("-%x", digest(r.Task))
	}
	if before := m.told[history]; !slices.Equal(before, r.Results[:min(len(before), len(r.Results))]) {
		m.d.Errorf("%s was told %q, and later %q", history, before, r.Results)
	}
	m.told[history] = r.Results
	for _, text := range j.messages {
		m.heard[text] = m.heard[text] || agent == lead && strings.Contains(r.Heard, text)
	}

	step := fmt.Sprintf("%s/%d", history, r.Step)
	m.asked[step]++
	reply := m.decide(j, agent, r)
	reply.Text += fmt.Sprintf(" {%s #%d}", step, m.asked[step])
	m.onRequest(len(reply.Calls) == 0)
	if m.flaky && m.asked[step] <= 2 {
		reply = m.spoil(reply, rand.New(rand.NewPCG(m.seed, digest(fmt.Sprint(step, m.asked[step])))))
	}
	return reply
}

// decide goes through a script one call at a time. It writes a file again if that failed, but repeats nothing else.
func (m *mind) decide(j *job, agent string, r aetheeltest.Request) aetheeltest.Reply {
	revising := strings.Contains(r.Heard, "has sent your work back")
	calls := j.script(agent, m.ledger, revising)
	for _, result := range r.Results {
		tool := calls[0].Name
		m.outcomes[use{j.name, agent, tool}] = result
		if again := cutOff(result) || strings.Contains(result, noSpace); !again || tool != "Write" && tool != "Edit" {
			calls = calls[1:]
		}
	}
	switch {
	case len(calls) > 0:
		return aetheeltest.Reply{Calls: calls[:1]}
	case agent == reviewer && strings.Contains(r.Task, "First draft."):
		return aetheeltest.Say("REVISE: add a file.")
	case agent == reviewer:
		return aetheeltest.Say("ACCEPT")
	case j.sentBack(agent) && !revising:
		return aetheeltest.Say("First draft.")
	}
	return aetheeltest.Say("Finished.")
}

func (m *mind) spoil(reply aetheeltest.Reply, random *rand.Rand) aetheeltest.Reply {
	const begun = `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":"Half a"}}]}` + "\n\n"
	switch n := random.IntN(200); {
	case n < 1:
		reply = aetheeltest.Hang
	case n < 4:
		reply = aetheeltest.Reply{Raw: begun}
	case n < 7:
		reply = aetheeltest.Reply{Raw: begun + `data: {"choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"x","function":{"name":"Ba`}
	case n < 10:
		reply = aetheeltest.Reply{Raw: begun + `data: {"error":{"message":"overloaded"}}` + "\n\n"}
	case n < 16:
		reply = aetheeltest.Fail([]int{429, 500, 503}[n%3], "try later")
	default:
		return reply
	}
	m.faults++
	return reply
}
