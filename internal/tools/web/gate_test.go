package web_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	script "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/tools/web"
)

// A world has a scripted model, and one server that stands for every site and for the search service.
type world struct {
	*testing.T
	model *script.Server
	cfg   *config.Config
	site  *httptest.Server
	user  actors.User

	mu      sync.Mutex
	fetched []string
}

func newWorld(t *testing.T) *world {
	w := &world{T: t}
	w.model, w.cfg = script.New(t, nil)
	w.site = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/search" {
			fmt.Fprint(out, `{"results":[{"title":"T","url":"http://found.example/page?id=1","content":"See http://snippet.example/"}]}`)
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.fetched = append(w.fetched, r.Host+r.URL.Path)
		if to := r.FormValue("to"); to != "" {
			http.Redirect(out, r, to, http.StatusFound)
		}
	}))
	t.Cleanup(w.site.Close)
	w.cfg.Search.URL = w.site.URL
	return w
}

func (w *world) start() *aetheel.Runtime {
	rt, err := aetheel.Start(w.Context(), w.cfg, aetheel.WithUser(w.user), aetheel.WithTool(web.FetchToolAt(w.site.Listener.Addr().String())))
	if err != nil {
		w.Fatal(err)
	}
	return rt
}

// run uses a new runtime, so that all it knows of a conversation comes from the journal.
func (w *world) run(p aetheel.Prompt) string {
	w.Helper()
	rt := w.start()
	defer rt.Close()
	result, err := rt.Run(w.Context(), p)
	if err != nil {
		w.Fatal(err)
	}
	return result.Text
}

// reached checks what has been fetched since it was last called.
func (w *world) reached(want ...string) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	slices.Sort(w.fetched)
	if !slices.Equal(w.fetched, want) {
		w.Errorf("fetched %q, want %q", w.fetched, want)
	}
	w.fetched = nil
}

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func fetch(addresses ...string) (reply script.Reply) {
	for _, address := range addresses {
		reply.Calls = append(reply.Calls, script.Call{Name: "WebFetch", Args: script.Args{"url": "http://" + address}})
	}
	return reply
}

func TestOnlyAllowedHostsAreFetchedUnasked(t *testing.T) {
	w := newWorld(t)
	w.cfg.Sandbox.Hosts = []string{"*.listed.example"}
	w.cfg.Tools.Allow = []string{"WebFetch(domain:ruled.example)"}
	w.model.On("BROWSE", script.Use("WebSearch", script.Args{"query": "q"}), fetch(
		"a.listed.example/", "ruled.example/", "named.example/other", "found.example/page?id=1#part",
		"found.example/page?id=secret", "snippet.example/", "attached.example/", "sub.named.example/",
	), script.Echo)
	got := w.run(aetheel.Prompt{Text: "BROWSE http://named.example/", Attachment: "http://attached.example/"})
	w.reached("a.listed.example/", "found.example/page", "named.example/other", "ruled.example/")
	w.has(got, `nobody to ask: the user can add "attached.example" to [sandbox] hosts`)

	w.model.On("RELAYED", fetch("named.example/"), script.Echo)
	w.run(aetheel.Prompt{Text: "RELAYED http://named.example/", Relayed: true})
	w.reached()
}

func TestASubagentsTaskNamesNoHost(t *testing.T) {
	w := newWorld(t)
	w.model.On("LEAD", script.Delegate("CHILD http://chosen.example/"), script.Echo)
	w.model.On("CHILD", fetch("chosen.example/", "named.example/"), script.Echo)
	w.has(w.run(aetheel.Prompt{Text: "LEAD http://named.example/"}), "chosen.example is not in [sandbox] hosts")
	w.reached("named.example/")
}

func TestTheGateIsTheSameAfterAResume(t *testing.T) {
	w := newWorld(t)
	w.model.On("LEAD", script.Delegate("CHILD"), script.Hang)
	w.model.On("CHILD", script.Use("WebSearch", script.Args{"query": "q"}), script.Say("searched"))
	rt := w.start()
	if _, err := rt.Send(t.Context(), aetheel.Prompt{Conversation: "job", Text: "LEAD http://named.example/"}); err != nil {
		t.Fatal(err)
	}
	if err := w.model.Await(t.Context(), "LEAD", 2); err != nil {
		t.Fatal(err)
	}
	rt.Close()

	w.model.On("LEAD", script.Hang, fetch("named.example/", "found.example/page?id=1", "other.example/"), script.Echo)
	rt = w.start()
	defer rt.Close()
	ticket, err := rt.Resume(t.Context(), "job", actors.Choices{})
	if err == nil {
		_, err = rt.Wait(t.Context(), ticket, func(actors.Event) {})
	}
	if err != nil {
		t.Fatal(err)
	}
	w.reached("found.example/page", "named.example/")
}

func TestAlwaysLastsForOneHostInOneProject(t *testing.T) {
	w := newWorld(t)
	var asked []string
	w.user = func(_ context.Context, q actors.Question) (actors.Response, error) {
		asked = append(asked, q.Text)
		if q.Host == "yes.example" {
			return actors.Response{Verdict: actors.Always}, nil
		}
		return actors.Response{Verdict: actors.No}, nil
	}
	long := "yes.example/?q=" + strings.Repeat("x", 5000)
	w.model.On("", fetch(long), fetch("no.example/"), script.Echo)
	w.run(aetheel.Prompt{Text: "go"})
	w.reached("yes.example/")
	if !slices.Equal(asked, []string{"http://" + long, "http://no.example/"}) {
		t.Errorf("asked %.60q", asked)
	}

	w.user = nil
	w.run(aetheel.Prompt{Text: "go"})
	w.reached("yes.example/")
	w.cfg.Project = t.TempDir()
	w.run(aetheel.Prompt{Text: "go"})
	w.reached()
}

func TestARedirectToAnotherHostIsGated(t *testing.T) {
	w := newWorld(t)
	w.cfg.Sandbox.Hosts = []string{"a.example", "b.example", "denied.example"}
	w.cfg.Tools.Deny = []string{"WebFetch(domain:denied.example)"}
	w.model.On("", fetch("a.example/1?to=/same", "a.example/2?to=http://b.example/", "a.example/3?to=http://c.example/x", "a.example/4?to=http://denied.example/"), script.Echo)
	w.has(w.run(aetheel.Prompt{Text: "go"}), "redirects to c.example, which [sandbox] hosts", "WebFetch with http://c.example/x")
	w.reached("a.example/1", "a.example/2", "a.example/3", "a.example/4", "a.example/same", "b.example/")
}

func TestOnlyTheListOpensAPrivateAddress(t *testing.T) {
	w := newWorld(t)
	address := w.site.Listener.Addr().String()
	w.cfg.Tools.Allow = []string{"WebFetch"}
	w.model.On("", fetch(address+"/"), script.Echo)
	w.has(w.run(aetheel.Prompt{Text: "Read " + w.site.URL}), fmt.Sprintf("adding %q to [sandbox] hosts", address))
	w.reached()
	w.cfg.Sandbox.Hosts = []string{address}
	w.run(aetheel.Prompt{Text: "go"})
	w.reached(address + "/")
}
