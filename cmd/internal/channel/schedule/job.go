// Package schedule keeps prompts that are due at set times, and runs them on one server.
package schedule

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/persistence"
)

// A Job is a schedule and how far it has got. The scheduler writes only jobs that are not paused, and [Resume] only
// those that are, so neither undoes the other's work.
type Job struct {
	ID     string `json:"id"`
	Prompt string `json:"prompt"`
	// ByAgent says that an agent wrote the prompt.
	ByAgent bool `json:"by_agent,omitempty"`
	// Expression is empty for a job that runs once.
	Expression string `json:"expression"`
	Zone       string `json:"zone"`
	// A job has either a Project or a Group. Address is the chat and thread that its replies go to, if any.
	Project string `json:"project,omitempty"`
	Group   string `json:"group,omitempty"`
	GroupID string `json:"group_id,omitempty"`
	Address string `json:"address,omitempty"`

	// Next moves on only once its run has ended, so a run that a crash cuts short is still due.
	Next time.Time `json:"next"`
	// Began is set while that run is under way.
	Began time.Time `json:"began,omitzero"`
	Last  Run       `json:"last,omitzero"`
	// Failures counts the runs that have failed since one succeeded.
	Failures int `json:"failures"`
	// Paused, unless empty, says why the job does not run.
	Paused string `json:"paused,omitempty"`
}

// A Run is how one of a job's conversations ended.
type Run struct {
	Conversation string `json:"conversation"`
	Status       string `json:"status"`
	Error        string `json:"error,omitempty"`
}

func shelf(rt *aetheel.Runtime) persistence.Shelf[Job] {
	return persistence.ShelfOf[Job](rt.Store(), "schedules")
}

// When is the next run, on the clocks of the job's zone.
func (j Job) When() string {
	zone, err := loadZone(j.Zone)
	if err != nil {
		zone = time.UTC
	}
	return clock(j.Next, zone)
}

func clock(t time.Time, zone *time.Location) string {
	return t.In(zone).Format("Mon 2006-01-02 15:04 MST")
}

// after returns when a repeating job is first due after t.
func (j Job) after(t time.Time) (time.Time, error) {
	zone, err := loadZone(j.Zone)
	if err != nil {
		return j.Next, err
	}
	table, err := parse(j.Expression, zone)
	if err != nil {
		return j.Next, actors.Misuse("%.60q is not a schedule: %w", j.Expression, err)
	}
	next := table.after(t, j.Next)
	if next.IsZero() {
		return j.Next, actors.Misuse("%.60q never runs: there is no such date", j.Expression)
	}
	return next.UTC(), nil
}

// run is the message for the time that is due. Its names derive from that, so sending it again starts nothing.
func (j Job) run() actors.Prompt {
	name := fmt.Sprintf("%s.%s.%s", persistence.OriginSchedule, j.ID, j.Next.UTC().Format("20060102T150405Z"))
	p := actors.Prompt{Conversation: name, ID: name, Text: j.Prompt, Relayed: j.ByAgent, Origin: persistence.OriginSchedule, Address: j.Address}
	if j.Group != "" {
		p.Conversation = group.Group{Name: j.Group, ID: j.GroupID}.Conversation(name)
	}
	return p
}

const groupGone = "its group has been removed or made anew"

// groupAmong finds the very group that the job was made in. One that has lost the job's chat is no longer that.
func (j Job) groupAmong(groups []group.Group) (group.Group, bool) {
	i := slices.IndexFunc(groups, func(g group.Group) bool { return g.Name == j.Group && g.ID == j.GroupID })
	if i < 0 {
		return group.Group{}, false
	}
	return groups[i], j.Address == "" || slices.ContainsFunc(groups[i].Chats, func(chat string) bool {
		return strings.HasPrefix(j.Address+":", chat+":")
	})
}

// view returns the runtime that the job runs in.
func (j Job) view(ctx context.Context, rt *aetheel.Runtime) (*aetheel.Runtime, error) {
	if j.Group == "" {
		return rt.In(j.Project, "")
	}
	groups, err := group.List(ctx, rt)
	if err != nil {
		return nil, err
	}
	g, found := j.groupAmong(groups)
	if !found {
		return nil, actors.Misuse(groupGone)
	}
	return g.Runtime(rt)
}
