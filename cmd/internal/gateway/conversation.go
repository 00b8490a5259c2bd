package gateway

import (
	"context"
	"net/http"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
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
	ticket, err := rt.Send(ctx, p)
	return receiptFor(ticket), err
}
