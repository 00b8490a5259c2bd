package actors

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/config"
)

type delegation struct {
	Task, Agent, Continue string
	Background            bool
	Fork                  config.Strategy
	Integration           config.Integration
	// Hold and Review are for kinds that merge their children's work themselves. A model is not offered them.
	Hold   bool
	Review string
}

var errNoTask = errors.New("task is empty: say what the agent should do")

func (b *batch) delegate(ctx context.Context, call int, d delegation) (step, error) {
	if strings.TrimSpace(d.Task) == "" {
		return nil, errNoTask
	}
	started := TaskStarted{Text: d.Task}
	want := wish{agent: d.Agent, fork: d.Fork, integration: d.Integration, route: routeFor(b.c.cfg.Model.Routing, d.Task)}
	var seed *agent.Seeded
	if d.Continue != "" {
		old, err := b.ended(d.Continue)
		if err != nil {
			return nil, err
		}
		if seed, err = b.takeUp(old, &want); err != nil {
			return nil, err
		}
		if started.Follows = old.Task; old.ended.Kept > 0 {
			started.Continues = old.Task
		}
	}
	if b.caller.Engine != nativeEngine && call >= 0 {
		started.Hold, want.verbatim, want.byCode = d.Hold, d.Hold || d.Review != "", true
		if err := b.review(ctx, d.Review, &started, &want); err != nil {
			return nil, err
		}
	}
	p, err := b.profileFor(want)
	if err != nil {
		return nil, err
	}
	if started.Continues != "" && p.Fork == config.ReadOnly {
		started.Reviews, started.Continues = started.Continues, "" // it can look at the changes, which stay kept
	}
	background := d.Background || call < 0 && p.Fork != config.ReadOnly // see Host.Call
	return func() error { return b.spawn(call, p, started, seed, background) }, nil
}

func (b *batch) profileFor(want wish) (p *profile, err error) {
	if p = b.profiles[want]; p == nil {
		if p, err = b.c.childProfile(b.definitions(), b.caller.profile, b.t.depth+1, want); err == nil {
			b.profiles[want] = p
		}
	}
	return p, err
}

func (b *batch) spawn(call int, p *profile, started TaskStarted, seed *agent.Seeded, background bool) error {
	c := b.c
	if started.Continues != "" {
		if i := slices.IndexFunc(c.order, func(t *task) bool { return t.Continues == started.Continues && t.ended == nil }); i >= 0 {
			return fmt.Errorf("%s is already being continued, as %s", started.Continues, c.order[i].Task)
		}
	}
	child, err := c.spawn(b.t, b.t.request, p, started, seed)
	if err != nil {
		return err
	}
	if !background {
		c.add(b.t, agent.Began{Call: call, Child: child.Task, For: []string{child.Task}, Remark: b.remarks[call]})
		return nil
	}
	c.add(b.t, agent.Began{Call: call, Child: child.Task})
	return b.answer(call, fmt.Sprintf("Started task %s. Its report will arrive as a message; do not poll.", child.Task))
}

// ended finds a task below the caller that has ended, and so no longer changes.
func (b *batch) ended(id string) (t *task, err error) {
	stopped := b.c.locked(func() {
		switch t = b.c.tasks[id]; {
		case t == nil || !t.descends(b.t):
			err = fmt.Errorf("you have no task %.40q", id)
		case t.ended == nil:
			err = fmt.Errorf("%s is still running: use SendMessage or Join", id)
		}
	})
	return t, cmp.Or(stopped, err)
}

// takeUp returns an ended task's history, and has the new task resemble it.
func (b *batch) takeUp(old *task, want *wish) (*agent.Seeded, error) {
	want.fork = cmp.Or(want.fork, old.Fork)
	if old.profile.Engine == teamEngine {
		return nil, nil
	}
	want.agent = cmp.Or(want.agent, old.Agent)
	state, err := b.c.recall(old, old.last)
	if err != nil {
		return nil, err
	}
	return &agent.Seeded{History: state.Transcript(b.resultRoom(b.caller)), Prompt: cmp.Or(state.Prompt, old.Text)}, nil
}

// review sets a task up to look at another's held changes.
func (b *batch) review(ctx context.Context, id string, started *TaskStarted, want *wish) error {
	if id == "" {
		return nil
	}
	want.fork = config.ReadOnly
	held, err := b.ended(id)
	if err != nil || held.ended.Kept == 0 {
		return err
	}
	fork, err := b.c.equipment.Forks.Kept(b.c.log.Project, id)
	if err != nil {
		return err
	}
	diff, err := fork.Diff(ctx)
	started.Reviews = id
	started.Text += "\n\nThe files that you see include these changes:\n\n" + agent.Excerpt(diff, 48<<10)
	return err
}

