package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"time"
)

// A runner gives tasks to one program.
type runner struct {
	name, executable string
	endpoint         endpoint
	limits           limits
	workspace        workspace
}

// A result is how one program did on one task.
type result struct {
	Program string `json:"program"`
	Task    string `json:"task"`
	Kind    string `json:"kind"`
	verdict
	counts
	Subagents int     `json:"subagents"`
	Seconds   float64 `json:"seconds"`
	Ended     string  `json:"ended"`

	turns          []turn
	answer, stderr string
}

// run has the program do a task, and judges it. An error is the harness's own, and never a failed task.
func (r runner) run(ctx context.Context, t task) (result, error) {
	r.limits.turns *= t.agents
	r.limits.timeout *= time.Duration(t.agents)
	res, err := r.attempt(ctx, t)
	if err != nil {
		return res, err
	}
	res.verdict, err = t.judge(ctx, r.workspace, res.answer)
	return res, errors.Join(err, ctx.Err())
}

// warmUp puts the program's system prompt into the server's cache, so that the first task's time does not pay for it.
func (r runner) warmUp(ctx context.Context) error {
	r.limits.turns = 1
	r.limits.timeout = 30 * time.Minute
	_, err := r.attempt(ctx, task{prompt: "Say hello.", project: files{"README.md": "Hello.\n"}})
	return err
}

func (r runner) attempt(ctx context.Context, t task) (result, error) {
	res := result{Program: r.name, Task: t.name, Kind: t.kind}
	if err := r.workspace.reset(ctx, t.project); err != nil {
		return res, err
	}
	recorder := &recorder{endpoint: r.endpoint, maxTurns: r.limits.turns, deadline: time.Now().Add(r.limits.timeout)}
	proxy := httptest.NewServer(recorder)
	defer proxy.Close()
	program := programs[r.name]
	launch := program.launch(r.executable, job{limits: r.limits, workspace: r.workspace, prompt: t.prompt, baseURL: proxy.URL + "/v1"})
	if err := launch.home.write(r.workspace.home()); err != nil {
		return res, err
	}

	// The recorder ends a task at its next turn. This is for a turn or a command that never ends.
	limited, cancel := context.WithTimeout(ctx, 2*r.limits.timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := r.workspace.command(limited, launch.args)
	// The recorder refuses to be a web proxy, which keeps downloads from every client that honours these variables.
	cmd.Env = slices.Concat(cmd.Env, launch.env, []string{"http_proxy=" + proxy.URL, "https_proxy=" + proxy.URL, "no_proxy=127.0.0.1"})
	cmd.Stdin = strings.NewReader(launch.stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	began := time.Now()
	exit := cmd.Run()
	res.Seconds = time.Since(began).Seconds()
	res.Ended = ending(exit, limited.Err() != nil)
	proxy.Close() // waits for the last exchange to be recorded

	if ctx.Err() != nil {
		return res, ctx.Err()
	}
	if len(recorder.exchanges) == 0 {
		return res, fmt.Errorf("%s never called the model (%s): %s", r.name, res.Ended, &stderr)
	}
	record, err := program.read(r.workspace, stdout.Bytes())
	if err != nil {
		return res, fmt.Errorf("read what %s recorded: %w", r.name, err)
	}
	for _, e := range recorder.exchanges {
		if res.Ended == answered && e.limit != "" {
			res.Ended = e.limit
		}
	}
	// Programs differ in what they print of an unfinished job, so none of it counts as an answer.
	if res.Ended == answered {
		res.answer = record.answer
	}
	res.turns = settle(recorder.exchanges, record.outcomes)
	res.counts = count(res.turns)
	res.Subagents = record.subagents
	res.stderr = stderr.String()
	return res, nil
}

// How a task can end, besides with the program's own failure.
const (
	answered  = "answered"
	turnLimit = "turn limit"
	timeLimit = "time limit"
	killed    = "killed"
)

func ending(exit error, timedOut bool) string {
	switch {
	case exit == nil:
		return answered
	case timedOut:
		return killed
	}
	return exit.Error()
}
