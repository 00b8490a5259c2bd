// Command floor does the workload on bare goroutines, with every message committed to SQLite before its agent goes
// on. It has no actors, supervision or resume, so it shows about the least that durable work can cost.
package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/bench/internal/peer"
)

type message = openai.ChatCompletionMessage

type team struct {
	url     string
	client  *http.Client
	journal *journal
	worker  role
	agents  atomic.Int64
}

func main() {
	url, prompt := peer.Args()
	t := &team{
		url: url + "/chat/completions", client: peer.Client(),
		journal: openJournal(filepath.Join(peer.Must(os.UserHomeDir()), "floor.db")),
		worker:  newRole(peer.WorkerPrompt, "read_file", peer.ReadHelp, "path"),
	}
	defer t.journal.close()
	fmt.Println(t.run(newRole(peer.LeadPrompt, "delegate", peer.DelegateHelp, "task"), prompt))
}

// run is one agent's life.
func (t *team) run(r role, task string) string {
	c := &conversation{team: t, id: t.agents.Add(1), body: []byte(r.opening)}
	c.add(message{Role: "system", Content: r.system}, message{Role: "user", Content: task})
	for range peer.MaxTurns {
		reply := c.ask()
		if c.add(reply); len(reply.ToolCalls) == 0 {
			return reply.Content
		}
		results := make([]message, len(reply.ToolCalls))
		var calls sync.WaitGroup
		for i, call := range reply.ToolCalls {
			calls.Go(func() { results[i] = message{Role: "tool", ToolCallID: call.ID, Content: t.use(call.Function)} })
		}
		calls.Wait()
		c.add(results...)
	}
	return "too many turns"
}

func (t *team) use(call openai.FunctionCall) string {
	var args struct{ Task, Path string }
	if peer.Check(json.Unmarshal([]byte(call.Arguments), &args)); call.Name == "delegate" {
		return t.run(t.worker, args.Task)
	}
	return string(peer.Must(os.ReadFile(args.Path)))
}
