package claude

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
)

// toolName is the private tool that runs the CLI, and the label of its call.
const toolName = "Claude"

// maxShown caps each message but a prompt, and maxRecap the history that the CLI is told of.
const (
	maxShown = 64 << 10
	maxRecap = 96 << 10
)

// An order is the tool's arguments.
type order struct {
	// Batches are oldest first. All but the last are from runs that did not finish, which may have delivered them.
	Batches []batch `json:"batches"`
	// Recap is the history that was made without this agent's CLI.
	Recap string `json:"recap,omitempty"`
	// Turns counts the replies that earlier runs have used of max_turns.
	Turns int `json:"turns,omitempty"`
}

// A batch is an inbox, worded for the model.
type batch struct {
	Run    int           `json:"run"`
	Text   string        `json:"text"`
	Images []agent.Image `json:"images,omitempty"`
}

// An outcome is the tool's result. A run that fails has one too.
type outcome struct {
	Text    string `json:"text"`
	Error   string `json:"error,omitempty"`
	Limited bool   `json:"limited,omitempty"`
	Turns   int    `json:"turns"`
}

// memory is what the kind saves.
type memory struct {
	Runs int `json:"runs"`
	// Turn is the lead's turn that the last run belongs to, and Known how much of the history the CLI has.
	Turn  int `json:"turn,omitempty"`
	Known int `json:"known"`
	Turns int `json:"turns,omitempty"`
	// Asked says that the last run has a question to answer, and Reports that its text replaces the Report.
	Asked   bool   `json:"asked,omitempty"`
	Reports bool   `json:"reports,omitempty"`
	Report  string `json:"report,omitempty"`
}

// kind runs the CLI once for each inbox, until there is neither mail nor a child to wait for.
type kind struct{}

func (kind) Decide(s *agent.State) []agent.Decision {
	if s.Finishing || s.Pending > 0 {
		return nil
	}
	m, call := decode[memory](s.Saved), s.Call(toolName)
	spent := s.MaxTurns > 0 && m.Turns >= s.MaxTurns && !has(s, agent.Report)
	switch {
	case call != nil && m.Turn == s.Ended:
		return m.conclude(s, call)
	case s.Owing() || s.Woken() && (!spent || s.Children > 0):
		return m.start(s, call)
	case s.Lead || s.Children > 0:
		return nil
	}
	return []agent.Decision{agent.Finish{Status: agent.Done, Text: m.Report}}
}

// start hands the inbox to the CLI. last, unless nil, is the run of a turn that was cut short.
func (m memory) start(s *agent.State, last *agent.Call) []agent.Decision {
	m.Runs, m.Turn = m.Runs+1, s.Ended
	m.Asked, m.Reports = has(s, agent.Question), has(s, agent.Prompt) || has(s, agent.Report)
	next := batch{Run: m.Runs}
	var parts []string
	for _, mail := range s.Inbox {
		parts, next.Images = append(parts, mail.Show(maxShown)), append(next.Images, mail.Images...)
	}
	if note := m.note(s); note != "" {
		parts = append(parts, "[Notice] "+note)
	}
	next.Text = cmp.Or(strings.Join(parts, "\n\n"), "[Notice] Go on, and give your answer.")

	o := order{Recap: recap(s.History[min(m.Known, len(s.History)):]), Turns: m.Turns}
	if last != nil && s.Owing() {
		unfinished := decode[order]([]byte(last.Args))
		o.Batches, o.Recap = unfinished.Batches, unfinished.Recap+o.Recap
	}
	o.Batches = append(o.Batches, next)

	// Calls that another engine left open need their results, for the history to stay one that a model takes.
	log := slices.DeleteFunc(s.Transcript(maxShown)[len(s.History):], func(m agent.Message) bool { return m.Role != agent.Tool })
	log = append(log, agent.Message{Role: agent.User, Text: next.Text})
	m.Known = len(s.History) + len(log)
	return []agent.Decision{agent.Save{Data: encode(m), Forget: true, Log: log}, agent.Use{Name: toolName, Args: string(encode(o)), Label: toolName}}
}

// note says what becomes of a subagent's next text, where that is not plain.
func (m memory) note(s *agent.State) string {
	switch {
	case s.Lead || m.Runs == 1 && !m.Asked:
		return ""
	case m.Reports && m.Asked:
		return "Your last message is both that answer and your whole report."
	case m.Reports:
		return "Only your last message is passed on, so when you are finished, give your whole report."
	case m.Asked:
		return "Your last message is the answer. Your report is safe."
	}
	return "Your report is safe, and will be passed on. Deal with what has come; your last message is added to the report."
}

func (m memory) conclude(s *agent.State, call *agent.Call) (decisions []agent.Decision) {
	out := outcome{Error: call.Text}
	if !call.Failed {
		out = decode[outcome]([]byte(call.Text))
	}
	if out.Error != "" { // the call stays, for a lead to make again
		return []agent.Decision{agent.Finish{Status: agent.Failed, Text: cmp.Or(m.Report, out.Text), Error: out.Error, Limited: out.Limited}}
	}
	save := agent.Save{Forget: true}
	if len(s.Inbox) > 0 {
		save.Before = slices.MinFunc(s.Inbox, func(a, b agent.Mail) int { return cmp.Compare(a.Seq, b.Seq) }).Seq
	}
	if out.Text != "" {
		save.Log, m.Known = []agent.Message{{Role: agent.Assistant, Text: out.Text}}, m.Known+1
	}
	if s.Lead {
		save.Data = encode(m)
		return []agent.Decision{save, agent.Finish{Status: agent.Done, Text: out.Text}}
	}
	if m.Asked {
		decisions = append(decisions, agent.Say{Text: out.Text})
	}
	if m.Turns += out.Turns; m.Reports {
		m.Report = out.Text
	} else if !m.Asked {
		m.Report = strings.TrimSpace(m.Report + "\n\n" + out.Text)
	}
	save.Data = encode(m)
	return append(decisions, save)
}

func has(s *agent.State, genre agent.Genre) bool {
	return slices.ContainsFunc(s.Inbox, func(m agent.Mail) bool { return m.Genre == genre })
}

func recap(history []agent.Message) string {
	var text strings.Builder
	for _, m := range history {
		if m.Text != "" && m.Role != agent.Tool {
			fmt.Fprintf(&text, "%s: %s\n\n", m.Role, m.Text)
		}
	}
	return agent.Excerpt(text.String(), maxRecap)
}

// encode takes plain data, for which it cannot fail.
func encode[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// decode leaves at zero whatever is missing or of another type.
func decode[T any](text []byte) (value T) {
	_ = json.Unmarshal(text, &value)
	return value
}
