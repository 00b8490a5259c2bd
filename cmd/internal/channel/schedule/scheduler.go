package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

const (
	service = "scheduler"
	// poll is how often the shelf is read. Unlike a timer, that sees other processes' changes, and a machine's sleep.
	poll = time.Second
	// retry is the wait after the store has failed.
	retry = 10 * time.Second
	// maxFailures in a row pause a job.
	maxFailures = 3
)

// Serve has the jobs run by one of the servers on the store.
func Serve(server *actors.Server, rt *aetheel.Runtime) {
	server.Supervise(service, (&scheduler{rt: rt, now: time.Now}).run)
}

type scheduler struct {
	rt  *aetheel.Runtime
	now func() time.Time

	busy sync.Map // the ids of the jobs that have a goroutine
	runs sync.WaitGroup
}

func (s *scheduler) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer s.runs.Wait()
	defer stop()
	for {
		if err := s.startDue(ctx); err != nil {
			return err
		}
		if !supervision.Sleep(ctx, poll) {
			return nil
		}
	}
}

func (s *scheduler) due(j Job) bool { return j.Paused == "" && !j.Next.After(s.now()) }

func (s *scheduler) startDue(ctx context.Context) error {
	jobs, err := shelf(s.rt).All(ctx)
	if err != nil {
		return err
	}
	for id, j := range jobs {
		if !s.due(j) {
			continue
		}
		if _, busy := s.busy.LoadOrStore(id, true); !busy {
			s.runs.Go(func() {
				defer s.busy.Delete(id)
				if err := s.fire(ctx, id); err != nil && ctx.Err() == nil {
					s.rt.Logger().Warn("a scheduled run is held up", "schedule", id, "error", err)
					supervision.Sleep(ctx, retry)
				}
			})
		}
	}
	return nil
}

// fire sees one run through. Each step is safe to repeat and only the last moves the job on, so whoever runs the
// scheduler after a crash simply starts from the top.
func (s *scheduler) fire(ctx context.Context, id string) error {
	j, found, err := shelf(s.rt).Get(ctx, id) // its last run may have ended since the shelf was read
	if err != nil || !found || !s.due(j) {
		return err
	}
	if j.Began.IsZero() {
		j.Began = s.now().UTC()
		if kept, err := s.save(ctx, j); !kept {
			return err
		}
	}

	var result actors.Result
	prompt := j.run()
	view, err := j.view(ctx, s.rt)
	if err == nil {
		result, err = view.Run(ctx, prompt)
	}
	if misused(err) {
		result = actors.Result{Status: agent.Failed, Error: err.Error()}
	} else if err != nil {
		return err
	}
	if result.Status != agent.Done {
		if err := drop(ctx, s.rt, j); err != nil {
			return err
		}
		s.rt.Logger().Warn("a scheduled run did not finish", "schedule", id, "status", result.Status, "error", result.Error)
		if j.Group != "" && j.Group != config.MainGroup { // an error may quote a provider, a path or what the owner has spent
			result.Error = "the reason is in the server's log"
		}
	}

	if j = j.ended(result); j.Paused != "" {
		s.rt.Logger().Warn("schedule paused", "schedule", id, "why", j.Paused)
		if view != nil { // otherwise it has no chat left to tell
			prompt.Text = fmt.Sprintf("Schedule %s is paused: %s\nTo start it again: cron resume %[1]s", id, j.Paused)
			if err := view.Announce(ctx, prompt); err != nil && !misused(err) {
				return err
			}
		}
	} else if j.Expression == "" {
		_, err := shelf(s.rt).Delete(id)
		return err
	}
	_, err = s.save(ctx, j)
	return err
}

// save reports false if the job has been removed.
func (s *scheduler) save(ctx context.Context, j Job) (bool, error) {
	return actors.Ours(ctx, shelf(s.rt)).Replace(j.ID, j)
}

// ended moves a job past its run. The run stands for every time up to when it began. Those since then make one more.
func (j Job) ended(result actors.Result) Job {
	j.Last = Run{j.run().Conversation, string(result.Status), fmt.Sprintf("%.500s", result.Error)}
	switch why := cmp.Or(j.Last.Error, j.Last.Status); {
	case result.Status == agent.Done:
		j.Failures = 0
	case result.Status == agent.Cancelled:
	case j.Expression == "":
		j.Failures, j.Paused = 1, fmt.Sprintf("its only run failed (%s)", why)
	default:
		if j.Failures++; j.Failures >= maxFailures {
			j.Paused = fmt.Sprintf("%d runs in a row failed (%s)", j.Failures, why)
		}
	}
	if j.Expression != "" {
		var err error
		if j.Next, err = j.after(j.Began); err != nil {
			j.Paused = err.Error()
		}
	}
	j.Began = time.Time{}
	return j
}

// drop cancels what is left of the run that is due, which nobody would resume. Its changes are kept in forks.
func drop(ctx context.Context, rt *aetheel.Runtime, j Job) error {
	if _, err := rt.Cancel(ctx, j.run().Conversation); !misused(err) { // otherwise it never began
		return err
	}
	return nil
}

// misused tells an error that would only come again from one that is worth another try.
func misused(err error) bool {
	_, ok := errors.AsType[*actors.UsageError](err)
	return ok
}
