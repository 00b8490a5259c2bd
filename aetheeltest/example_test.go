package aetheeltest_test

import (
	"context"
	"fmt"
	"os"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
)

// In a test, [New] makes the server and the folders, and cleans up.
func Example() {
	model := aetheeltest.NewServer()
	defer model.Close()
	model.On("Plan the trip", aetheeltest.Delegate("Find a train"), aetheeltest.Say("Take the 9:15."))
	model.On("Find a train", aetheeltest.Say("There is one at 9:15."))

	home, _ := os.MkdirTemp("", "aetheel-")
	defer os.RemoveAll(home)
	rt, err := aetheel.Start(context.Background(), model.Config(home, "."))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer rt.Close()

	result, err := rt.Run(context.Background(), aetheel.Prompt{Text: "Plan the trip"})
	fmt.Println(result.Text, err)
	fmt.Println(len(model.Requests("Plan the trip")), "calls by the lead,", len(model.Requests("Find a train")), "by its subagent")
	// Output:
	// Take the 9:15. <nil>
	// 2 calls by the lead, 1 by its subagent
}
