package claude_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
)

// Each scripted reply reports this usage.
const inputTokens, cachedTokens, outputTokens = 700, 300, 50

// messages is a scripted server of the Messages API. The number of replies in a request picks its script's step.
type messages struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	scripts  map[string][]step
	requests map[string][]asked
	count    int
}

// asked is one request.
type asked struct {
	aetheeltest.Request
	header http.Header
}

type step func(asked) aetheeltest.Reply

func say(text string) step { return func(asked) aetheeltest.Reply { return aetheeltest.Say(text) } }

// use calls a tool with pairs of keys and values.
func use(tool string, pairs ...string) step {
	args := aetheeltest.Args{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	return func(asked) aetheeltest.Reply { return aetheeltest.Use(tool, args) }
}

func bash(command string) step { return use("Bash", "command", command) }

func echo(r asked) aetheeltest.Reply { return aetheeltest.Echo(r.Request) }

func newMessages(t *testing.T) *messages {
	m := &messages{t: t, scripts: map[string][]step{}, requests: map[string][]asked{}}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	return m
}

// on scripts the requests whose first message holds match.
func (m *messages) on(match string, steps ...step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts[match] = steps
}

func (m *messages) took(match string) []asked {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests[match])
}

func (m *messages) last(match string) asked {
	m.t.Helper()
	all := m.took(match)
	if len(all) == 0 {
		m.t.Fatalf("no request for %q", match)
	}
	return all[len(all)-1]
}

// content is a string or a list of blocks.
type content []contentBlock

type contentBlock struct {
	Type, Text string
	Content    content
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]contentBlock)(c))
	}
	*c = content{{}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func (c content) String() string {
	var parts []string
	for _, b := range c {
		parts = append(parts, b.Text+b.Content.String())
	}
	return strings.Join(parts, "\n")
}

func parse(body []byte) (r aetheeltest.Request, err error) {
	var wire struct {
		Model    string
		System   content
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return r, err
	}
	r = aetheeltest.Request{Model: wire.Model, System: wire.System.String(), Task: wire.Messages[0].Content.String(), Body: string(body)}
	for _, tool := range wire.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	for _, m := range wire.Messages {
		switch m.Role {
		case "assistant":
			r.Step++
		case "user":
			r.Last = m.Content.String()
			r.Heard += r.Last + "\n"
		}
		for _, b := range m.Content {
			if b.Type == "tool_result" {
				r.Results = append(r.Results, b.Content.String())
			}
		}
	}
	return r, nil
}

func (m *messages) admit(r asked) (step, int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count++
	for match, steps := range m.scripts {
		if strings.Contains(r.Task, match) {
			m.requests[match] = append(m.requests[match], r)
			return steps[min(r.Step, len(steps)-1)], m.count
		}
	}
	m.t.Errorf("no script for %.2000q", r.Task)
	return say("unscripted"), m.count
}

func (m *messages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request, err := parse(body)
	if err != nil || r.URL.Path != "/v1/messages" {
		m.t.Errorf("%s: %v", r.URL, err)
		return
	}
	next, number := m.admit(asked{request, r.Header})
	reply := next(asked{request, r.Header})
	if reply.Hang || reply.After != nil {
		select {
		case <-reply.After:
		case <-r.Context().Done():
			return
		}
	}
	quote := func(text string) []byte { quoted, _ := json.Marshal(text); return quoted }
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
		fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","message":%s}}`, quote(reply.Text))
		return
	}

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(event, fields string) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", event, event, fields)
	}
	index, stop := 0, "end_turn"
	block := func(start, delta string) {
		send("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, index, start))
		send("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":%s`, index, delta))
		send("content_block_stop", fmt.Sprintf(`,"index":%d`, index))
		index++
	}
	send("message_start", fmt.Sprintf(`,"message":{"id":"msg_%d","type":"message","role":"assistant","model":%q,"content":[],`+
		`"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":1}}`, number, request.Model, inputTokens, cachedTokens))
	if reply.Text != "" {
		block(`{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%s}`, quote(reply.Text)))
	}
	if reply.Raw != "" { // it takes the place of the rest
		fmt.Fprint(w, reply.Raw)
		return
	}
	for i, call := range reply.Calls {
		args, _ := json.Marshal(call.Args)
		stop = "tool_use"
		block(fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d_%d","name":%q,"input":{}}`, number, i, call.Name),
			fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, quote(string(args))))
	}
	send("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, stop, outputTokens))
	send("message_stop", "")
}
