// Research has the lead start work in the background, and shows the events as they happen.
package main

import (
	"context"
	"fmt"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/examples/internal/example"
)

const prompt = "Have the research agent find out, in the background, how SQLite's WAL mode works. Tell me once it has started."

func run(ctx context.Context, rt *aetheel.Runtime) error {
	ticket, err := rt.Send(ctx, aetheel.Prompt{Text: prompt})
	if err != nil {
		return err
	}
	for event, err := range rt.Events(ctx, ticket.Conversation, ticket.After) {
		if err != nil {
			return err
		}
		switch e := event.Data.(type) {
		case actors.TaskStarted:
			fmt.Println(e.Agent, "started")
		case agent.Say:
			fmt.Println("lead:", e.Text)
		case aetheel.Result:
			fmt.Println(e.Status, e.Error)
			return nil
		}
	}
	return nil
}

func script(model *aetheeltest.Server) {
	told := make(chan struct{})
	model.On(prompt,
		aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "research", "task": "Explain WAL mode.", "background": true}),
		aetheeltest.Func(func(aetheeltest.Request) aetheeltest.Reply { close(told); return aetheeltest.Say("It has started.") }),
		aetheeltest.Say("Writers append to a log, so readers never wait."))
	model.On("Explain WAL mode.", aetheeltest.Reply{Text: "Changes go to a log first.", After: told})
}

func main() { example.Main(".", script, run) }
