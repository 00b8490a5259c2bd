package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"strings"

	fastjson "github.com/goccy/go-json"
	openai "github.com/sashabaranov/go-openai"

	"github.com/aetheel/aetheel/actors/agent"
)

const (
	// blank stands in for empty text, which many providers refuse.
	blank = "(empty)"
	// bridge is said for the assistant where a dialect lets no user message follow a tool result.
	bridge = "Noted."
	// idLength letters and digits make a call id that every provider accepts. Mistral accepts no other.
	idLength = 9
)

// A transcript is a history as one model is sent it. Each message is encoded once.
type transcript struct {
	model   string
	dialect *dialect

	parts [][]byte // each begins with a comma
	count int      // of the messages in parts
	turn  int      // index of the latest assistant message
}

// extend encodes the messages that are new since the last call.
func (t *transcript) extend(history []agent.Message) {
	for i := t.count; i < len(history); i++ {
		switch m := history[i]; m.Role {
		case agent.Assistant:
			t.turn = i
			t.parts = append(t.parts, t.assistant(m))
		case agent.Tool:
			id := t.callID(history[t.turn], m.CallID)
			t.parts = append(t.parts, message{Role: string(m.Role), Content: orBlank(m.Text), CallID: id}.encode())
		default:
			i = t.users(history, i)
		}
	}
	t.count = len(history)
}

// users encodes the run of user messages around i as one, since some chat templates demand that roles alternate.
// It returns the index of the run's last.
func (t *transcript) users(history []agent.Message, i int) int {
	first, last := i, i
	for first > 0 && history[first-1].Role == agent.User {
		first--
	}
	for last+1 < len(history) && history[last+1].Role == agent.User {
		last++
	}
	if first < i {
		t.parts = t.parts[:len(t.parts)-1]
	} else if t.dialect.needsBridge && i > 0 && history[i-1].Role == agent.Tool {
		t.parts = append(t.parts, plain(openai.ChatMessageRoleAssistant, bridge))
	}
	var texts []string
	for _, m := range history[first : last+1] {
		texts = append(texts, m.Text)
	}
	t.parts = append(t.parts, plain(openai.ChatMessageRoleUser, strings.Join(texts, "\n\n")))
	return last
}

func (t *transcript) assistant(m agent.Message) []byte {
	own := m.Model == t.model
	out := message{Role: string(m.Role), Content: orBlank(m.Text)}
	if own && len(m.Opaque) > 0 && !t.dialect.noReasoning {
		_ = json.Unmarshal(m.Opaque, &out.reasoning) // the message is worth sending without it
	}
	if len(m.Calls) == 0 {
		return out.encode()
	}
	if out.Content != m.Text {
		out.Content = ""
	}
	if t.dialect.needsReasoning {
		out.Thought = cmp.Or(out.Thought, new(""))
	}
	for i, c := range m.Calls {
		sent := call{ID: t.callID(m, c.ID), Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: c.Name, Arguments: "{}"}}
		if isObject(c.Args) {
			sent.Function.Arguments = c.Args
		}
		if own && isObject(string(c.Opaque)) {
			sent.Extra = c.Opaque
		} else if !own && i == 0 {
			sent.Extra = json.RawMessage(t.dialect.signature)
		}
		out.Calls = append(out.Calls, sent)
	}
	return out.encode()
}

// callID leaves a model its own ids, in which some read meaning. Another model's become ones that fit every provider
// and differ from turn to turn.
func (t *transcript) callID(by agent.Message, id string) string {
	if by.Model == t.model && id != "" {
		return id
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", t.turn, id))
	return base32.StdEncoding.EncodeToString(sum[:])[:idLength]
}

// A message is go-openai's ChatCompletionMessage with the fields that it lacks.
type message struct {
	Role    string `json:"role"`
	Content string `json:"content,omitempty"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
	reasoning
}

type call struct {
	ID       string              `json:"id"`
	Type     openai.ToolType     `json:"type"`
	Function openai.FunctionCall `json:"function"`
	Extra    json.RawMessage     `json:"extra_content,omitempty"`
}

func plain(role, text string) []byte { return message{Role: role, Content: orBlank(text)}.encode() }

func (m message) encode() []byte {
	b, err := fastjson.MarshalWithOption(&m, fastjson.DisableHTMLEscape())
	if err != nil {
		panic(err) // a message holds only strings and JSON that was checked
	}
	return append(append(make([]byte, 0, len(b)+1), ','), b...)
}

func orBlank(text string) string {
	if strings.TrimSpace(text) == "" {
		return blank
	}
	return text
}

func isObject(s string) bool { return opensObject(s) && json.Valid([]byte(s)) }

func opensObject(s string) bool { return strings.HasPrefix(strings.TrimSpace(s), "{") }
