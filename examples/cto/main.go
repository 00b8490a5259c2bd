// Cto tries a team that is only Markdown, in team/.aetheel/agents. The team needs no Go:
//
//	aetheel -C team delegate cto "Decide on proposal.md"
//
// This program does the same, so that it can be run with -scripted.
package main

import (
	"context"
	"fmt"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/examples/internal/example"
)

func run(ctx context.Context, rt *aetheel.Runtime) error {
	result, err := rt.Run(ctx, aetheel.Prompt{Agent: "cto", Text: "Decide on proposal.md"})
	fmt.Println(result.Text + result.Error)
	return err
}

func script(model *aetheeltest.Server) {
	ask := func(agent string) aetheeltest.Call {
		return aetheeltest.Call{Name: "Delegate", Args: aetheeltest.Args{"agent": agent, "task": "Assess proposal.md"}}
	}
	model.As("You are the CTO", aetheeltest.Reply{Calls: []aetheeltest.Call{ask("architect"), ask("security")}}, aetheeltest.Echo)
	model.As("You are the architect", aetheeltest.Say("One slow plug-in stalls every customer."))
	model.As("You are the security lead", aetheeltest.Say("A plug-in could read other customers' data."))
}

func main() { example.Main("team", script, run) }
