package model

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

const (
	// blank stands in for empty text, which many providers refuse.
	blank = "(empty)"
	// unseen stands in for an image that the model cannot be sent.
	unseen = "[An image was left out here, because this model cannot view it.]"
	// idLength letters and digits make a call id that every provider accepts. Mistral accepts no other.
	idLength = 9
	// imageTokens is about what providers count for a large image.
	imageTokens = 1600
)

// A transcript is a history as one model is sent it. Each message is encoded once.
type transcript struct {
	model   string
	wire    wire
	dialect *config.Dialect
	// Messages before these indexes go without their images, and without their reasoning.
	imagesFrom, reasoningFrom int

	parts [][]byte // each begins with a comma
	count int      // of the messages in parts
	heard [2]int   // the lengths of parts after the last two runs of messages between replies
	sent  map[string]bool
	ids   []sentID // of the latest reply's calls
}

type sentID struct{ was, is string }

// rewound is t with nothing encoded.
func (t *transcript) rewound() transcript {
	return transcript{model: t.model, wire: t.wire, dialect: t.dialect, imagesFrom: t.imagesFrom, reasoningFrom: t.reasoningFrom}
}

// extend encodes the messages that are new since the last call.
func (t *transcript) extend(history []agent.Message) {
	for t.count < len(history) {
		if m := history[t.count]; m.Role == agent.Assistant {
			t.parts = append(t.parts, t.wire.said(t, t.portable(m)))
			t.count++
		} else {
			t.hear(history)
		}
	}
}

// hear encodes the whole run of messages between two replies, so that a wire can join them: some demand that roles alternate.
func (t *transcript) hear(history []agent.Message) {
	first := t.count
	for first > 0 && history[first-1].Role != agent.Assistant {
		first--
	}
	if first < t.count { // the run has grown
		t.parts = t.parts[:len(t.parts)-1]
	} else {
		t.heard = [2]int{t.heard[1], len(t.parts) + 1}
	}
	var results, users []agent.Message
	for t.count = first; t.count < len(history) && history[t.count].Role != agent.Assistant; t.count++ {
		m := history[t.count]
		if t.count < t.imagesFrom && len(m.Images) > 0 {
			m.Text, m.Images = strings.TrimLeft(m.Text+strings.Repeat("\n"+unseen, len(m.Images)), "\n"), nil
		}
		if m.Role != agent.Tool {
			users = append(users, m)
			continue
		}
		if i := slices.IndexFunc(t.ids, func(id sentID) bool { return id.was == m.CallID }); i >= 0 {
			m.CallID = t.ids[i].is
		}
		results = append(results, m)
	}
	t.parts = append(t.parts, t.wire.heard(t, results, users))
}

// portable returns a reply as this model may be sent it, whichever made it. A model keeps its own call ids where its
// API allows, since some read meaning in them. Others become ones that fit every provider and differ from turn to turn.
func (t *transcript) portable(m agent.Message) agent.Message {
	own := m.Model == t.model
	if !own || t.count < t.reasoningFrom {
		m.Opaque = nil
	}
	m.Calls, t.ids = slices.Clone(m.Calls), t.ids[:0]
	if t.sent == nil && len(m.Calls) > 0 {
		t.sent = map[string]bool{}
	}
	for i := range m.Calls {
		c := &m.Calls[i]
		was := c.ID
		if !own || was == "" || !t.wire.keepsID(was, t.sent[was]) {
			sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", t.count, was))
			c.ID = base32.StdEncoding.EncodeToString(sum[:])[:idLength]
		}
		t.sent[c.ID], t.ids = true, append(t.ids, sentID{was, c.ID})
		c.Name = wellFormed(c.Name)
		if c.Args = strings.ToValidUTF8(c.Args, "\uFFFD"); !isObject(c.Args) {
			c.Args = "{}"
		}
		if !own || !isObject(string(c.Opaque)) {
			c.Opaque = nil
		}
	}
	return m
}

// wellFormed fits a name to the pattern that providers demand. A model may have called a tool that does not exist.
func wellFormed(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	return name[:min(len(name), 64)]
}

// images counts those that are sent, and the bytes that they take.
func (t *transcript) images(history []agent.Message) (count, size int) {
	for i := t.imagesFrom; i < len(history); i++ {
		for _, image := range history[i].Images {
			count, size = count+1, size+base64.StdEncoding.EncodedLen(len(image.Data))
		}
	}
	return count, size
}

// appendTo adds the transcript to a request. One cache mark ends it. Another is where the last request had its own,
// which a server would not look far enough back to find after many calls at once.
func (t *transcript) appendTo(request [][]byte) [][]byte {
	from := 0
	for _, end := range t.heard {
		if end > 0 && t.wire.marks() {
			request = append(append(request, t.parts[from:end-1]...), unmarked(t.parts[end-1]), []byte(cacheMark))
			from = end
		}
	}
	return append(request, t.parts[from:]...)
}

// joined makes one message of several.
func joined(messages []agent.Message) agent.Message {
	all := messages[0]
	for _, m := range messages[1:] {
		all.Text, all.Images = all.Text+"\n\n"+m.Text, slices.Concat(all.Images, m.Images)
	}
	return all
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func orBlank(text string) string {
	if isBlank(text) {
		return blank
	}
	return text
}
