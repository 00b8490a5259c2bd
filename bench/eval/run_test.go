package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// scriptedModel streams the replies in order. Each is "Tool {arguments}", or else text.
func scriptedModel(t *testing.T, replies ...string) endpoint {
	t.Helper()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := int(requests.Add(1))
		body, err := io.ReadAll(r.Body)
		overridden := strings.Contains(string(body), `"model":"real"`) && !strings.Contains(string(body), `"max_tokens"`)
		if err != nil || !overridden || r.Header.Get("Authorization") != "Bearer test-key" || n > len(replies) {
			t.Errorf("unexpected request %d: %v %s", n, err, body)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		const event = "data: {\"choices\":[{\"delta\":{%s}}]}\n\n"
		finishReason := "stop"
		if tool, arguments, isCall := strings.Cut(replies[n-1], " {"); isCall {
			finishReason = "tool_calls"
			fmt.Fprintf(w, event, fmt.Sprintf(`"tool_calls":[{"index":0,"id":"call%d","function":{"name":%q,"arguments":"{"}}]`, n, tool))
			fmt.Fprintf(w, event, fmt.Sprintf(`"tool_calls":[{"index":0,"function":{"arguments":%q}}]`, arguments))
		} else {
			fmt.Fprintf(w, event, fmt.Sprintf(`"content":%q`, replies[n-1]))
		}
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":%q}]}\n\n", finishReason)
		fmt.Fprint(w, "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":100,\"completion_tokens\":10}}\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(server.Close)
	return endpoint{baseURL: server.URL, key: "test-key", overrides: fields{"model": json.RawMessage(`"real"`), "max_tokens": json.RawMessage("null")}}
}

// TestAetheelOnAScript also notices a change to the journal that would make the counts wrong.
func TestAetheelOnAScript(t *testing.T) {
	executable := filepath.Join(t.TempDir(), "aetheel")
	if output, err := exec.Command("go", "-C", "../..", "build", "-o", executable, "./cmd/aetheel").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	task, err := parseTask("port", "-- kind --\nanswer\n-- prompt --\nWhich port?\n-- project/port.txt --\n8143\n-- accept --\n8143\n")
	must(t, err)
	w := testWorkspace(t)
	run := func(turns int) result {
		model := scriptedModel(t,
			`Bash {"command": "echo made > made.txt; exit 3"}`,
			`Delegate {"task": "Find the port."}`,
			`Read {"file_path": "missing.txt"}`,
			`Read {"file_path": "port.txt"}`,
			"8143",
			"It is 8143.")
		caps := limits{turns: turns, replyTokens: 1000, window: 32000, timeout: 5 * time.Minute}
		res, err := runner{name: "aetheel", executable: executable, endpoint: model, limits: caps, workspace: w}.run(t.Context(), task)
		must(t, err)
		return res
	}

	whole := run(6)
	want := counts{Turns: 6, LostTurns: 1, InputTokens: 600, OutputTokens: 60, Calls: 4, ValidCalls: 3, InvalidCalls: 1}
	if !whole.Passed || whole.counts != want || whole.Subagents != 1 {
		t.Errorf("got %+v with %d subagents\n%s", whole.counts, whole.Subagents, whole.transcript())
	}
	if call := "Read {\"file_path\": \"missing.txt\"}\n--- tool error\n"; !strings.Contains(whole.transcript(), call) {
		t.Errorf("the transcript lacks %q:\n%s", call, whole.transcript())
	}

	capped := run(1)
	want = counts{Turns: 1, InputTokens: 100, OutputTokens: 10, Calls: 1, ValidCalls: 1}
	if capped.Passed || capped.counts != want || capped.Ended != "turn limit" {
		t.Errorf("got %+v\n%s", capped.counts, capped.transcript())
	}
	if _, err := os.Stat(filepath.Join(w.project(), "made.txt")); err != nil {
		t.Errorf("the work done before the limit cannot be judged: %v", err)
	}
}
