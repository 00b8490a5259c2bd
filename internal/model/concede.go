package model

import (
	"net/http"
	"slices"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/supervision"
)

// features are what a request can do without, for a model that lacks them.
type features struct {
	tools      bool
	encryption bool // of reasoning, which OpenAI refuses of a model that has none
	effort     bool // which Anthropic refuses of its older models
}

// concede leaves out of later requests what a failure may be about. It reports whether there was anything.
// Otherwise one image, or reasoning signed under another key, would fail every request of a conversation.
func (t *talk) concede(e *supervision.ModelError, history []agent.Message) bool {
	rejected := e.Cause == supervision.Rejected
	switch {
	case rejected && mentions(e.Message, "does not support tools", "does not support function calling",
		"no endpoints found that support tool use", "`tool calling` is not supported", "`tools` is not supported"):
		return t.refuse(func(f *features) { f.tools = true })
	case rejected && mentions(e.Message, "encrypted content is not supported"):
		return t.refuse(func(f *features) { f.encryption = true })
	case rejected && mentions(e.Message, "adaptive thinking is not supported", "does not support the effort parameter"):
		return t.refuse(func(f *features) { f.effort = true })
	case rejected && mentions(e.Message, "encrypted", "items are not persisted", "type 'reasoning'", "thinking` block", "thinking block") && t.dropReasoning(history):
		return true
	case rejected && hasStatus(e, http.StatusBadRequest, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity),
		e.Cause == supervision.Overflow && hasStatus(e, http.StatusRequestEntityTooLarge),
		(rejected || e.Cause == supervision.Outage) && mentions(e.Message, "image", "multimodal"):
		return t.dropImages(history)
	}
	return false
}

// refuse notes a lack for every talk with the model. Each asks again once, since another may have noted it meanwhile.
func (t *talk) refuse(lack func(*features)) bool {
	before := t.refused
	lack(&t.refused)
	t.client.learn(t.history.model, func(l *lessons) { lack(&l.refused) })
	return t.refused != before
}

func (t *talk) dropImages(history []agent.Message) bool {
	if count, _ := t.history.images(history); count == 0 {
		return false
	}
	t.history = t.history.rewound()
	t.history.imagesFrom = len(history)
	return true
}

func (t *talk) dropReasoning(history []agent.Message) bool {
	sent := history[min(t.history.reasoningFrom, len(history)):]
	if !slices.ContainsFunc(sent, func(m agent.Message) bool { return m.Model == t.history.model && len(m.Opaque) > 0 }) {
		return false
	}
	t.history = t.history.rewound()
	t.history.reasoningFrom = len(history)
	return true
}
