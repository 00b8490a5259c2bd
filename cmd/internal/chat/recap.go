package chat

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

const (
	recapEntries = 6
	recapRunes   = 2000 // of each
)

// recap returns the last things said in a conversation. It reads the journal itself, as the runtime's events leave
// out what the user said.
func recap(ctx context.Context, home, name string) (recent []entry, err error) {
	store, err := sqlite.Open(ctx, home)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	conversation, err := store.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	types := []string{agent.Heard{}.Type(), agent.Say{}.Type(), actors.Message{}.Type(), actors.TaskStarted{}.Type()}
	err = store.Read(ctx, conversation.ID, persistence.Filter{Types: types}, func(r persistence.Record) error {
		var e struct {
			Text, Agent string
			Genre       agent.Genre
			Role        actors.Role
		}
		err := json.Unmarshal(r.Payload, &e)
		switch {
		case r.Actor == lead && e.Genre == agent.Prompt:
			recent = append(recent, entry{kind: typed, text: e.Text})
		case e.Role == actors.Direct:
			recent = append(recent, entry{kind: typed, text: "@" + e.Agent + " " + e.Text})
		case r.Actor == lead && r.Type == agent.Say{}.Type():
			recent = append(recent, entry{kind: said, who: lead, text: e.Text})
		case r.Type == actors.Message{}.Type() && e.Text != "":
			recent = append(recent, entry{kind: said, who: e.Agent, text: e.Text})
		}
		recent = slices.Delete(recent, 0, max(len(recent)-recapEntries, 0))
		return err
	})
	for i, e := range recent {
		recent[i].past = true
		if runes := []rune(e.text); len(runes) > recapRunes {
			recent[i].text = string(runes[:recapRunes]) + "…"
		}
	}
	return recent, err
}
