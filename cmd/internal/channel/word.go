package channel

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
)

// verbatim is Markdown that shows text as it is. A run of backticks, which could end the block, gets zero-width spaces.
func verbatim(text string) string {
	text = show.Clean(strings.TrimRight(text, "\n"))
	for strings.Contains(text, "``") {
		text = strings.ReplaceAll(text, "``", "`\u200b`")
	}
	return "```\n" + text + "\n```"
}

// wordEvent returns a post with no Text for an event that chats are not shown.
func wordEvent(e actors.Event, key string, walled bool) post {
	switch d := e.Data.(type) {
	case agent.Say:
		return post{Text: d.Text}
	case actors.Message:
		return post{Agent: d.Agent, Text: d.Text}
	case actors.Asked:
		return wordQuestion(key, d.Question)
	case actors.Answered:
		return post{Text: wordAnswer(d)}
	case actors.Result:
		return post{Text: wordResult(d, walled)}
	}
	return post{}
}

func wordQuestion(key string, q actors.Question) post {
	if q.Tool == "" {
		p := post{Text: q.Text + "\n\n*The next message to the bot is the answer.*"}
		if q.Agent != config.General {
			p.Agent = q.Agent
		}
		return p
	}
	button := func(label string, verdict actors.Verdict) Button {
		return Button{label, key + " " + string(verdict), verdict}
	}
	text, buttons := show.Question(q), []Button{button("Approve", actors.Once)}
	if len(q.Always) > 0 {
		text += "\n  Always allows, " + show.Scope(q) + ": " + strings.Join(q.Always, ", ")
		buttons = append(buttons, button("Always", actors.Always))
	}
	return post{Text: "**An admin's approval is needed.**\n" + verbatim(text), Buttons: append(buttons, button("Refuse", actors.No))}
}

func wordAnswer(a actors.Answered) string {
	by := "`" + strings.ReplaceAll(show.Gist(a.By, 100), "`", "'") + "`"
	switch {
	case a.Verdict == actors.Expired:
		return "The question from " + a.Task + " has expired with no answer."
	case a.By == "" || a.Verdict == "":
		return ""
	case a.Verdict == actors.No:
		return "Refused by " + by + "."
	}
	return "Approved by " + by + "."
}

const ownerKnows = "The reason is in the server's log."

func wordResult(r actors.Result, walled bool) string {
	var lines []string
	switch {
	case r.Chore:
		return ""
	case r.Status == agent.Done:
	case r.Status == agent.Cancelled:
		lines = append(lines, "The request was cancelled.")
	case walled: // an error may quote a provider, a path or what the owner has spent
		lines = append(lines, fmt.Sprintf("The request did not finish (%s). %s", r.Status, ownerKnows))
	default:
		lines = append(lines, "The request did not finish.", verbatim(show.Ending(r)))
	}
	if left := show.Leftovers(r); left != nil {
		lines = append(lines, verbatim(strings.Join(left, "\n")))
	}
	if r.Resumable {
		lines = append(lines, "`/resume` goes on with it, and `/cancel` drops it.")
	}
	return strings.Join(lines, "\n")
}

// place matches an absolute path or a URL.
var place = regexp.MustCompile(`(^|[\s"'(=])/[^\s/]+/|://`)

// explain words an error. Outside the owner's own reach, it shows only what is the sender's to put right.
func (t *turn) explain(err error) string {
	_, misuse := errors.AsType[*actors.UsageError](err)
	_, conflict := errors.AsType[command.Conflict](err)
	theirs := conflict || errors.Is(err, fork.ErrNothingToUndo) || errors.Is(err, fork.ErrNotFound) || misuse && !place.MatchString(err.Error())
	if theirs || t.group.Name == config.MainGroup && t.isAdmin(t.From) {
		return verbatim(err.Error())
	}
	t.Runtime.Logger().Warn("a message could not be acted on", "chat", t.at.String(), "error", err)
	return "That did not work. " + ownerKnows
}
