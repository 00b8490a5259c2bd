package actors

import (
	"errors"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// What fits a model is known in three ways, and the least counts: by its settings, by what its server has reported,
// which holds for every agent, and by what it has refused of one agent's text, whose tokens can only be estimated.

// bytesPerToken errs on the side of too many tokens for English and for code.
const bytesPerToken = 3

// window is a model's, or what its server has reported if that is smaller.
func (h *hub) window(m config.Model) int {
	if reported, ok := h.windows.Load(m.Name()); ok {
		return min(m.Window, reported.(int))
	}
	return m.Window
}

// measured returns a model with that window, or a smaller one
// if this agent's text has proved to take more tokens than estimated.
func (w *worker) measured(m config.Model) config.Model {
	window := w.c.rt.window(m)
	if refused, ok := w.refused.Load(m.Name()); ok {
		window = min(window, refused.(int))
	}
	if window < m.Window {
		m.Window, m.MaxOutput = window, min(m.MaxOutput, window/4)
	}
	return m
}

// room is the input that a window leaves beside the model's reply.
func room(m config.Model, window int) int { return window - min(m.MaxOutput, window/4) }

func (th *thought) fits(m config.Model) bool { return th.size <= room(m, m.Window) }

// learn notes that a model has refused the history.
func (th *thought) learn(m config.Model, full *supervision.ModelError) {
	window, now := th.size*9/10, th.measured(m)
	switch {
	case now.MaxOutput < m.MaxOutput && th.fits(now): // some servers count the output cap, which is lower now
		return
	case full.Window > 0 && full.Input > full.Window:
		window = th.size * full.Window / full.Input
	}
	th.refused.Store(m.Name(), min(window, now.Window))
}

func overflow(err error) *supervision.ModelError {
	if failure, ok := errors.AsType[*supervision.ModelError](err); ok && failure.Cause == supervision.Overflow {
		return failure
	}
	return nil
}

// resultRoom is how many bytes of results one step may add: about a third of the model's window.
func (w *worker) resultRoom(k *kit) int {
	if len(k.models) == 0 {
		return 128_000
	}
	m := w.measured(k.models[0])
	return min(m.Window*3/2, (room(m, m.Window)*bytesPerToken-k.fixed)*2/3)
}

// estimate is a generous guess at a call's input, in tokens, from the size of its prompt and tools.
func estimate(size int, history []agent.Message) int {
	for i := range history {
		size += history[i].Size()
	}
	return size / bytesPerToken
}

// choreInput is how many bytes a reflection or a summary on that model may be given. A task's text is never compacted.
func (r *Runtime) choreInput(model string, most int) int {
	m, err := r.cfg.ResolveModel(model)
	if err != nil {
		return most
	}
	return min(most, room(m, r.window(m))*bytesPerToken*2/3)
}
