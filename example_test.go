package aetheel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

// scripted starts a runtime on a scripted model, in a scratch home.
func scripted(options ...aetheel.Option) (rt *aetheel.Runtime, model *aetheeltest.Server, stop func()) {
	home, _ := os.MkdirTemp("", "aetheel-")
	model = aetheeltest.NewServer()
	rt, err := aetheel.Start(context.Background(), model.Config(home, "."), options...)
	if err != nil {
		log.Fatal(err)
	}
	return rt, model, func() { rt.Close(); model.Close(); os.RemoveAll(home) }
}

func Example() {
	rt, model, stop := scripted()
	defer stop()
	model.On("Plan the trip", aetheeltest.Delegate("Find a train"), aetheeltest.Say("Take the 9:15."))
	model.On("Find a train", aetheeltest.Say("There is one at 9:15."))

	result, err := rt.Run(context.Background(), aetheel.Prompt{Text: "Plan the trip"})
	fmt.Println(result.Status, result.Text, err)
	// Output: done Take the 9:15. <nil>
}

func ExampleAsk() {
	rt, model, stop := scripted()
	defer stop()
	model.On("Find a train", aetheeltest.Say(`{"departs": "9:15", "platform": 4}`))

	type train struct {
		Departs  string `json:"departs"`
		Platform int    `json:"platform"`
	}
	found, err := aetheel.Ask[train](context.Background(), rt, aetheel.Job{Agent: "research", Text: "Find a train"})
	fmt.Println(found, err)
	// Output: {9:15 4} <nil>
}

func ExampleFunc() {
	square := func(_ context.Context, _ aetheel.Env, task string) (string, error) {
		n, err := strconv.Atoi(task)
		return strconv.Itoa(n * n), err
	}
	rt, _, stop := scripted(aetheel.WithEngine("square", aetheel.Func(square)))
	defer stop()

	ctx := context.Background()
	tasks, _ := rt.SpawnAll(ctx, "squares", aetheel.Job{Agent: "square", Text: "12"}, aetheel.Job{Agent: "square", Text: "twelve"})
	reports, err := aetheel.JoinAll(ctx, tasks)
	fmt.Println(reports[0].Text, reports[1].Status, errors.Is(err, aetheel.ErrFailed))
	// Output: 144 failed true
}

func ExampleActor() {
	basket := func(self *aetheel.Self[[]string], m aetheel.Message) error {
		if m.Text == "check out" {
			self.Finish(strings.Join(self.State, ", "))
		} else if m.Genre == agent.Letter {
			self.State = append(self.State, m.Text)
		}
		return nil
	}
	rt, _, stop := scripted(aetheel.WithEngine("basket", aetheel.Actor(basket)))
	defer stop()

	ctx := context.Background()
	task, _ := rt.Spawn(ctx, aetheel.Job{Agent: "basket", Text: "Keep the list"})
	for _, text := range []string{"tea", "milk", "check out"} {
		_ = task.Tell(ctx, text)
	}
	report, err := task.Join(ctx)
	fmt.Println(report.Text, err)
	// Output: tea, milk <nil>
}

func ExampleNewTool() {
	type sum struct {
		Terms []int `json:"terms" jsonschema:"the numbers to add"`
	}
	add := aetheel.NewTool("Add", "Add whole numbers.", func(_ context.Context, _ aetheel.Env, s sum) (total int, _ error) {
		for _, n := range s.Terms {
			total += n
		}
		return total, nil
	})
	rt, model, stop := scripted(aetheel.WithTool(aetheel.Repeatable(add)))
	defer stop()
	model.On("", aetheeltest.Use("Add", aetheeltest.Args{"terms": []int{40, 2}}), aetheeltest.Echo)

	result, _ := rt.Run(context.Background(), aetheel.Prompt{Text: "What is 40 + 2?"})
	fmt.Println(result.Text)
	// Output: SAW 42
}

func ExampleTeam() {
	rt, model, stop := scripted()
	defer stop()
	model.On("", aetheeltest.Say("Looks right."))

	ctx := context.Background()
	task, _ := rt.Spawn(ctx, aetheel.Job{Team: aetheel.Team(team.Parallel, "analysis", "code_review"), Text: "Check the parser"})
	report, _ := task.Join(ctx)
	fmt.Println(report.Text)
	// Output:
	// [Task t1-2 (analysis): done]
	// Looks right.
	//
	// [Task t1-3 (code_review): done]
	// Looks right.
}

// shouter is a provider whose models repeat the last message in capitals.
type shouter struct{}

func (s shouter) Open(config.Model, string, []agent.ToolSpec) actors.Chat { return s }

func (shouter) Ask(_ context.Context, history []agent.Message, _ func(string)) (agent.Reply, error) {
	return agent.Reply{Message: agent.Message{Text: strings.ToUpper(history[len(history)-1].Text)}}, nil
}

func ExampleWithProvider() {
	rt, _, stop := scripted(aetheel.WithProvider("shout", shouter{}))
	defer stop()

	result, _ := rt.Run(context.Background(), aetheel.Prompt{Text: "hello", Choices: actors.Choices{Model: "shout/any"}})
	fmt.Println(result.Text)
	// Output: HELLO
}
