//go:build unix

package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"github.com/aetheel/aetheel/aetheeltest"
)

const chatCtrlC, chatCtrlD, chatUp = "\x03", "\x04", "\x1b[A"

// A chatWindow is the chat on a terminal of its own.
type chatWindow struct {
	*desk
	cmd    *exec.Cmd
	tty    *os.File
	output chan string
	raw    string
	seen   int // how far into the text see has looked
}

func chatOpen(d *desk, args ...string) *chatWindow {
	d.Helper()
	w := &chatWindow{desk: d, cmd: d.command(append([]string{"chat"}, args...)...), output: make(chan string, 1<<16)}
	w.cmd.Env = append(w.cmd.Env, "TERM=screen")
	var err error
	if w.tty, err = pty.StartWithSize(w.cmd, &pty.Winsize{Rows: 24, Cols: 100}); err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() {
		_ = w.cmd.Process.Kill()
		_ = w.cmd.Wait()
		w.tty.Close()
	})
	go func() {
		defer close(w.output)
		for buffer := make([]byte, 1<<16); ; {
			n, err := w.tty.Read(buffer)
			if w.output <- string(buffer[:n]); err != nil {
				return
			}
		}
	}()
	w.see("/help lists the commands")
	return w
}

// text is all that has been drawn, even for a moment.
func (w *chatWindow) text() string { return ansi.Strip(w.raw) }

// see waits for each text in turn to be drawn. Spaces do not count, since they may be drawn by moving the cursor.
func (w *chatWindow) see(texts ...string) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
	defer cancel()
	for _, text := range texts {
		pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(text), " ", `\s*`))
		for pattern.FindStringIndex(w.text()[w.seen:]) == nil {
			select {
			case more, open := <-w.output:
				if w.raw += more; !open {
					w.Fatalf("it ended without %q:\n%s", text, w.text())
				}
			case <-ctx.Done():
				w.Fatalf("never saw %q:\n%s", text, w.text())
			}
		}
		w.seen += pattern.FindStringIndex(w.text()[w.seen:])[1]
	}
}

func (w *chatWindow) press(keys string, thenSee ...string) {
	w.Helper()
	if _, err := w.tty.WriteString(keys); err != nil {
		w.Fatal(err)
	}
	w.see(thenSee...)
}

func (w *chatWindow) leave(keys string) {
	w.Helper()
	w.press(keys)
	for more := range w.output {
		w.raw += more
	}
	if err := w.cmd.Wait(); err != nil {
		w.Fatalf("%v:\n%s", err, w.text())
	}
}

var chatEcho = aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply { return aetheeltest.Say("Heard " + r.Last + ".") })

func TestChatStreamsUntilCtrlC(t *testing.T) {
	d := newDesk(t)
	endless := aetheeltest.Reply{Text: "**Once** upon " + strings.Repeat("a time ", 100_000), ChunkSize: 14, ChunkDelay: 50 * time.Millisecond}
	d.model.On("story", endless)
	d.model.On("hello", chatEcho)
	w := chatOpen(d)
	w.press("story\r", "Once upon")
	w.press(chatCtrlC, "The request was cancelled.")
	w.press("/new\r", "/help lists the commands")
	w.press("unwanted"+chatCtrlC, "/quit")
	w.press("hello\r", "Heard hello.")
	w.leave(chatCtrlD)
	d.lacks(w.raw, "**", ansi.SetModeAltScreenSaveCursor)
}

func TestChatGoesOnDuringABackgroundTask(t *testing.T) {
	d, release := newDesk(t), make(chan struct{})
	tagged := aetheeltest.Reply{Text: "On it. [ACTION:spawn|dig deep] Ask away.", ChunkSize: 3, ChunkDelay: 70 * time.Millisecond}
	d.model.On("begin", tagged, chatEcho, aetheeltest.Say("The digging is over."))
	d.model.On("dig deep", aetheeltest.Reply{After: release, Calls: []aetheeltest.Call{
		{Name: "SendMessage", Args: aetheeltest.Args{"to": "user", "message": "Struck gold"}},
	}}, aetheeltest.Say("Done."))
	w := chatOpen(d)
	w.press("begin\r", "t1-1 general")
	w.press("meanwhile\r", "Heard meanwhile.")
	close(release)
	w.see("● general", "Struck gold", "The digging is over.")
	w.leave(chatCtrlD)
	d.has(w.text(), "Ask away.")
	d.lacks(w.text(), "[", "|", "ACT")
}