func (b *batch) merge(ctx context.Context, call int, args struct{ Task string }) (step, error) {
	held, err := b.ended(args.Task)
	if err != nil {
		return nil, err
	}
	var out outcome
	var fork Fork
	if held.ended.Kept > 0 {
		err = b.aside(ctx, func() (err error) {
			fork, err = b.c.equipment.Forks.Open(ctx, ForkSpec{ID: held.Task, Agent: held.Agent, Project: b.c.log.Project, Parent: b.t.fork, Strategy: held.Fork})
			if err != nil {
				return err
			}
			b.c.merge(ctx, b.t, call, fork, &out)
			out.kept, err = fork.Dissolve(out.label())
			return err
		})
	}
	if err != nil || out.problem != "" {
		return nil, errors.Join(err, errors.New(out.remarks(held.Task)))
	}
	// It answers the call itself, since a fork that was forgotten first would be made anew after a crash.
	err = b.commit(func() {
		b.c.add(b.t, forkMerged{held.Task})
		b.c.add(b.t, agent.Returned{Call: call, Text: out.remarks(held.Task), Wrote: len(out.Files) > 0})
	})
	if err == nil && fork != nil && len(out.kept) == 0 {
		fork.Forget()
	}
	return func() error { return nil }, err
}

type teamwork struct {
	team.Plan
	Task string
}

func (b *batch) team(ctx context.Context, call int, args teamwork) (step, error) {
	p, started, err := b.c.teamProfile(b.definitions(), b.caller.profile, b.t.depth+1, args.Plan, args.Task, wish{})
	for i := 0; err == nil && i < len(args.Agents); i++ { // a team is no way round the rules on delegating
		member, _ := json.Marshal(map[string]string{"agent": args.Agents[i], "task": args.Task})
		_, err = b.admit(ctx, b.caller, agent.Call{Number: call, ToolCall: agent.ToolCall{Name: "Delegate", Args: string(member)}}, Env{})
	}
	return func() error { return b.spawn(call, p, started, nil, false) }, err
}

// teamProfile checks every member first, so that a team does not fail halfway for a reason known at the start.
func (c *conversation) teamProfile(library *config.Library, parent *profile, depth int, plan team.Plan, text string, want wish) (*profile, TaskStarted, error) {
	plan.Agents, plan.Rounds, plan.Fork = slices.Clone(plan.Agents), c.cfg.Subagents.ReviewRounds, string(want.fork)
	err := plan.Check()
	if strings.TrimSpace(text) == "" {
		err = errNoTask
	}
	for i := 0; err == nil && i < len(plan.Agents); i++ {
		var member *profile
		if member, err = c.childProfile(library, parent, depth, wish{agent: plan.Agents[i], byCode: want.byCode}); err == nil {
			plan.Agents[i] = member.Agent
		}
	}
	p := &profile{
		Agent: teamEngine, Engine: teamEngine, Model: parent.Model, ModelSource: "inherited", Pinned: parent.Pinned, Deny: parent.Deny,
		Fork: config.CopyOnWrite, Integration: config.Append, Timeout: c.cfg.Subagents.Timeout, MaxRestarts: c.cfg.Supervision.MaxRestarts,
	}
	if parent.Fork == config.ReadOnly || want.fork == config.ReadOnly {
		p.Fork = config.ReadOnly
	}
	args, _ := json.Marshal(plan)
	return p, TaskStarted{Text: text, Args: args}, err
}

type selection struct{ Tasks []string }

// children returns the caller's tasks that are named or, if none is, all whose reports it has not seen.
func (b *batch) children(ids []string) (tasks []*task, err error) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		t := b.c.tasks[id]
		if t == nil || t.parent != b.t || t.Role != "" {
			return nil, fmt.Errorf("you have no task %.40q", id)
		}
		tasks = append(tasks, t)
	}
	if len(ids) == 0 {
		tasks = slices.DeleteFunc(slices.Clone(b.t.children), func(t *task) bool { return t.Role != "" || !t.unreported() })
	}
	return tasks, nil
}

func (b *batch) join(_ context.Context, call int, s selection) (step, error) {
	return func() error { return b.collect(call, s, func(*task) {}) }, nil
}

func (b *batch) cancel(_ context.Context, call int, s selection) (step, error) {
	return func() error {
		return b.collect(call, s, func(t *task) { b.c.cancel(t, "cancelled by its parent") })
	}, nil
}

func (b *batch) collect(call int, s selection, first func(*task)) error {
	tasks, err := b.children(s.Tasks)
	if err != nil {
		return err
	}
	if len(tasks) == 0 {
		return b.answer(call, "You have no tasks running, and have seen every report.")
	}
	for _, t := range tasks {
		first(t)
	}
	if err := b.avoidCycle(tasks); err != nil {
		return err
	}
	b.waitFor(call, tasks, false)
	return nil
}

func (b *batch) agents(_ context.Context, call int, args struct{ Query string }) (step, error) {
	found := b.definitions().Search(args.Query)
	text := fmt.Sprintf("%d agents match.\n%s", len(found), describe(found[:min(len(found), 20)], 400))
	return func() error { return b.answer(call, text) }, nil
}
