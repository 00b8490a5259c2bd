// Foreman is an actor with state, written in Go. It gives each line of its task to a subagent, answers questions about
// its progress, and reports when all have.
package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/examples/internal/example"
)

type progress struct{ Answers []string }

func foreman(self *aetheel.Self[progress], m aetheel.Message) error {
	switch m.Genre {
	case agent.Prompt:
		for question := range strings.Lines(m.Text) {
			self.Spawn("analysis", question)
		}
	case agent.Question:
		self.Reply(fmt.Sprintf("%d done, %d to go", len(self.State.Answers), self.Pending()))
	case agent.Report:
		if m.Failed {
			return fmt.Errorf("a question went unanswered: %s", m.Text)
		}
		if self.State.Answers = append(self.State.Answers, m.Text); self.Pending() == 0 {
			slices.Sort(self.State.Answers)
			self.Finish(strings.Join(self.State.Answers, "\n"))
		}
	}
	return nil
}

func run(ctx context.Context, rt *aetheel.Runtime) error {
	task, err := rt.Spawn(ctx, aetheel.Job{Agent: "foreman", Text: "Which language is this project in?\nHow is it tested?"})
	if err != nil {
		return err
	}
	report, err := task.Join(ctx)
	fmt.Println(report.Text)
	return err
}

func script(model *aetheeltest.Server) {
	model.On("Which language", aetheeltest.Say("Go."))
	model.On("How is it tested", aetheeltest.Say("With make test."))
}

func main() { example.Main(".", script, run, aetheel.WithEngine("foreman", aetheel.Actor(foreman))) }
