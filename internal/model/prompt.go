package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/aetheel/aetheel/actors/agent"
)

// A prompt is a system prompt and its tools, encoded once for all the chats that have them.
type prompt struct {
	wire   wire
	system string
	specs  []agent.ToolSpec

	tools, opening []byte
	err            error
	// toolless returns the opening for a model that cannot call tools.
	toolless func() []byte
}

func newPrompt(w wire, system string, specs []agent.ToolSpec) *prompt {
	p := &prompt{wire: w, system: system, specs: specs, opening: w.opening(system)}
	p.toolless = sync.OnceValue(func() []byte {
		if !agent.CanDelegateWith(specs) {
			return p.opening
		}
		return w.opening(system + "\n\n" + agent.TagGuide)
	})
	var list []byte
	for _, s := range specs {
		if len(s.Schema) == 0 {
			s.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		if !isObject(string(s.Schema)) {
			p.err = fmt.Errorf("the schema of tool %s is not a JSON object", s.Name)
			return p
		}
		if !bytes.Contains(s.Schema, []byte(`"properties"`)) && bytes.Contains(s.Schema, []byte(`"object"`)) { // OpenAI insists
			s.Schema = append([]byte(`{"properties":{},`), bytes.TrimSpace(s.Schema)[1:]...)
		}
		list = append(list, w.tool(s)...)
	}
	if len(list) > 0 {
		p.tools = fmt.Appendf(nil, `,"tools":[%s]`, list[1:])
	}
	return p
}

// A promptCache remembers the latest prompts. A chat keeps its own alive after the cache has dropped it.
type promptCache struct {
	mu     sync.Mutex
	latest [64]*prompt
	next   int
}

func (c *promptCache) get(w wire, system string, specs []agent.ToolSpec) *prompt {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range &c.latest {
		if p != nil && p.wire == w && p.system == system && slices.EqualFunc(p.specs, specs, sameSpec) {
			return p
		}
	}
	p := newPrompt(w, system, specs)
	c.latest[c.next], c.next = p, (c.next+1)%len(c.latest)
	return p
}

func sameSpec(a, b agent.ToolSpec) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Schema, b.Schema)
}
