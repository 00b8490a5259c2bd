package actors

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// A Job is a task that a program gives to an agent or a team, with no lead in between.
type Job struct {
	// Agent names a definition, or a kind registered in Go. Left empty, it is the general one.
	Agent string `json:",omitempty"`
	// Team, unless nil, does the job in Agent's place.
	Team *team.Plan `json:",omitempty"`
	Text string
	// Fork applies to an agent, or a team's member, that has no strategy of its own. ReadOnly applies to any.
	Fork config.Strategy `json:",omitempty"`
	// Schema, unless nil, is a JSON Schema that the result must match. A model is told what is wrong with a result
	// that does not, twice at most. Then the task fails.
	Schema json.RawMessage `json:",omitempty"`
}

type spawning struct {
	ID   string
	Jobs []Job
}

// Spawn starts one job in a conversation of its own, and returns once that is on disk.
func (r *Runtime) Spawn(ctx context.Context, job Job) (*Task, error) {
	tasks, err := r.SpawnAll(ctx, "", job)
	if err != nil {
		return nil, err
	}
	return tasks[0], nil
}

// SpawnAll starts jobs as one request, whose budget and slots they share: all of them, or none. The conversation is
// created if it is new, and named at random if empty.
//
// The same jobs in the same conversation are started once. Given again, as by a program that was killed and is run
// anew, they return the same tasks: those that had ended keep their reports, and the others go on.
func (r *Runtime) SpawnAll(ctx context.Context, conversation string, jobs ...Job) ([]*Task, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	hash := sha256.New()
	for i, job := range jobs {
		if strings.TrimSpace(job.Text) == "" || len(job.Text) > MaxPrompt {
			return nil, Misuse("job %d: its text must have 1 byte to 8 MiB", i+1)
		}
		if job.Team != nil && job.Schema != nil {
			return nil, Misuse("job %d: a team returns its members' reports, which cannot match a schema", i+1)
		}
		if err := new(config.Strategy).UnmarshalText([]byte(job.Fork)); err != nil {
			return nil, Misuse("job %d: Fork: %w", i+1, err)
		}
		fmt.Fprintf(hash, "%q%v%q%q%q", job.Agent, job.Team, job.Text, job.Fork, job.Schema)
	}
	record, err := r.create(ctx, persistence.Conversation{Name: cmp.Or(conversation, token()), Origin: "api", Title: jobs[0].Text})
	if err != nil {
		return nil, err
	}
	out, err := r.dispatch(ctx, record, order{Spawn: &spawning{fmt.Sprintf("jobs-%x", hash.Sum(nil)[:16]), jobs}})
	if err != nil {
		return nil, err
	}
	shared := &reports{rt: r, record: record, ticket: out.Ticket, cursor: out.Ticket.Request, turn: make(chan struct{}, 1), byTask: map[string]*Task{}}
	tasks := make([]*Task, len(out.Tasks))
	for i, id := range out.Tasks {
		tasks[i] = &Task{ID: id, Conversation: record.Name, reports: shared, ended: make(chan struct{})}
		shared.byTask[id] = tasks[i]
	}
	return tasks, nil
}

func (r *Runtime) spawnJobs(ctx context.Context, record persistence.Conversation, s spawning) (out receipt, err error) {
	library := r.cfg.Library()
	out.Ticket, err = r.proceed(ctx, record, library, intent{leadless: true}, func(c *conversation, lead *profile) (func() *request, error) {
		assignees, starts, err := c.planJobs(library, lead, s.Jobs)
		return func() *request {
			request := c.byID[s.ID]
			if request == nil {
				request = c.userRequest(Requested{ID: s.ID, Jobs: len(starts)})
				for i, started := range starts {
					started.Role = Spawned
					_, _ = c.spawn(c.lead, request, assignees[i], started, nil) // no limit binds a program's own jobs
				}
			} else if request.result != nil && request.result.Resumable {
				c.resume(request, nil)
			}
			out.Tasks = request.jobs
			return request
		}, err
	})
	return out, err
}

func (c *conversation) planJobs(library *config.Library, lead *profile, jobs []Job) (assignees []*profile, starts []TaskStarted, err error) {
	assignees, starts = make([]*profile, len(jobs)), make([]TaskStarted, len(jobs))
	known := map[wish]*profile{}
	for i, job := range jobs {
		_ = job.Fork.UnmarshalText([]byte(job.Fork)) // checked, but in any spelling
		starts[i].Text = strings.ToValidUTF8(job.Text, "\uFFFD")
		want := wish{agent: job.Agent, fork: job.Fork, verbatim: true, byCode: true, schema: string(job.Schema), route: routeFor(c.cfg.Model.Routing, job.Text)}
		if job.Team != nil {
			assignees[i], starts[i], err = c.teamProfile(library, lead, 1, *job.Team, starts[i].Text, want)
		} else if assignees[i] = known[want]; assignees[i] == nil {
			assignees[i], err = c.childProfile(library, lead, 1, want)
			known[want] = assignees[i]
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return assignees, starts, nil
}

// How a task can end without a result. [Task.Join] wraps these.
var (
	ErrFailed    = errors.New("the task failed")
	ErrTimedOut  = errors.New("the task timed out")
	ErrCancelled = errors.New("the task was cancelled")
	// ErrLimited means that a budget has stopped the task. Raise it, and resume the task's conversation.
	ErrLimited = errors.New("a limit has stopped the task")
)

// A Task is a job that has been started. It is safe for concurrent use.
type Task struct {
	ID, Conversation string

	reports *reports
	ended   chan struct{} // closed once report is whole
	report  Report
}

// A Report is how a task ended.
type Report struct {
	TaskEnded
	// Text is its result or, if it is not done, what it had so far.
	Text string
}

// Join waits for the task's end. Ending ctx ends the wait and not the task.
func (t *Task) Join(ctx context.Context) (Report, error) {
	if err := t.reports.await(ctx, t); err != nil {
		return Report{}, fmt.Errorf("task %s: %w", t.ID, err)
	}
	report := t.report
	if cause := map[agent.Status]error{agent.Failed: ErrFailed, agent.TimedOut: ErrTimedOut, agent.Cancelled: ErrCancelled}[report.Status]; cause != nil {
		return report, fmt.Errorf("%s (%s): %w: %s", t.ID, report.Agent, cause, report.Error)
	}
	return report, nil
}

// Cancel ends the task and all below it, unless it has ended.
func (t *Task) Cancel(ctx context.Context) error {
	_, err := t.reports.rt.dispatch(ctx, t.reports.record, order{Cancel: &t.ID})
	return err
}

// Tell sends the task a message from the user, and returns once that is on disk.
func (t *Task) Tell(ctx context.Context, text string) error {
	if text == "" || len(text) > MaxPrompt {
		return Misuse("a message must have 1 byte to 8 MiB")
	}
	_, err := t.reports.rt.dispatch(ctx, t.reports.record, order{Tell: &telling{t.ID, strings.ToValidUTF8(text, "\uFFFD"), token()}})
	return err
}

type telling struct{ Task, Text, ID string }

func (m *telling) give(c *conversation) error {
	var ended error
	err := c.commit(func() {
		switch t := c.tasks[m.Task]; {
		case t != nil && t.told[m.ID]:
		case t == nil || !t.working():
			ended = Misuse("task %s has ended", m.Task)
		default:
			c.add(t, agent.Heard{Genre: agent.Letter, Text: m.Text, From: UserName, Agent: UserName, ID: m.ID})
		}
	})
	return cmp.Or(err, ended)
}
