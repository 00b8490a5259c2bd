package actors

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// routedFor begins the ModelSource of a model that [model.routing] chose.
const routedFor = "routed: "

// A route is a model of [model.routing], and the reason to take it. The zero value is the default model.
type route struct{ model, reason string }

// The words that routing goes by. They are English: other text stays with the default model.
const (
	deepWords = " design architect architecture analyse analyze analysis prove proof derive theorem trade-off trade-offs tradeoff tradeoffs " +
		"diagnose algorithm complexity strategy "
	askingWords = " what what's who who's whom when where which is are was were does do did how "
	// A question with one of these is about the work at hand, or wants more than a fact.
	involvedWords = " why should could would best wrong this that these those it they them here my our we i you your " +
		"project repo repository file files code function test tests bug error fix change "
)

// routeFor sorts a text by its words alone, so that no model call is spent on it.
func routeFor(routing config.Routing, text string) route {
	if routing.Quick == "" && routing.Reasoning == "" {
		return route{}
	}
	text = strings.ToLower(strings.TrimSpace(text[:min(len(text), 4096)]))
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '\'' })
	among := func(list string) func(string) bool {
		return func(word string) bool { return strings.Contains(list, " "+word+" ") }
	}
	var to route
	switch deep := slices.IndexFunc(words, among(deepWords)); {
	case deep >= 0:
		to = route{routing.Reasoning, routedFor + `reasoning, for the word "` + words[deep] + `"`}
	case strings.Contains(text, "step by step"):
		to = route{routing.Reasoning, routedFor + `reasoning, for "step by step"`}
	case len(words) >= 3 && len(words) <= 20 && among(askingWords)(words[0]) && !slices.ContainsFunc(words, among(involvedWords)) &&
		!strings.ContainsAny(strings.TrimRight(text, "?."), "\n`/\\._?(){}"):
		to = route{routing.Quick, routedFor + "quick, for a short factual question"}
	}
	if to.model == "" {
		return route{}
	}
	return to
}

// route returns the models to try. A history that outgrows the agent's own model goes to the first larger one that
// it fits, or else to the largest, so that no small model ever compacts what a larger one could read.
func (th *thought) route() (models []config.Model) {
	kit := th.kit
	for _, m := range kit.models {
		models = append(models, th.measured(m))
	}
	reason := kit.ModelSource
	for _, larger := range kit.larger {
		if m := th.measured(larger.Model); !th.stay && !th.fits(models[0]) && m.Window > models[0].Window {
			reason = routedFor + larger.key + ", as the input outgrows " + kit.Model
			models = append([]config.Model{m}, slices.DeleteFunc(models[1:], func(other config.Model) bool { return other.Name() == m.Name() })...)
		}
	}
	th.choice = Routed{th.t.Task, models[0].Name(), reason}
	return models
}

// announce records which model is about to be asked, unless it is the one that the agent has been shown to have.
func (th *thought) announce(m config.Model) {
	now := th.choice
	if m.Name() != now.Model {
		now.Model, now.Reason = m.Name(), "fallback, as "+now.Model+" has failed"
	}
	usual := now.Model == th.kit.Model && !strings.HasPrefix(now.Reason, routedFor)
	if usual && len(th.kit.models)+len(th.kit.larger) == 1 {
		return
	}
	_ = th.do(func() {
		if now != th.t.routed && (!usual || th.t.routed != Routed{}) {
			th.c.add(th.t, now)
		}
	})
}

// turnBack gives up on the larger models if err is the failure of one, and reports whether it was.
func (th *thought) turnBack(tried config.Model, err error) bool {
	if _, failed := errors.AsType[*supervision.ModelError](err); !failed || th.stay || tried.Name() == th.kit.Model {
		return false
	}
	th.stay = true
	return true
}

// promises reports whether the history may get through to next, though it did not to the model that was tried.
func (th *thought) promises(next, tried config.Model) bool {
	return th.fits(next) && (next.Name() != tried.Name() || next.MaxOutput < tried.MaxOutput)
}
