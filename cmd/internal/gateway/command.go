package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/persistence"
)

type commandInfo struct {
	Name    string   `json:"name"`
	Args    string   `json:"args"`
	Flags   []string `json:"flags"`
	Summary string   `json:"summary"`
}

func listCommands(*http.Request) (all []commandInfo, _ error) {
	for _, c := range command.Table() {
		info := commandInfo{c.Name, c.Args, []string{}, c.Summary}
		for _, f := range c.Flags {
			info.Flags = append(info.Flags, f.Name)
		}
		all = append(all, info)
	}
	return all, nil
}

// An invocation has a Line, as it is typed in a chat, or else a command's Name with Args and Flags.
type invocation struct {
	Line         string            `json:"line,omitempty"`
	Name         string            `json:"name,omitempty"`
	Args         []string          `json:"args,omitempty"`
	Flags        map[string]string `json:"flags,omitempty"`
	Conversation string            `json:"conversation,omitempty"`
	// Approve repeats the reason of a question that the user has agreed to, so it cannot approve anything else.
	Approve string `json:"approve,omitempty"`
}

type outcome struct {
	Command  string          `json:"command"`
	Text     string          `json:"text"`
	Warnings []string        `json:"warnings,omitempty"`
	Report   json.RawMessage `json:"report,omitempty"`
	Started  *receipt        `json:"started,omitempty"`
}

func (g *Gateway) runCommand(r *http.Request, in invocation) (outcome, error) {
	view, err := g.viewOf(r.Context(), in.Conversation)
	if err != nil {
		return outcome{}, err
	}
	var unapproved *actors.Question
	s := &command.Session{Runtime: view, Conversation: in.Conversation, Origin: origin}
	s.User = func(_ context.Context, q actors.Question) (actors.Response, error) {
		switch {
		case q.Tool == "":
			return actors.Response{}, errors.New("a command cannot ask questions here: give its flags")
		case in.Approve != "" && in.Approve == q.Reason:
			return actors.Response{Verdict: actors.Once, By: origin}, nil
		}
		unapproved = &q
		return actors.Response{Verdict: actors.No}, nil
	}
	c, rest, err := in.find(s)
	if err == nil && c.Starts {
		err = g.admitting()
	}
	if err != nil {
		return outcome{}, err
	}
	if !s.May(c) { // it is the owner's, and about no group's conversation
		s.Runtime = g.rt
	}
	var out command.Output
	if in.Line != "" {
		out, err = c.CallLine(r.Context(), s, rest)
	} else {
		flags := map[string]string{}
		maps.Copy(flags, in.Flags)
		out, err = c.Call(r.Context(), s, in.Args, flags)
	}
	switch _, misuse := errors.AsType[*actors.UsageError](err); {
	case unapproved != nil:
		return outcome{}, &refusal{Message: "this needs approval: " + unapproved.Reason, Question: unapproved, status: http.StatusConflict}
	case misuse || errors.Is(err, actors.ErrClosed):
		return outcome{}, err
	case err != nil:
		return outcome{}, refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	done := outcome{Command: c.Name, Text: out.Text, Warnings: out.Warnings}
	if out.Ticket != nil {
		done.Started = new(receiptFor(*out.Ticket))
	}
	if out.Report != nil {
		done.Report, err = json.Marshal(out.Report)
	}
	return done, err
}

// find returns the command, and what follows its name in a Line.
func (in invocation) find(s *command.Session) (c command.Command, rest string, err error) {
	if (in.Line == "") == (in.Name == "") || in.Line != "" && len(in.Args)+len(in.Flags) > 0 {
		return c, "", refuse(http.StatusBadRequest, `give either "line", or "name" with its "args" and "flags"`)
	}
	c, rest, found := s.Recognize(in.Line)
	if in.Name != "" {
		c, rest, found = s.Recognize("/" + in.Name)
		found = found && rest == ""
	}
	if !found {
		return c, "", refuse(http.StatusNotFound, "there is no command %.40q", in.Line+in.Name)
	}
	for name := range in.Flags {
		if !slices.ContainsFunc(c.Flags, func(f command.Flag) bool { return f.Name == name }) {
			return c, "", refuse(http.StatusBadRequest, "%s has no flag %.40q", c.Name, name)
		}
	}
	return c, rest, nil
}

// viewOf returns the runtime as a conversation sees it, with its project's forks and its group's agents.
func (g *Gateway) viewOf(ctx context.Context, conversation string) (*aetheel.Runtime, error) {
	if conversation == "" {
		return g.rt, nil
	}
	record, err := g.rt.Store().Find(ctx, conversation)
	if errors.Is(err, persistence.ErrNotFound) {
		return g.rt, nil
	} else if err != nil {
		return nil, err
	}
	return g.rt.In(record.Project, record.Group)
}
