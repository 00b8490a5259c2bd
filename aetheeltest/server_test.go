package aetheeltest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/BurntSushi/toml"
	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	called   = `{"role":"assistant","tool_calls":[{"id":"a"}]}`
	answered = `{"role":"tool","tool_call_id":"a","content":"found"}`
)

func user(text string) string { return `{"role":"user","content":"` + text + `"}` }

func start(t *testing.T) *aetheeltest.Server {
	s := aetheeltest.NewServer()
	t.Cleanup(s.Close)
	return s
}

// post returns the status and body, or the error.
func post(s *aetheeltest.Server, messages ...string) string {
	body := `{"model":"main","tools":[{"function":{"name":"Read"}}],"messages":[` + strings.Join(messages, ",") + "]}"
	response, err := http.Post(s.URL+"/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		return "no response: " + err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(text)
}

func has(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("want %s in %s", want, got)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestScriptsAndSteps(t *testing.T) {
	s := start(t)
	s.On("", aetheeltest.Fail(503, "down"))
	s.On("plan", aetheeltest.Say("short"))
	s.On("plan a trip", aetheeltest.Delegate("book"), aetheeltest.Echo)
	has(t, post(s, user("hello"), user("plan")), `503 Service Unavailable {"error":{"message":"down"}}`)
	has(t, post(s, user("plan a trip")), `"arguments":"{\"task\":\"book\"}","name":"Delegate"`)
	has(t, post(s, user("plan a trip"), called, answered, called, answered), "SAW found | found")
	has(t, post(s, user("plan it")), "short")
	s.On("plan", aetheeltest.Say("replaced"))
	has(t, post(s, `{"role":"system","content":"rules"}`, user("plan"), called, answered, user("more")), "replaced")

	equal(t, []int{len(s.All()), len(s.Requests("plan")), s.Peak(), len(s.Faults())}, []int{5, 2, 1, 0})
	got := s.Requests("plan")[1]
	equal(t, got, aetheeltest.Request{
		Model: "main", System: "rules", Task: "plan", Step: 1, Tools: []string{"Read"}, Results: []string{"found"},
		Heard: "plan\nfound\nmore", Last: "more", Body: got.Body,
	})
}

func TestFaults(t *testing.T) {
	s := start(t)
	s.On("go", aetheeltest.Say("ok"))
	has(t, post(s, user("other")), "no script")
	for _, rest := range [][]string{{called}, {answered}, {called, answered, answered}, {called, user("wait"), answered}} {
		has(t, post(s, append([]string{user("go")}, rest...)...), "400 Bad Request")
	}
	equal(t, len(s.Faults()), 5)
}

func TestHeldReplies(t *testing.T) {
	s, gate := start(t), make(chan struct{})
	s.On("gated", aetheeltest.Reply{Text: "through", After: gate})
	s.On("stuck", aetheeltest.Hang)
	var gated, stuck sync.WaitGroup
	gated.Go(func() { has(t, post(s, user("gated")), "through") })
	stuck.Go(func() { has(t, post(s, user("stuck")), "no response") })
	equal(t, errors.Join(s.Await(t.Context(), "gated", 1), s.Await(t.Context(), "stuck", 1)), nil)
	equal(t, s.Peak(), 2)
	close(gate)
	gated.Wait()
	s.Close()
	stuck.Wait()

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	has(t, s.Await(ctx, "stuck", 2).Error(), "had 1 of 2 requests")
}

func TestTOMLSaysWhatConfigDoes(t *testing.T) {
	s, read := start(t), config.Default()
	_, err := toml.Decode(s.TOML(), read)
	equal(t, err, nil)
	given := s.Config("home", "project")
	equal(t, read.Model, given.Model)
	equal(t, read.Providers, given.Providers)
	equal(t, given.Home+" "+given.Project, "home project")
}
