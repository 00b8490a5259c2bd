//go:build unix

package cli_test

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence"
)

const anyPort = "[server]\nlisten = \"127.0.0.1:0\"\n"

// A served is a running "aetheel serve", with the token that it made.
type served struct {
	*desk
	cmd          *exec.Cmd
	url, started string
}

func (d *desk) serving(args ...string) *served {
	d.Helper()
	binary(d) // before the patience begins to run out
	s := &served{desk: d, cmd: d.command(append([]string{"serve"}, args...)...)}
	stderr, err := s.cmd.StderrPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() { _ = s.cmd.Process.Kill(); _ = s.cmd.Wait() })
	for lines := bufio.NewScanner(stderr); !strings.Contains(s.started, "work in"); s.started += lines.Text() + "\n" {
		if !lines.Scan() {
			d.Fatal("serve has ended:", s.started)
		}
	}
	s.url = regexp.MustCompile(`http://\S+`).FindString(s.started)
	return s
}

// open posts a body or, without one, gets.
func (s *served) open(path, body string) *http.Response {
	s.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, _ := http.NewRequestWithContext(s.patience(), method, s.url+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(s.read(filepath.Join(s.home, "token"))))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	return response
}

func (s *served) call(path, body string) (status int, text string) {
	s.Helper()
	response := s.open(path, body)
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func (s *served) post(conversation, text string, want int) {
	s.Helper()
	if status, body := s.call("/api/conversations/"+conversation+"/messages", fmt.Sprintf(`{"text": %q}`, text)); status != want {
		s.Fatalf("got %d, want %d: %s", status, want, body)
	}
}

// result returns a conversation's first, as JSON.
func (s *served) result(conversation string) string {
	s.Helper()
	response := s.open("/api/conversations/"+conversation+"/events", "")
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), `data: {"type":"result"`) {
			return lines.Text()
		}
	}
	s.Fatal("the stream ended with no result")
	return ""
}

func (s *served) terminate() { _ = s.cmd.Process.Signal(syscall.SIGTERM) }

func (s *served) ends() {
	s.Helper()
	if err := s.cmd.Wait(); err != nil {
		s.Fatal("serve:", err)
	}
}

func TestServeDrainsAndResumes(t *testing.T) {
	d := newDesk(t)
	d.configure(anyPort + "drain_seconds = 100")
	release := make(chan struct{})
	d.model.On("job", script.Delegate("part"), script.Echo)
	d.model.On("part", script.Reply{Text: "finished in time", After: release})
	s := d.serving()
	d.has(s.started, d.project)
	d.lacks(s.started, strings.TrimSpace(d.read(filepath.Join(d.home, "token"))), "#link")
	watcher := s.open("/api/conversations/a/events", "")
	defer watcher.Body.Close()
	s.post("a", "job", 202)
	d.await("part", 1)

	s.terminate()
	for status := 200; status == 200; {
		status, _ = s.call("/healthz", "")
	}
	s.post("b", "too late", 503)
	close(release)
	s.ends()
	if _, err := io.ReadAll(watcher.Body); err != nil {
		t.Error("the stream was not ended cleanly:", err)
	}

	s = d.serving()
	d.await("job", 2)
	d.has(s.result("a"), "finished in time")
	if n := len(d.model.All()); n != 3 {
		t.Errorf("%d model calls, want 3", n)
	}
}

func TestServeResumesNothingOnABadSetup(t *testing.T) {
	d := newDesk(t)
	d.configure(anyPort + "drain_seconds = 1")
	d.model.On("job", script.Hang)
	s := d.serving()
	s.post("a", "job", 202)
	d.await("job", 1)
	s.terminate()
	s.ends()

	d.configure(fmt.Sprintf("[server]\nlisten = %q", strings.Split(d.model.URL, "/")[2]))
	d.has(d.fail(2, "serve"), "server.listen")
	d.configure(anyPort + "[webhooks.ci]\nsecret_env = \"CI_SECRET\"")
	d.has(d.fail(2, "serve"), "CI_SECRET")
	if n := len(d.model.All()); n != 1 {
		t.Errorf("%d model calls, want 1", n)
	}
	d.configure(anyPort)
	d.model.On("job", script.Say("made again"))
	d.has(d.serving().result("a"), "made again")
}

