package model

import (
	"encoding/json"
	"iter"

	"github.com/aetheel/aetheel/actors/agent"
)

// kept is the Opaque of a reply from Responses or Messages. It shares no key with chat's [reasoning], so a model
// that has changed its API is sent none of what it made under another.
type kept struct {
	Responses []block `json:"responses,omitempty"`
	Messages  []block `json:"messages,omitempty"`
	// Phase says whether the text of a response was commentary or the answer.
	Phase string `json:"phase,omitempty"`
}

// A block is reasoning that must go back whole, and in its place among the reply's text and calls.
type block struct {
	AfterText  bool            `json:"after_text,omitempty"`
	AfterCalls int             `json:"after_calls,omitempty"`
	JSON       json.RawMessage `json:"block"`
}

func keptIn(m agent.Message) (k kept) {
	if len(m.Opaque) > 0 {
		_ = json.Unmarshal(m.Opaque, &k) // the message is worth sending without it
	}
	return k
}

func (k kept) opaque() json.RawMessage {
	if len(k.Responses)+len(k.Messages) == 0 && k.Phase == "" {
		return nil
	}
	return add(nil, k)[1:]
}

// A piece of a reply is one of these.
type piece struct {
	block json.RawMessage
	call  *agent.ToolCall
	text  string
}

// inOrder yields a reply's pieces as they came. The last is never a block, which providers refuse.
func inOrder(m agent.Message, blocks []block) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		var said []piece
		if !isBlank(m.Text) || len(m.Calls) == 0 {
			said = append(said, piece{text: orBlank(m.Text)})
		}
		texts, next := len(said), 0
		for i := range m.Calls {
			said = append(said, piece{call: &m.Calls[i]})
		}
		for i, p := range said {
			for ; next < len(blocks) && blocks[next].follows(texts) <= i; next++ {
				if b := blocks[next].JSON; opensObject(string(b)) && !yield(piece{block: b}) {
					return
				}
			}
			if !yield(p) {
				return
			}
		}
	}
}

// follows counts the pieces before b, in a reply whose text is so many pieces.
func (b block) follows(texts int) int {
	if b.AfterText || b.AfterCalls > 0 {
		return texts + b.AfterCalls
	}
	return 0
}
