// Fanout runs a lead and two subagents from Go. Its model is scripted, so it needs no key.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	home, err := os.MkdirTemp("", "aetheel-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)

	model := aetheeltest.NewServer()
	defer model.Close()
	model.On("Plan the trip", aetheeltest.Delegate("Find a train", "Find a hotel"), aetheeltest.Echo)
	model.On("Find a train", aetheeltest.Say("The 9:15."))
	model.On("Find a hotel", aetheeltest.Say("The one by the station."))

	// For a real model, use config.Load, or config.Default with Home and Model.Default set.
	rt, err := aetheel.Start(ctx, model.Config(home, "."))
	if err != nil {
		return err
	}
	defer rt.Close()

	result, err := rt.Run(ctx, aetheel.Prompt{Text: "Plan the trip"})
	fmt.Println(result.Text)
	return err
}
