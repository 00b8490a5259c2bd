package aetheel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/team"
)

type (
	// A Prompt is one message from the user to the lead.
	Prompt = actors.Prompt
	// A Result is how a request ended.
	Result = actors.Result
	// An Event is something that happened in a conversation. Switch on the type of its Data.
	Event = actors.Event
	// A Job is a task for an agent or a team, with no lead in between.
	Job = actors.Job
	// A Task is a job that has been started.
	Task = actors.Task
	// A Report is how a task ended.
	Report = actors.Report
)

// The errors to test for with [errors.Is].
var (
	ErrFailed    = actors.ErrFailed
	ErrTimedOut  = actors.ErrTimedOut
	ErrCancelled = actors.ErrCancelled
	ErrLimited   = actors.ErrLimited
	ErrClosed    = actors.ErrClosed
)

// Team says who does a [Job] together, and how.
func Team(pattern team.Pattern, agents ...string) *team.Plan {
	return &team.Plan{Pattern: pattern, Agents: agents}
}

// JoinAll waits for every task, and returns their reports in the same order. The error joins those of the tasks that
// ended with no result; the others' reports are good all the same.
func JoinAll(ctx context.Context, tasks []*Task) ([]Report, error) {
	reports := make([]Report, len(tasks))
	var errs []error
	for i, task := range tasks {
		var err error
		if reports[i], err = task.Join(ctx); err != nil {
			if errs = append(errs, err); ctx.Err() != nil || errors.Is(err, ErrClosed) {
				break
			}
		}
	}
	return reports, errors.Join(errs...)
}

// Expect has a job's result match the schema of T, which is derived as for [NewTool].
func Expect[T any](job Job) Job {
	job.Schema = encode(mustSchema[T]())
	return job
}

// Decode returns the result of a job that was told to [Expect] a T. Its error wraps [ErrFailed].
func Decode[T any](report Report) (value T, err error) {
	if err := json.Unmarshal([]byte(report.Text), &value); err != nil {
		return value, fmt.Errorf("%w: the result of %s is no %T: %w", ErrFailed, report.Task, value, err)
	}
	return value, nil
}

// Ask runs one job and returns its result as a T. If ctx ends first, the job is cancelled.
func Ask[T any](ctx context.Context, rt *Runtime, job Job) (value T, err error) {
	schema, err := schemaOf[T]()
	if err != nil {
		return value, &actors.UsageError{Err: err}
	}
	job.Schema = encode(schema)
	task, err := rt.Spawn(ctx, job)
	if err != nil {
		return value, err
	}
	report, err := task.Join(ctx)
	if err == nil {
		return Decode[T](report)
	}
	if ctx.Err() != nil {
		err = errors.Join(err, task.Cancel(context.WithoutCancel(ctx)))
	}
	return value, err
}
