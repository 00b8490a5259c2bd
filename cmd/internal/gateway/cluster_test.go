//go:build unix

package gateway

import (
	"fmt"
	"testing"
	"time"

	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/cluster"
	"github.com/aetheel/aetheel/internal/testenv"
)

// join starts another node with the world's settings.
func (w *world) join() *world {
	node := new(*w)
	node.cfg = new(*w.cfg)
	node.cfg.Cluster.Listen = fmt.Sprint("127.0.0.1:", testenv.FreePort(w))
	w.check(node.open())
	member := must(cluster.Join(w.ctx, node.rt.Runtime, node.rt.Logger()))
	w.Cleanup(func() { node.g.Close(); member.Leave() })
	node.g.Start(member.Serve(w.ctx, node.g.Drain))
	return node
}

func TestDrainingNodeStillServesThePage(t *testing.T) {
	database := testenv.NewPostgres(t).NewDatabase()
	w := plan(t)
	w.cfg.Store.URL = database
	w.model.On("job", script.Delegate("endless part"), script.Say("It has ended."))
	w.model.On("endless part", script.Hang)
	leaving, staying := w.join(), w.join()
	b := leaving.visit()
	b.click("#to-cluster", "")
	b.sees(".card", staying.rt.Node())
	w.check(cluster.Drain(w.ctx, staying.rt.Runtime, leaving.rt.Node(), time.Minute))
	b.click("#new", "")
	b.sees("#welcome", "")
	leaving.expect(503, "GET /healthz", "")

	b.send("job")
	b.sees(".task", "running")
	equal(t, [2]int{leaving.g.server.Load(), staying.g.server.Load()}, [2]int{0, 1})
	b.click("#to-cluster", "")
	b.sees(".card", "drained")
	b.view("cluster")
	b.click(".conversation", "job")
	b.click(`[aria-label="Cancel general"]`, "")
	b.sees(".speech", "It has ended.")
}
