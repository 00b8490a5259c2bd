// Weekday gives the agents a tool made from a Go function. Its schema comes from the struct of its arguments.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/examples/internal/example"
)

type date struct {
	Date string `json:"date" jsonschema:"as YYYY-MM-DD"`
}

func weekday(_ context.Context, _ aetheel.Env, d date) (string, error) {
	day, err := time.Parse(time.DateOnly, d.Date)
	if err != nil {
		return "", err
	}
	return day.Weekday().String(), nil
}

func run(ctx context.Context, rt *aetheel.Runtime) error {
	result, err := rt.Run(ctx, aetheel.Prompt{Text: "Which weekday was 20 July 1969?"})
	fmt.Println(result.Text + result.Error)
	return err
}

func script(model *aetheeltest.Server) {
	model.On("Which weekday", aetheeltest.Use("Weekday", aetheeltest.Args{"date": "1969-07-20"}), aetheeltest.Echo)
}

func main() {
	tool := aetheel.NewTool("Weekday", "The day of the week on a date.", weekday)
	example.Main(".", script, run, aetheel.WithTool(aetheel.Repeatable(tool)))
}
