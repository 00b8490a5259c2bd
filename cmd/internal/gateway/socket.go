package gateway

import (
	"context"
	"net/http"
	"sync"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/supervision"
)

// A wish is a client's message: "watch" a conversation from After, in place of any other, or "send" it a Text.
type wish struct {
	Type         string `json:"type"`
	Conversation string `json:"conversation"`
	After        uint32 `json:"after,omitempty"`
	// Last, unless zero, has a watch pass over all but that many of the journal's entries so far.
	Last uint32 `json:"last,omitempty"`
	Text string `json:"text,omitempty"`
	ID   string `json:"id,omitempty"`
}

// A frame is the server's message: an "event", a "snapshot", a "draft", or "accepted", "skipped" or "error" for a wish.
type frame struct {
	Type string `json:"type"`
	// ID and Conversation are those of the wish that it answers.
	ID           string        `json:"id,omitempty"`
	Conversation string        `json:"conversation,omitempty"`
	Event        *actors.Event `json:"event,omitempty"`
	// HTML is what an event or a draft says, rendered.
	HTML     string           `json:"html,omitempty"`
	Snapshot *actors.Snapshot `json:"snapshot,omitempty"`
	// Partial marks a snapshot that has only the tasks of open requests.
	Partial bool     `json:"partial,omitempty"`
	Receipt *receipt `json:"receipt,omitempty"`
	Status  int      `json:"status,omitempty"`
	Error   string   `json:"error,omitempty"`
}

type socket struct {
	*Gateway
	conn    *websocket.Conn
	request *http.Request
	// end closes the connection.
	end context.CancelFunc
	// unwatch returns once nothing more will be written about the conversation that is being watched.
	unwatch func()
}

func (g *Gateway) openSocket() handler {
	decode := decoder[wish]()
	return func(w http.ResponseWriter, r *http.Request) error {
		// The origin has been checked, by the rule for every route.
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true, Subprotocols: []string{"aetheel"}})
		if err != nil {
			return nil // Accept has answered
		}
		g.metrics.streams.Inc()
		defer g.metrics.streams.Dec()
		ctx, end := g.untilClose(r.Context())
		s := &socket{Gateway: g, conn: conn, request: r, end: end, unwatch: func() {}}
		var beating sync.WaitGroup
		context.AfterFunc(ctx, func() { _ = conn.CloseNow() })
		beating.Go(func() { s.beat(ctx) })
		s.listen(ctx, decode)
		end()
		s.unwatch()
		beating.Wait()
		return nil
	}
}

func (s *socket) listen(ctx context.Context, decode func([]byte) (wish, error)) {
	s.conn.SetReadLimit(maxBody)
	for {
		_, data, err := s.conn.Read(ctx)
		if err != nil {
			return
		}
		w, err := decode(data)
		if over := s.limits.take(owner, s.request.RemoteAddr); over != nil {
			err = over
		}
		if err == nil {
			err = s.grant(ctx, w)
		}
		if err != nil {
			why := s.explain(s.request, err)
			s.answer(w, frame{Type: "error", Status: why.status, Error: why.Message})
		}
	}
}

func (s *socket) grant(ctx context.Context, w wish) error {
	switch {
	case w.Conversation == "":
		return refuse(http.StatusBadRequest, "name a conversation")
	case w.Type == "send" && w.After == 0 && w.Last == 0:
		accepted, err := s.send(ctx, s.rt, actors.Prompt{Conversation: w.Conversation, ID: w.ID, Text: w.Text, Origin: origin})
		if err == nil {
			s.answer(w, frame{Type: "accepted", Receipt: &accepted})
		}
		return err
	case w.Type == "watch" && w.Text == "":
		s.unwatch()
		s.unwatch = s.watch(ctx, w)
		return nil
	}
	return refuse(http.StatusBadRequest, `the type must be "send", with a text, or "watch"`)
}

// answer drops a client that does not take the frame in time.
func (s *socket) answer(w wish, f frame) {
	f.ID, f.Conversation = w.ID, w.Conversation
	ctx, cancel := context.WithTimeout(s.streams, s.stall)
	defer cancel()
	if wsjson.Write(ctx, s.conn, f) != nil {
		s.end()
	}
}

func (s *socket) beat(ctx context.Context) {
	for supervision.Sleep(ctx, heartbeat) {
		waiting, cancel := context.WithTimeout(ctx, s.stall+heartbeat)
		if s.conn.Ping(waiting) != nil {
			s.end()
		}
		cancel()
	}
}
