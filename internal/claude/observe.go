package claude

import (
	"cmp"
	"errors"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A member is the agent itself, or a subagent that its CLI has started.
type member struct {
	// guest is its task in the tree. It is empty for the agent itself.
	guest string
	// teammate is nil unless one of Aetheel's definitions is behind it.
	teammate *teammate
	// said is its last text, which comes in pieces if a reply is cut off. It is noted only once a call or another turn
	// follows, as it may be the result.
	said  string
	noted bool
	// dismissed says that it has ended by itself, so that a message may wake it.
	dismissed bool
}

// observe puts what the CLI does in the journal and the tree.
func (r *run) observe(e event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.members[""]
	switch m := r.members[cmp.Or(e.AgentID, e.TaskID)]; {
	case r.failure != nil: // the rest is about the refusal that told it so
	case e.Type == "result":
		if r.result = &e; !e.IsError && !own.noted && strings.Contains(own.said, e.Result) { // it has only the last piece
			e.Result = own.said
		}
	case e.Subtype == "init": // each turn begins so
		r.cwd = cmp.Or(r.cwd, e.Cwd)
		r.noteSaid(own)
	case e.Subtype == "task_started" && e.TaskType == "local_agent":
		r.admit(e)
	case m == nil || r.gone(m):
	case e.Type == "assistant" && e.Error == "":
		for _, b := range e.Message.Content {
			r.note(m, b)
		}
	case e.Subtype == "task_notification" && m.guest != "":
		r.dismiss(m, e)
	}
}

// gone reports whether a subagent's task has ended, which the CLI does not know if the user has cancelled it.
func (r *run) gone(m *member) bool { return m.guest != "" && !r.host.Hosts(m.guest) }

func (r *run) note(m *member, b block) {
	switch {
	case b.Type == "text" && m.noted:
		m.said, m.noted = b.Text, false
	case b.Type == "text":
		m.said += b.Text
	case b.Type == "tool_use":
		r.noteSaid(m)
		in := decode[input](b.Input)
		subject := cmp.Or(in.Command, in.FilePath, in.Pattern, in.URL, in.Query, in.Prompt, in.Task, in.Message, string(b.Input))
		r.host.Note(m.guest, strings.TrimPrefix(b.Name, bridgePrefix), strings.TrimPrefix(subject, r.cwd+"/"))
	}
}

func (r *run) noteSaid(m *member) {
	if m.said != "" && !m.noted {
		r.host.Note(m.guest, "", m.said)
	}
	m.noted = true
}

// admit shows a subagent in the tree. One that a message wakes again is a new task under its old name.
func (r *run) admit(e event) {
	m, model := &member{}, r.model.Name()
	for name, t := range r.teammates {
		if config.SameName(name, e.SubagentType) {
			m.teammate, model = &t, r.model.Provider+"/"+cmp.Or(t.Model, r.model.ID)
		}
	}
	in := decode[input](r.calls[e.ToolUseID].Input)
	name := cmp.Or(in.Name, in.To, e.SubagentType, config.General)
	if config.SameName(name, actors.UserName) || config.SameName(name, "lead") { // it would pass for them in a chat
		name = e.SubagentType
	}
	var err error
	if m.guest, err = r.host.Guest("", name, model, cmp.Or(in.Message, e.Prompt)); err == nil {
		r.members[e.TaskID] = m
	}
}

func (r *run) dismiss(m *member, e event) {
	finish := agent.Finish{Status: agent.Failed, Error: cmp.Or(e.Summary, e.Status)}
	switch e.Status {
	case "completed":
		finish = agent.Finish{Status: agent.Done, Text: cmp.Or(m.said, e.Summary)}
		if finish.Text != "" && (m.teammate == nil || m.teammate.definition.Integration != config.Silent) {
			r.host.Say(m.guest, finish.Text)
		}
	case "stopped":
		finish = agent.Finish{Status: agent.Cancelled, Error: "cancelled by its parent"}
	}
	m.dismissed = true
	r.host.EndGuest(m.guest, finish)
}

// maxTurnsOf fails for a subagent that the user has cancelled. A model call may overtake the event of its start.
func (r *run) maxTurnsOf(subagent string) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m := r.members[subagent]; {
	case m != nil && !m.dismissed && r.gone(m):
		return 0, errors.New("cancelled by the user")
	case m != nil && m.teammate != nil:
		return m.teammate.maxTurns, nil
	}
	return r.cfg.Subagents.MaxTurns, nil
}