func TestServeNamesAGroupSectionThatBindsNobody(t *testing.T) {
	d := newDesk(t)
	d.configure(anyPort + "[groups.famly]\ndeny = [\"Bash\"]\n[groups.club]\ndeny = [\"Bash\"]")
	d.run("group", "add", "family", "telegram:1")
	d.run("group", "add", "club", "telegram:2")
	started := d.serving().started
	d.has(started, "[groups.famly] binds nobody")
	d.lacks(started, "groups.club")
}

func TestTerminalActsOnAServersWork(t *testing.T) {
	d := newDesk(t)
	d.configure(anyPort)
	d.model.On("job", script.Delegate("endless part"), script.Echo)
	d.model.On("endless part", script.Hang)
	s := d.serving("-C", filepath.Dir(d.home)) // the user's home cannot be a project
	d.has(s.started, filepath.Join("groups", "main"))
	s.post("a", "job", 202)
	s.post("b", "job", 202)
	d.await("endless part", 2)

	working := decode[[]struct{ Conversation, ID, Status string }](d, d.run("team", "status", "--json"))
	if len(working) != 2 || working[0].Status != "running" {
		t.Fatalf("working: %+v", working)
	}
	d.has(d.run("cancel", working[0].ID), "Cancelled")
	d.has(s.result(working[0].Conversation), "SAW", `"status":"done"`)
	d.has(d.run("cancel", working[1].Conversation), "Cancelled")
	d.has(s.result(working[1].Conversation), `"status":"cancelled"`)
	d.has(d.run("team", "status"), "No agent")
}

// multiply copies the store's one conversation, with its events, until there are n.
func (d *desk) multiply(n int) {
	db, err := sql.Open("sqlite", filepath.Join(d.home, "aetheel.db"))
	if err != nil {
		d.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(fmt.Sprintf(`
		WITH RECURSIVE copies (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < %d)
		INSERT INTO conversations (id, name, project, origin, title, epoch, head, settled, updated)
			SELECT n, 'copy-' || n, project, origin, title, epoch, head, settled, updated - n FROM copies, conversations WHERE id = 1;
		INSERT INTO events SELECT id, seq, actor, request, type, version, time, node, 0, 0, 0, payload
			FROM conversations CROSS JOIN events WHERE conversation = 1 AND id > 1`, n)); err != nil {
		d.Fatal(err)
	}
	if err := persistence.Reseal(d.Context(), db); err != nil {
		d.Fatal(err)
	}
}

// BenchmarkServeStart times the program until it is healthy. The last start is then left idle, and weighed.
func BenchmarkServeStart(b *testing.B) {
	for _, stored := range []int{0, 100_000} {
		b.Run(fmt.Sprint("stored=", stored), func(b *testing.B) {
			d := newDesk(b)
			d.configure(anyPort)
			d.model.On("", script.Say("Hello."))
			if d.run("conversations"); stored > 0 {
				d.run("run", "hello")
				d.multiply(stored)
			}
			var s *served
			for b.Loop() {
				if b.StopTimer(); s != nil {
					s.terminate()
					s.ends()
				}
				b.StartTimer()
				s = d.serving()
				if status, _ := s.call("/healthz", ""); status != 200 {
					b.Fatal("health:", status)
				}
			}
			metric := func(name string) float64 {
				_, text := s.call("/metrics", "")
				value, err := strconv.ParseFloat(regexp.MustCompile(`\n` + name + ` (.*)`).FindStringSubmatch(text)[1], 64)
				if err != nil {
					b.Fatal(err)
				}
				return value
			}
			const idle = 5 * time.Second
			before := metric("process_cpu_seconds_total")
			time.Sleep(idle)
			b.ReportMetric(100*(metric("process_cpu_seconds_total")-before)/idle.Seconds(), "idle-cpu-%")
			b.ReportMetric(metric("process_resident_memory_bytes")/(1<<20), "idle-MiB")
			began := time.Now()
			s.call("/api/conversations", "")
			b.ReportMetric(time.Since(began).Seconds()*1000, "list-ms")
		})
	}
}