func TestChatApproval(t *testing.T) {
	d, release := newDesk(t), make(chan struct{})
	d.configure("[tools]\napprove = [\"Write\"]")
	write := func(name string) aetheeltest.Reply {
		reply := aetheeltest.Use("Write", aetheeltest.Args{"file_path": name, "content": "text"})
		reply.After = release
		return reply
	}
	d.agent("scribe", "tools: [Write]")
	d.model.On("", aetheeltest.Say("The lead got a message."))
	d.model.On("take notes", write("refused"), write("once"), write("always"), write("unasked"), aetheeltest.Say("All noted."))
	w := chatOpen(d)
	w.press("@scribe take notes\r", "thinking")
	w.press("y", "y")
	close(release)
	w.see("wants to use Write:", "refused")
	w.press("es\r", "The lead got a message.", "always or no.") // begun before the question, so it is no answer
	w.press("no\r", "wants to use Write:", "once", "always or no.")
	w.press("o\r", "wants to use Write:", "always", "always or no.")
	w.press("always\r", "All noted.")
	w.leave(chatCtrlD)
	for name, want := range map[string]string{"refused": "", "once": "text", "always": "text", "unasked": "text"} {
		if got := d.read(name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func TestChatApprovalExpires(t *testing.T) {
	d := newDesk(t)
	d.configure("[tools]\napprove = [\"Write\"]\napproval_timeout_seconds = 1")
	d.model.On("save", aetheeltest.Use("Write", aetheeltest.Args{"file_path": "a", "content": "text"}), aetheeltest.Say("Never mind."), chatEcho)
	w := chatOpen(d)
	w.press("save\r", "wants to use Write:", "the question expired", "Never mind.")
	w.press("yes\r", "Heard yes.")
	d.lacks(d.read("a"), "text")
}

func TestChatCreatesAndCompletesAnAgent(t *testing.T) {
	d := newDesk(t)
	d.model.On("a sonnet", aetheeltest.Say("Fourteen lines."))
	w := chatOpen(d)
	w.press("/te\tc\tpoet\r", "What is this agent for?")
	w.press("Writes verse\r", "How should it work?")
	for _, next := range []string{"Which tools", "Which provider", "Which words", "Created"} {
		w.press("\r", next)
	}
	w.press("/del\tpo\ta sonnet\r", "● poet", "Fourteen lines.")
	d.has(d.read(filepath.Join(d.home, "workspace", "agents", "poet", "AGENT.md")), "Writes verse")
}

func TestChatKeepsHistoryAndStoppedWork(t *testing.T) {
	d, release := newDesk(t), make(chan struct{})
	d.model.On("first", aetheeltest.Say("Noted."), aetheeltest.Reply{Text: "At last.", After: release}, aetheeltest.Say("Again."))
	w := chatOpen(d)
	w.press("first\r", "Noted.")
	w.press(ansi.BracketedPasteStart+"one\rtwo"+ansi.BracketedPasteEnd+"\x1b\rthree\r", "running")
	d.await("first", 2)
	w.leave(chatCtrlD)
	d.has(w.text(), "is resumable")

	close(release)
	w = chatOpen(d, "--continue")
	w.see("> first", "Noted.", "three", "has stopped work")
	w.press("/resume\r", "At last.")
	w.press(chatUp+chatUp+"\r", "Again.")
	if requests := d.model.Requests("first"); requests[len(requests)-1].Last != "one\ntwo\nthree" {
		t.Errorf("the history gave %q", requests[len(requests)-1].Last)
	}
}

func TestChatShowsErrorsAndGoesOn(t *testing.T) {
	d := newDesk(t)
	d.env = append(d.env, "NO_COLOR=1")
	d.model.On("slow", aetheeltest.Hang)
	other := d.start("run", "-c", "busy", "slow")
	defer other.kill()
	d.await("slow", 1)
	w := chatOpen(d, "-c", "busy")
	w.press("hello\r", "✗ conversation busy: it is running in another process")
	w.leave("/quit\r")
	if style := regexp.MustCompile("\x1b\\[[1-9][0-9;]*m").FindString(w.raw); style != "" {
		t.Errorf("%q in spite of NO_COLOR", style)
	}

	noOllama := httptest.NewServer(http.NotFoundHandler())
	defer noOllama.Close()
	d.write(filepath.Join(d.home, "aetheel.toml"), "[providers.ollama]\nbase_url = \""+noOllama.URL+"/v1\"\n")
	w = chatOpen(d)
	w.see("no model is set up")
	w.press("hello\r", "no model is set up")
	w.leave("/quit\r")
}

func TestChatWithoutATerminal(t *testing.T) {
	d := newDesk(t)
	d.configure("[tools]\napprove = [\"Write\"]")
	d.model.On("save", aetheeltest.Use("Write", aetheeltest.Args{"file_path": "a", "content": "text"}), aetheeltest.Say("**Refused.**"), chatEcho)
	d.stdin = "save\nyes\n\n/fork list"
	if got, want := d.run("chat"), "**Refused.**\nHeard yes.\nNo fork holds changes.\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	d.lacks(d.read("a"), "text")
}
