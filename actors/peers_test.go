package actors_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/team"
)

// A queue is peers that are offered each order in the same sequence.
type queue struct {
	servers []*actors.Server
	kinds   [][]string
}

func (q *queue) Kinds() [][]string { return append([][]string{}, q.kinds...) }

func (q *queue) Deliver(ctx context.Context, conversation int64, order []byte) (receipt []byte, err error) {
	for _, server := range q.servers {
		if receipt, err = server.Obey(ctx, conversation, order); err == nil {
			break
		}
	}
	return receipt, err
}

func TestJobGoesToTheFirstNodeThatHasItsKinds(t *testing.T) {
	w, peers := newWorld(t), &queue{}
	var entry *world
	for i, kinds := range [][]string{{}, {"a"}, {"b"}, {"a", "c"}} {
		w.parts.Engines = map[string]actors.Engine{}
		for _, kind := range kinds {
			w.parts.Engines[kind] = actors.Func(func(context.Context, actors.Env, string) (string, error) {
				return "by " + strings.Join(kinds, "+") + ".", nil
			})
		}
		node := w.twin()
		peers.servers, peers.kinds = append(peers.servers, node.Serve(peers)), append(peers.kinds, node.Kinds())
		if i == 0 {
			entry = node
		}
	}
	for want, job := range map[string]actors.Job{
		"by a.":   {Agent: "A"},
		"by b.":   {Agent: "b"},
		"by a+c.": {Team: &team.Plan{Pattern: team.Parallel, Agents: []string{"a", "c"}}},
	} {
		job.Text = "go"
		task, err := entry.Spawn(w.ctx, job)
		w.must(err)
		report, err := task.Join(w.ctx)
		w.must(err)
		w.has(report.Text, want)
	}
	if _, err := entry.Spawn(w.ctx, actors.Job{Agent: "d", Text: "go"}); err == nil || actors.Movable(err) {
		t.Errorf("a kind that no node has gave %v", err)
	}
}

func TestSomeNodeAnswersWhenAnOrderAndAnOpenTaskNeedDifferentKinds(t *testing.T) {
	w, peers, running := newWorld(t), &queue{}, make(chan struct{})
	w.kind("b", func(ctx context.Context, _ actors.Env, _ string) (string, error) {
		close(running)
		<-ctx.Done()
		return "", ctx.Err()
	})
	w.boot().spawn(actors.Job{Agent: "b", Text: "go"})
	<-running
	w.stop()
	var node *world
	for _, kind := range []string{"a", "b"} {
		w.parts.Engines = nil
		w.kind(kind, func(context.Context, actors.Env, string) (string, error) { return "ok", nil })
		node = w.twin()
		peers.servers, peers.kinds = append(peers.servers, node.Serve(peers)), append(peers.kinds, node.Kinds())
	}
	if _, err := node.SpawnAll(w.ctx, "talk", actors.Job{Agent: "a", Text: "go"}); errors.Is(err, actors.ErrUnfit) {
		t.Error("every node has passed the order on:", err)
	}
}
