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

// measured returns a model with the window that its server has reported, where that is smaller, and smaller again
// if this agent's text has proved to take more tokens than estimated.
func (w *worker) measured(m config.Model) config.Model {
	window := m.Window
	if reported, ok := w.c.rt.windows.Load(m.Name()); ok {
		window = min(window, reported.(int))
	}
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

// estimate is a generous guess at a call's input, in tokens.
func (k *kit) estimate(history []agent.Message) int {
	size := k.fixed
	for i := range history {
		size += history[i].Size()
	}
	return size / bytesPerToken
}
