package chat

import (
	"context"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/team"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// A candidate is a word that could come next.
type candidate struct{ word, about string }

// A completion offers to put one of its candidates, and then a suffix, in place of all that follows a stem.
type completion struct {
	stem, suffix string
	candidates   []candidate
}

// A source is a kind of word. Most are named as arguments are in the table of commands.
type source string

const (
	agents        source = "AGENT"
	agentList     source = "AGENT,AGENT"
	patterns      source = "PATTERN"
	conversations source = "CONVERSATION"
	tasks         source = "TASK ID"
	forks         source = "FORK ID"
)

// complete finds what could end a line.
func complete(line string, list func(source) []candidate) completion {
	start := strings.LastIndexAny(line, " \n") + 1
	switch {
	case strings.HasPrefix(line, "@") && start == 0:
		return matching(line, 1, list(agents))
	case !strings.HasPrefix(line, "/") || strings.Contains(line, "\n"):
		return completion{}
	}
	var names []candidate
	var found command.Command
	for _, c := range allCommands() {
		names = append(names, candidate{"/" + c.Name, strings.TrimSpace(c.Args + "  " + c.Summary)})
		if strings.HasPrefix(line, "/"+c.Name+" ") && len(c.Name) > len(found.Name) {
			found = c
		}
	}
	if c := matching(line, 0, names); found.Name == "" || len(c.candidates) > 0 && start < len(line) {
		return c
	}
	if strings.HasPrefix(line[start:], "-") {
		var flags []candidate
		for _, f := range found.Flags {
			flags = append(flags, candidate{"--" + f.Name, f.Usage})
		}
		return matching(line, start, flags)
	}
	from := sourceOf(found, strings.Fields(line[len(found.Name)+1:start]))
	if from != agentList {
		return matching(line, start, list(from))
	}
	c := matching(line, max(start, strings.LastIndex(line, ",")+1), list(agents))
	c.suffix = "" // a comma may follow
	return c
}

// sourceOf says what kind of word follows a command and its first arguments.
func sourceOf(c command.Command, args []string) source {
	names := strings.Fields(c.Args)
	switch {
	case len(args) > 0 && args[len(args)-1] == "--agent":
		return agents
	case len(args) >= len(names):
		return ""
	case c.Name == "team remove":
		return agents
	case c.Name == "branch merge":
		return conversations
	}
	name := source(strings.Trim(names[len(args)], "[]"))
	switch {
	case name != "ID":
		return name
	case strings.HasPrefix(c.Name, "fork "):
		return forks
	}
	return tasks
}

func matching(line string, start int, all []candidate) completion {
	begun := strings.ToLower(line[start:])
	return completion{line[:start], " ", slices.DeleteFunc(slices.Clone(all), func(c candidate) bool {
		return !strings.HasPrefix(strings.ToLower(c.word), begun)
	})}
}

// common is the line as far as all candidates agree.
func (c completion) common() string {
	prefix := []rune(c.candidates[0].word)
	for _, other := range c.candidates {
		for !strings.HasPrefix(other.word, string(prefix)) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return c.stem + string(prefix)
}

// lookUp lists a source's words. What cannot be read offers none.
func lookUp(ctx context.Context, s *command.Session, conversation string, from source) (all []candidate) {
	add := func(word, about string) { all = append(all, candidate{word, show.Gist(about, 200)}) }
	switch from {
	case agents:
		for _, d := range s.Config().Library().Definitions {
			add(d.Name, d.Description)
		}
	case patterns:
		for _, p := range team.Patterns() {
			add(string(p), "")
		}
	case conversations:
		found, _ := s.Runtime.Conversations(ctx, false)
		for _, c := range found {
			add(c.Name, c.State+": "+c.Title)
		}
	case tasks:
		snapshot, _ := s.Runtime.Inspect(ctx, conversation)
		for _, t := range slices.Backward(snapshot.Tasks) {
			add(t.ID, t.Agent+", "+t.State+": "+t.Text)
		}
	case forks:
		found, _ := s.Runtime.Forks.List(s.Config().Project)
		for _, f := range found {
			add(f.ID, f.Agent+": "+strings.Join(f.Files, ", "))
		}
	}
	return all
}
