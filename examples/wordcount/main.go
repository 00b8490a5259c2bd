// Wordcount is the aetheel program with one more kind of agent, written in Go. A definition that says
// "engine: wordcount" is supervised, journalled and delegated to like any other.
package main

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/cmd/cli"
)

// count takes a file's name as its task.
func count(_ context.Context, env aetheel.Env, task string) (string, error) {
	text, err := fs.ReadFile(env.Files, task)
	return fmt.Sprint(len(strings.Fields(string(text))), " words"), err
}

func main() { cli.Main(aetheel.WithEngine("wordcount", aetheel.Func(count))) }
