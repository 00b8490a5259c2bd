// Package team is the kind that arranges several agents around one task.
//
// A team is an agent like any other: it delegates, and waits. Each pattern is written as if it ran from the top
// every time. A step that has been taken returns its result from the journal, so a team resumes wherever it was.
package team

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
)

// Pattern says how a team's members work together.
type Pattern string

// The patterns.
const (
	// Sequential members each get the results so far, and see the files as the last one left them.
	Sequential Pattern = "sequential"
	// Parallel members all work at once, each alone.
	Parallel Pattern = "parallel"
	// Supervisory teams have their first agent review each other member's result before it merges.
	Supervisory Pattern = "supervisory"
	// Collaborative members all work at once, and know whom they can message and ask.
	Collaborative Pattern = "collaborative"
)

// Patterns lists them all.
func Patterns() []Pattern { return []Pattern{Sequential, Parallel, Supervisory, Collaborative} }

const maxMembers = 50

// A Plan says who is in a team and how they work.
type Plan struct {
	Pattern Pattern  `json:"pattern"`
	Agents  []string `json:"agents"`
	// Rounds is how often a supervisor reviews each member, at most. The runtime sets it.
	Rounds int `json:"rounds"`
	// Fork is the strategy of members that have none of their own. The runtime sets it too.
	Fork string `json:"fork,omitempty"`
}

// Check says what is wrong with a plan.
func (p Plan) Check() error {
	switch {
	case !slices.Contains(Patterns(), p.Pattern):
		return fmt.Errorf("pattern %.40q is not one of %q", p.Pattern, Patterns())
	case len(p.Agents) == 0 || len(p.Agents) > maxMembers:
		return fmt.Errorf("a team has 1 to %d agents", maxMembers)
	case p.Pattern == Supervisory && len(p.Agents) < 2:
		return fmt.Errorf("a %s team needs a reviewer and at least one other agent", p.Pattern)
	}
	return nil
}

// Kind runs the [Plan] in its brief.
type Kind struct{}

// Decide implements [agent.Kind].
func (Kind) Decide(s *agent.State) []agent.Decision {
	p := &play{State: s}
	if err := json.Unmarshal(s.Args, &p.Plan); err != nil {
		return []agent.Decision{agent.Finish{Status: agent.Failed, Error: err.Error()}}
	}
	var results []result
	for i, name := range p.Agents {
		switch p.Pattern {
		case Sequential:
			results = append(results, p.work(i, name, handOver(s.Task, results)))
			if last := results[i]; !last.ok {
				return p.finish(results, name+" did not finish, so the team stopped")
			}
		case Parallel:
			results = append(results, p.work(i, name, s.Task))
		case Collaborative:
			results = append(results, p.work(i, name, introduce(s.Task, name, p.Agents)))
		case Supervisory:
			if i > 0 {
				results = append(results, p.supervise(i, name))
			}
		}
	}
	if !slices.ContainsFunc(results, func(r result) bool { return r.ok }) {
		return p.finish(results, "no member finished with work that could be merged")
	}
	return p.finish(results, "")
}

// A play is one run through a pattern.
type play struct {
	*agent.State
	Plan
	next []agent.Decision // the steps that are due
}

// A result is the outcome of a step. The zero value is one that is not known yet.
type result struct {
	known, ok bool
	// task is the member's task, said its own words, and report these with their heading, cut so that all fit a window.
	task, said, report string
}

// delegation holds the arguments of Delegate and Merge.
type delegation struct {
	Task     string `json:"task"`
	Agent    string `json:"agent,omitempty"`
	Fork     string `json:"fork,omitempty"`
	Continue string `json:"continue,omitempty"`
	Review   string `json:"review,omitempty"`
	Hold     bool   `json:"hold,omitempty"`
}

// step returns a call's result, and makes the call if it has not been made.
func (p *play) step(label, tool string, args delegation) result {
	call := p.Call(label)
	if call == nil {
		text, _ := json.Marshal(args) // strings and a bool
		p.next = append(p.next, agent.Use{Name: tool, Args: string(text), Label: label})
	}
	if call == nil || !call.Done {
		return result{}
	}
	r := result{known: true, ok: !call.Failed, task: call.Child, said: call.Text, report: call.Show(p.Room / len(p.Agents))}
	for _, m := range call.Mail {
		r.ok, r.said = m.Status == agent.Done, m.Text
	}
	return r
}

func (p *play) work(member int, name, task string) result {
	return p.step(fmt.Sprint(member), "Delegate", delegation{Agent: name, Task: task, Fork: p.Fork})
}

// finish ends the team once every result is known. A problem keeps the team's changes from being merged.
func (p *play) finish(results []result, problem string) []agent.Decision {
	if slices.ContainsFunc(results, func(r result) bool { return !r.known }) {
		return p.next
	}
	finish := agent.Finish{Status: agent.Done, Text: reports(results), Error: problem}
	if problem != "" {
		finish.Status = agent.Failed
	}
	return []agent.Decision{finish}
}

func reports(results []result) string {
	var all []string
	for _, r := range results {
		all = append(all, r.report)
	}
	return strings.Join(all, "\n\n")
}

func handOver(task string, earlier []result) string {
	if len(earlier) == 0 {
		return task
	}
	return task + "\n\nYou are next in a team that works in turn. The files are as the last member left them. The reports so far:\n\n" + reports(earlier)
}

func introduce(task, name string, members []string) string {
	return fmt.Sprintf("%s\n\nYou are %s, in a team that is working on this at the same time: %s. Do the part that suits you. "+
		"Use SendMessage and Ask to agree on who does what and on shared decisions. You will not see each other's file changes until you finish.",
		task, name, strings.Join(members, ", "))
}
