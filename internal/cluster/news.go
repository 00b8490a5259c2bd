package cluster

import (
	"bytes"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/supervision"
)

const (
	newsName = "news"
	// newsGap lets the news of a busy node gather into few messages.
	newsGap = 20 * time.Millisecond
)

// announce keeps the other nodes told which conversations have new events, and hears the same from them. A message is
// their names, each ended by a NUL. One that is lost only delays a watcher until it looks by itself.
func (n *Node) announce() {
	root := n.cluster.ActorSystem.Root
	_, _ = root.SpawnNamed(actor.PropsFromFunc(func(ctx actor.Context) { // the name is free, as a node serves once
		if news, ok := ctx.Message().(*wrapperspb.BytesValue); ok {
			for name := range bytes.SplitSeq(news.Value, []byte{0}) {
				n.server.Notify(string(name))
			}
		}
	}), newsName)

	var mu sync.Mutex
	changed, wake := map[string]bool{}, make(chan struct{}, 1)
	n.server.Observe(func(e actors.Event) {
		mu.Lock()
		defer mu.Unlock()
		changed[e.Conversation] = true
		if len(wake) == 0 {
			wake <- struct{}{}
		}
	})
	n.running.Go(func() {
		for supervision.Sleep(n.ctx, newsGap) {
			select {
			case <-wake:
			case <-n.ctx.Done():
				return
			}
			var names []byte
			mu.Lock()
			for name := range changed {
				names = append(append(names, name...), 0)
			}
			clear(changed)
			mu.Unlock()
			for _, address := range n.roster.others(n.self.Address) {
				root.Send(actor.NewPID(address, newsName), wrapperspb.Bytes(names))
			}
		}
	})
}
