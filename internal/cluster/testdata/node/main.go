// Node is the aetheel program for the cluster's tests. With SHOUT set it has one more kind of agent, as after an upgrade.
package main

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/cli"
)

// shout waits for the file that its task names, and answers with what is in it.
func shout(ctx context.Context, _ actors.Env, file string) (string, error) {
	if err := os.WriteFile(file+".wanted", nil, 0o600); err != nil {
		return "", err
	}
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if text, _ := os.ReadFile(file); len(text) > 0 {
			return strings.ToUpper(string(text)), nil
		}
	}
	return "", ctx.Err()
}

func main() {
	if os.Getenv("SHOUT") == "" {
		cli.Main()
	}
	cli.Main(aetheel.WithEngine("shout", actors.Func(shout)))
}
