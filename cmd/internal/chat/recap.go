package chat

import (
	"context"

	"github.com/aetheel/aetheel/actors"
)

const (
	recapEntries = 6
	recapRunes   = 2000 // of each
)

// recap returns the last things said in a conversation.
func (t *talk) recap(ctx context.Context, name string) (recent []entry, err error) {
	remarks, err := t.session.Runtime.Transcript(ctx, name)
	for _, r := range remarks[max(len(remarks)-recapEntries, 0):] {
		e := entry{kind: said, who: r.Speaker, text: r.Text, past: true}
		if r.Speaker == actors.UserName {
			e.kind, e.who = typed, ""
		}
		if runes := []rune(e.text); len(runes) > recapRunes {
			e.text = string(runes[:recapRunes]) + "…"
		}
		recent = append(recent, e)
	}
	return recent, err
}
