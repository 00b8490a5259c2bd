package cli_test

import (
	"context"
	"strings"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/cmd/cli"
)

// This is the whole aetheel program, in which a definition may also say "engine: shout".
func ExampleMain() {
	shout := func(_ context.Context, _ aetheel.Env, task string) (string, error) {
		return strings.ToUpper(task), nil
	}
	cli.Main(aetheel.WithEngine("shout", aetheel.Func(shout)))
}
