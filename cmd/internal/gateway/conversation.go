package gateway

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

type message struct {
	Text string `json:"text"`
	ID   string `json:"id,omitempty"`
}

// A receipt says that a request is on disk.
type receipt struct {
	Conversation string `json:"conversation"`
	Request      int64  `json:"request"`
	// After is where to start the event stream, to see this request from its beginning.
	After    int64 `json:"after"`
	Repeated bool  `json:"repeated"`
}

func receiptFor(t actors.Ticket) receipt {
	return receipt{t.Conversation, t.Request, t.After, t.Repeated}
}

func (g *Gateway) postMessage(r *http.Request, m message) (receipt, error) {
	return g.send(r.Context(), g.rt, actors.Prompt{Conversation: r.PathValue("id"), ID: m.ID, Text: m.Text, Origin: origin})
}

func (g *Gateway) send(ctx context.Context, rt *aetheel.Runtime, p actors.Prompt) (receipt, error) {
	if err := g.admitting(); err != nil {
		return receipt{}, err
	}
	began := time.Now()
	ticket, err := rt.Send(ctx, p)
	if err == nil {
		g.metrics.stored.Observe(time.Since(began).Seconds())
	}
	return receiptFor(ticket), err
}

func (g *Gateway) resume(r *http.Request, _ struct{}) (receipt, error) {
	if err := g.admitting(); err != nil {
		return receipt{}, err
	}
	ticket, err := g.rt.Resume(r.Context(), r.PathValue("id"), actors.Choices{})
	return receiptFor(ticket), err
}

type answer struct {
	Question int64          `json:"question"`
	Verdict  actors.Verdict `json:"verdict,omitempty"`
	Text     string         `json:"text,omitempty"`
}

func (g *Gateway) postAnswer(r *http.Request, a answer) (struct{}, error) {
	return struct{}{}, g.rt.Answer(r.Context(), r.PathValue("id"), a.Question, actors.Response{Verdict: a.Verdict, Text: a.Text, By: origin})
}

const maxListed = 1000

func (g *Gateway) listConversations(r *http.Request) ([]actors.ConversationInfo, error) {
	limit, err := number("limit", r.URL.Query().Get("limit"), 100)
	if err != nil || limit < 1 || limit > maxListed {
		return nil, refuse(http.StatusBadRequest, "limit must be from 1 to %d", maxListed)
	}
	return g.rt.Select(r.Context(), persistence.Selection{Limit: int(limit)})
}

func (g *Gateway) inspect(r *http.Request) (actors.Snapshot, error) {
	s, err := g.rt.Inspect(r.Context(), r.PathValue("id"))
	s.Tasks, s.Questions = orEmpty(s.Tasks), orEmpty(s.Questions)
	return s, err
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// A step is one message of a transcript, without a provider's opaque blocks.
type step struct {
	Role   agent.Role `json:"role"`
	Text   string     `json:"text"`
	HTML   string     `json:"html,omitempty"`
	Calls  []toolCall `json:"calls,omitempty"`
	Images int        `json:"images,omitempty"`
}

type toolCall struct {
	Name string `json:"name"`
	Args string `json:"args"`
}

func (g *Gateway) transcript(r *http.Request) ([]step, error) {
	last, err := number("last", r.URL.Query().Get("last"), math.MaxInt64)
	if err != nil {
		return nil, err
	}
	history, err := g.rt.History(r.Context(), r.PathValue("id"))
	history = history[max(int64(len(history))-last, 0):]
	steps := make([]step, len(history))
	for i, m := range history {
		if steps[i] = (step{Role: m.Role, Text: m.Text, Images: len(m.Images)}); m.Role == agent.Assistant {
			steps[i].HTML = render(m.Text)
		}
		for _, call := range m.Calls {
			steps[i].Calls = append(steps[i].Calls, toolCall{call.Name, call.Args})
		}
	}
	return steps, err
}
