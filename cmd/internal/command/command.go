// Package command is the one table of commands behind the terminal and the chat.
package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/ansi"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/config"
)

// A Command is one row of the table.
type Command struct {
	// Name is one or two words. Args names the arguments: an optional one is in brackets, and a last one that ends
	// in "..." takes all that is left.
	Name, Args, Summary string
	Flags               []Flag
	// Reports says that the command has a Report, and Starts that it begins a request.
	Reports, Starts bool
	// Changes marks a command that does more than give its Report.
	Changes bool
	// Reach says who in a chat may use it.
	Reach Reach
	Run   func(context.Context, *Call) (Output, error)
	// WithoutStore, unless nil, stands in for Run at the terminal when the store cannot be opened, as on a full disk.
	WithoutStore func(context.Context, *config.Config) (Output, error)
}

// Reach is how far from the owner a command can be used. The zero value is the safest.
type Reach int

const (
	// Owner commands are for the terminal, HTTP, and admins in the main group.
	Owner Reach = iota
	// Admins may use the command in any group, since it acts only on that group.
	Admins
	// Members are all who may talk.
	Members
)

// A Flag is written --name, with a value unless it is a Switch.
type Flag struct {
	Name, Usage string
	Switch      bool
}

// A Session is where commands are typed.
type Session struct {
	Runtime *aetheel.Runtime
	// Conversation is empty if the user has named none.
	Conversation string
	Choices      actors.Choices
	// Attachment and Images go with a request that a command starts.
	Attachment string
	Images     []agent.Image
	// Signature follows the text of such a request, to say who wrote it.
	Signature string
	// Width, unless nil, is how wide a table may be.
	Width func() int
	// Guest marks a member of a chat who is not an admin.
	Guest bool
	// Origin and Address are those of a conversation that a command creates.
	Origin, Address string
	// User is nil if there is nobody to ask.
	User actors.User
}

// Config returns the settings of the session's project and group.
func (s *Session) Config() *config.Config { return s.Runtime.Config() }

// A Call is one use of a command.
type Call struct {
	*Session
	// Args has one entry for each of the command's arguments; an optional one may be empty.
	Args []string
	// Flags holds those that were given.
	Flags map[string]string
}

// Output is what a command has to show. Its texts may quote models and files, and are not yet safe to print.
type Output struct {
	Text     string
	Warnings []string
	// Report is what --json prints.
	Report any
	// Ticket is a request that the command has started, for the caller to follow.
	Ticket *actors.Ticket
}

const agentList = "AGENT,AGENT"

// Table returns every command.
func Table() []Command {
	return slices.Concat(teamCommands(), taskCommands(), forkCommands(), usageCommands(), pruneCommands(), groupCommands(), cronCommands(), clusterCommands())
}

// Usage is the command as it is typed.
func (c Command) Usage() string { return strings.TrimSpace(c.Name + " " + c.Args) }

func (c Command) takesRest() bool { return strings.Contains(c.Args, "...") }

// May reports whether a command is within the session's reach.
func (s *Session) May(c Command) bool {
	return c.Reach == Members || !s.Guest && (c.Reach == Admins || !s.Config().Walled())
}

// confined reports whether the session must be shown only its own group's work, and nothing of the owner's setup.
func (s *Session) confined() bool { return s.Guest || s.Config().Walled() }

// Call checks the arguments and runs the command.
func (c Command) Call(ctx context.Context, s *Session, args []string, flags map[string]string) (Output, error) {
	if !s.May(c) {
		return Output{}, actors.Misuse("%s is not open to you here", c.Name)
	}
	for _, f := range c.Flags {
		if _, err := switched(flags[f.Name]); f.Switch && err != nil {
			return Output{}, actors.Misuse("write --%s alone, or leave it out", f.Name)
		}
	}
	names := strings.Fields(c.Args)
	for i := slices.Index(names, agentList); i >= 0 && i+2 < len(args) && strings.HasSuffix(args[i], ","); {
		args = slices.Replace(args, i, i+2, args[i]+args[i+1]) // "a, b"
	}
	if len(args) > len(names) && c.takesRest() {
		last := len(names) - 1
		args = append(args[:last:last], strings.Join(args[last:], " "))
	}
	if len(args) > len(names) || len(args) < len(names)-strings.Count(c.Args, "[") {
		return Output{}, actors.Misuse("usage: %s", c.Usage())
	}
	return c.Run(ctx, &Call{s, append(args, make([]string, len(names)-len(args))...), flags})
}

func (c *Call) has(flag string) bool {
	value, given := c.Flags[flag]
	on, _ := switched(value)
	return given && on
}

// switched reads the value of a switch that was given.
func switched(value string) (bool, error) { return strconv.ParseBool(cmp.Or(value, "true")) }

func says(format string, args ...any) Output { return Output{Text: fmt.Sprintf(format, args...)} }

// columns aligns rows under a heading, or returns none if there is no row. Where that is too wide, each row's
// last cell goes on a line of its own.
func (s *Session) columns(none string, heading []string, rows [][]string) string {
	if len(rows) == 0 {
		return none
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{heading}, rows...) {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	w.Flush()
	lines := strings.Split(strings.TrimRight(text.String(), "\n"), "\n")
	if s.Width != nil && slices.ContainsFunc(lines, func(line string) bool { return ansi.StringWidth(line) > s.Width() }) {
		lines = nil
		for _, row := range rows {
			lines = append(lines, show.Gist(strings.Join(row[:len(row)-1], " · "), s.Width()), "  "+show.Gist(row[len(row)-1], s.Width()-2))
		}
	}
	return strings.Join(lines, "\n")
}
