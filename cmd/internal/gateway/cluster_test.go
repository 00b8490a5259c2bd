//go:build unix

package gateway

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/cluster"
	"github.com/aetheel/aetheel/internal/testenv"
	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/supervision"
)

// node starts a member of the cluster, and returns it once it serves. Proto.Actor's cluster has data races of its own,
// so each runs in a program that is built without the detector.
func (w *world) node(program string) (name, url string) {
	web, address := fmt.Sprint("127.0.0.1:", testenv.FreePort(w)), fmt.Sprint("127.0.0.1:", testenv.FreePort(w))
	settings := fmt.Sprintf("%s[store]\nurl = %q\n[server]\nlisten = %q\n[cluster]\nlisten = %q\n", w.model.TOML(), w.cfg.Store.URL, web, address)
	file := filepath.Join(w.TempDir(), config.FileName)
	w.check(os.WriteFile(file, []byte(settings), 0o600))
	cmd := exec.Command(program, "--config", file, "serve")
	cmd.Dir, cmd.Env, cmd.Stderr = w.cfg.Project, []string{"AETHEEL_HOME=" + w.cfg.Home, "AETHEEL_TOKEN=" + token}, w.Output()
	w.check(cmd.Start())
	w.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	for {
		for _, node := range w.nodes() {
			if node.Address == address && node.State == postgres.Serving {
				return node.Name, "http://" + web
			}
		}
		supervision.Sleep(w.ctx, 20*time.Millisecond) // only the store tells
	}
}

func (w *world) nodes() []postgres.Node {
	return must(w.rt.Store().Driver().(*postgres.Database).Nodes(w.ctx))
}

func TestDrainingNodeStillServesThePage(t *testing.T) {
	database := testenv.NewPostgres(t).NewDatabase()
	w := plan(t)
	w.cfg.Store.URL = database
	w.model.On("job", script.Delegate("endless part"), script.Say("It has ended."))
	w.model.On("endless part", script.Hang)
	w.start()
	program := must(testenv.Build(t.TempDir(), "github.com/aetheel/aetheel/cmd/aetheel"))
	leaving, url := w.node(program)
	staying, _ := w.node(program)
	b := w.browse(url)
	b.sees("#sign-in", "")
	b.press(token, kb.Enter)
	b.sees("#welcome", "")
	b.click("#to-cluster", "")
	b.sees(".card", staying)
	w.check(cluster.Drain(w.ctx, w.rt.Runtime, leaving, time.Minute))
	b.click("#new", "")
	b.sees("#welcome", "")
	health, err := w.client.Do(must(http.NewRequestWithContext(w.ctx, http.MethodGet, url+"/healthz", nil)))
	w.check(err)
	defer health.Body.Close()
	equal(t, health.StatusCode, http.StatusServiceUnavailable)

	b.send("job")
	b.sees(".task", "running")
	owned := map[string]int{}
	for _, node := range w.nodes() {
		owned[node.Name] = node.Conversations
	}
	equal(t, [2]int{owned[leaving], owned[staying]}, [2]int{0, 1})
	b.click("#to-cluster", "")
	b.sees(".card", "drained")
	b.view("cluster")
	b.click(".conversation", "job")
	b.click(`[aria-label="Cancel general"]`, "")
	b.sees(".speech", "It has ended.")
}
