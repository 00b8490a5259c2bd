// Review has each Go file in the current folder reviewed by a subagent of its own, and gets the findings as Go values.
package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/examples/internal/example"
)

type review struct {
	Findings []struct {
		Line    int    `json:"line"`
		Problem string `json:"problem" jsonschema:"what is wrong, in one sentence"`
	} `json:"findings"`
}

func run(ctx context.Context, rt *aetheel.Runtime) error {
	files, _ := filepath.Glob("*.go")
	var jobs []aetheel.Job
	for _, file := range files {
		jobs = append(jobs, aetheel.Expect[review](aetheel.Job{Agent: "code_review", Text: "Review " + file}))
	}
	tasks, err := rt.SpawnAll(ctx, "", jobs...)
	if err != nil {
		return err
	}
	reports, err := aetheel.JoinAll(ctx, tasks)
	for i, report := range reports {
		r, _ := aetheel.Decode[review](report) // a task that failed has no findings, and is in err
		for _, f := range r.Findings {
			fmt.Printf("%s:%d: %s\n", files[i], f.Line, f.Problem)
		}
	}
	return err
}

func script(model *aetheeltest.Server) {
	model.On("Review", aetheeltest.Say(`{"findings": [{"line": 1, "problem": "A scripted finding."}]}`))
}

func main() { example.Main(".", script, run) }
