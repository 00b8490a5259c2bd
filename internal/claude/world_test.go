package claude_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const key = "sk-dummy-for-these-tests"

// A world is a scratch home and project, with one scripted server for Claude Code and one for native agents.
type world struct {
	*testing.T
	home, project string
	env           map[string]string
	claude        *messages
	native        *aetheeltest.Server
	rt            *aetheel.Runtime

	// settings end the home's aetheel.toml, and verdict answers every question.
	settings string
	verdict  actors.Verdict
	// onQuestion, unless nil, is called before each is answered.
	onQuestion func(context.Context)
	options    []aetheel.Option

	mu        sync.Mutex
	questions []actors.Question
	events    []agent.Event
}

// newWorld runs only the copy of the CLI that AETHEEL_TEST_CLAUDE names.
func newWorld(t *testing.T) *world {
	program := os.Getenv("AETHEEL_TEST_CLAUDE")
	if !filepath.IsAbs(program) {
		testenv.Missing(t, "AETHEEL_TEST_CLAUDE is not the absolute path of a copy of Claude Code")
	}
	testenv.Need(t, "bwrap")
	return worldWith(t, program)
}

func worldWith(t *testing.T, program string) *world {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{
		T: t, home: filepath.Join(root, "user", ".aetheel"), project: filepath.Join(root, "project"), verdict: actors.No,
		env:    map[string]string{"HOME": filepath.Join(root, "user"), "PATH": "/usr/bin:/bin", "ANTHROPIC_API_KEY": key},
		claude: newMessages(t), native: aetheeltest.NewServer(),
	}
	t.Cleanup(w.native.Close)
	w.settings = fmt.Sprintf(`model.default = "mock/main"
providers.mock.base_url = %[1]q
providers.ollama.base_url = %[1]q
providers.anthropic.base_url = "%[2]s/v1"
providers.anthropic.models.claude-sonnet-5 = { input_usd = 10, cache_read_usd = 1, output_usd = 100, max_output_tokens = 100 }
engines.claude.command = %[3]q
engines.claude.model = "claude-sonnet-5"
`, w.native.URL, w.claude.URL, program)
	w.write("notes.txt", "first draft\n")
	w.define("coder", "engine: claude\nfork_strategy: copy_on_write")
	return w
}

// callUSD is what one scripted reply costs at those prices.
const callUSD = (inputTokens*10 + cachedTokens*1 + outputTokens*100) / 1e6

func (w *world) set(line string) { w.settings += line + "\n" }

func (w *world) write(name, text string) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(w.project, name)
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		w.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o700); err != nil {
		w.Fatal(err)
	}
}

// read returns nothing for a file that is missing.
func (w *world) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.project, name))
	return string(text)
}

func (w *world) define(name, keys string) {
	w.write(filepath.Join(w.home, "workspace", "agents", name+".md"), fmt.Sprintf("---\n%s\n---\nInstructions for %s.", keys, name))
}

func (w *world) config() *config.Config {
	w.write(filepath.Join(w.home, config.FileName), w.settings)
	cfg, err := config.Load(config.Source{Project: w.project, Getenv: func(name string) string { return w.env[name] }})
	if err != nil {
		w.Fatal(err)
	}
	return cfg
}

func (w *world) start() *aetheel.Runtime {
	if w.rt != nil {
		return w.rt
	}
	user := aetheel.WithUser(func(ctx context.Context, q actors.Question) (actors.Response, error) {
		if w.onQuestion != nil {
			w.onQuestion(ctx)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.questions = append(w.questions, q)
		return actors.Response{Verdict: w.verdict}, nil
	})
	rt, err := aetheel.Start(w.Context(), w.config(), append(w.options, user)...)
	if err != nil {
		w.Fatal(err)
	}
	w.rt = rt
	w.Cleanup(w.stop)
	return rt
}

func (w *world) stop() {
	if w.rt == nil {
		return
	}
	if err := w.rt.Close(); err != nil {
		w.Error(err)
	}
	w.rt = nil
}

func (w *world) send(p aetheel.Prompt) actors.Ticket {
	w.Helper()
	p.Conversation = "talk"
	ticket, err := w.start().Send(w.Context(), p)
	if err != nil {
		w.Fatal(err)
	}
	return ticket
}

// patience is far more than any test needs. It turns a hang into a failure that shows the events.
const patience = 3 * time.Minute

func (w *world) wait(ticket actors.Ticket) aetheel.Result {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	result, err := w.rt.Wait(ctx, ticket, func(e actors.Event) { w.events = append(w.events, e.Data) })
	if err != nil {
		w.Fatalf("%v after %+v", err, w.events)
	}
	return result
}

// run sends a message and returns the answer. One that begins with @name goes to that agent.
func (w *world) run(text string) string {
	w.Helper()
	result := w.wait(w.send(aetheel.Prompt{Text: text}))
	if result.Status != agent.Done {
		w.Fatalf("%+v after %+v", result, w.events)
	}
	return result.Text
}

func events[T agent.Event](w *world) (found []T) {
	for _, e := range w.events {
		if e, ok := e.(T); ok {
			found = append(found, e)
		}
	}
	return found
}

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%q is missing from %.5000s", part, text)
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("%q is in %.5000s", part, text)
		}
	}
}

// until returns once a condition that no event announces holds.
func (w *world) until(what string, holds func() bool) {
	w.Helper()
	deadline := time.After(patience)
	for !holds() {
		select {
		case <-deadline:
			w.Fatal("gave up waiting until " + what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// processes returns the command lines of those that were started for this world.
func (w *world) processes() string {
	var found []string
	names, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, name := range names {
		if env, _ := os.ReadFile(name); strings.Contains(string(env), "CLAUDE_CONFIG_DIR="+w.home) {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(name), "cmdline"))
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return strings.Join(found, "\n")
}

// lingering is a command that leaves a process in the background, and never ends.
const lingering = "setsid sleep 7000 & sleep $((7000+1))"

func (w *world) awaitLingering() {
	w.until("the command runs", func() bool { return strings.Contains(w.processes(), "sleep 7001") })
}
