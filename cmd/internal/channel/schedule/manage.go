package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

const (
	maxPrompt = 16 << 10
	// maxWalled bounds the jobs of a group other than main.
	maxWalled = 20
)

// A Plan asks for a job.
type Plan struct {
	Prompt string `json:"prompt"`
	// Cron repeats it, and At runs it once.
	Cron string `json:"cron"`
	At   string `json:"at"`
	// Zone is this machine's if empty.
	Zone string `json:"timezone"`

	byAgent bool
}

// job checks the plan and works out its first run.
func (p Plan) job(now time.Time) (Job, error) {
	switch {
	case strings.TrimSpace(p.Prompt) == "" || len(p.Prompt) > maxPrompt:
		return Job{}, actors.Misuse("a schedule needs a prompt of at most 16 KiB")
	case (p.Cron == "") == (p.At == ""):
		return Job{}, actors.Misuse("a schedule needs either a cron expression or a time to run at")
	}
	zone, err := loadZone(p.Zone)
	if p.Zone == "" {
		zone, err = localZone()
	}
	if err != nil {
		return Job{}, err
	}
	j := Job{Prompt: p.Prompt, ByAgent: p.byAgent, Expression: strings.Join(strings.Fields(p.Cron), " "), Zone: zone.String(), Next: now.UTC().Truncate(time.Second)}
	if p.At == "" {
		j.Next, err = j.after(now)
		return j, err
	}
	at, ok := parseMoment(strings.TrimSpace(p.At), zone, now)
	if !ok || !at.After(now) || at.UTC().Year() > 9999 {
		return j, actors.Misuse("%.60q is not a time to come: it is now %s; write 2006-01-02 15:04, 15:04 or a delay such as 90m", p.At, clock(now, zone))
	}
	j.Next = at.UTC()
	return j, nil
}

// Add stores a job that runs in rt's project or group, and replies to address.
func Add(ctx context.Context, rt *aetheel.Runtime, address string, p Plan) (Job, error) {
	j, err := p.job(time.Now())
	if err != nil {
		return j, err
	}
	cfg := rt.Config()
	if err := cfg.CheckProject(); err != nil {
		return j, &actors.UsageError{Err: err}
	}
	if j.Project, j.Address = cfg.Project, address; cfg.Group != "" {
		g, err := group.Find(ctx, rt, cfg.Group)
		if err != nil {
			return j, err
		}
		j.Project, j.Group, j.GroupID = "", g.Name, g.ID
		if _, ok := j.groupAmong([]group.Group{g}); !ok {
			return j, actors.Misuse("this chat is no longer in the group %s", g.Name)
		}
	}
	for added := false; !added; {
		j.ID = strings.ToLower(rand.Text()[:6])
		if added, err = shelf(rt).Add(j.ID, j); err != nil {
			return j, err
		}
	}
	if !cfg.Walled() {
		return j, nil
	}
	// Counting afterwards holds the cap against two that add at once.
	jobs, err := List(ctx, rt)
	if err == nil && len(jobs) > maxWalled {
		err = actors.Misuse("a group has at most %d schedules: remove one first", maxWalled)
	}
	if err != nil {
		_, undoing := shelf(rt).Delete(j.ID)
		err = errors.Join(err, undoing)
	}
	return j, err
}

// List returns the jobs that rt may see, the soonest first: a walled group's own, and otherwise all.
func List(ctx context.Context, rt *aetheel.Runtime) ([]Job, error) {
	all, err := shelf(rt).All(ctx)
	if err != nil {
		return nil, err
	}
	groups, err := group.List(ctx, rt)
	if err != nil {
		return nil, err
	}
	jobs := []Job{}
	for _, j := range all {
		_, found := j.groupAmong(groups)
		if j.Group != "" && !found {
			j.Paused = groupGone
		}
		if cfg := rt.Config(); !cfg.Walled() || found && j.Group == cfg.Group {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b Job) int { return cmp.Or(a.Next.Compare(b.Next), strings.Compare(a.ID, b.ID)) })
	return jobs, nil
}

func find(ctx context.Context, rt *aetheel.Runtime, id string) (Job, error) {
	jobs, err := List(ctx, rt)
	i := slices.IndexFunc(jobs, func(j Job) bool { return strings.EqualFold(j.ID, id) })
	if i < 0 {
		return Job{}, cmp.Or(err, actors.Misuse("there is no schedule %.40q: see cron list", id))
	}
	return jobs[i], nil
}

// Remove deletes a job, and cancels its run if one is under way.
func Remove(ctx context.Context, rt *aetheel.Runtime, id string) error {
	j, err := find(ctx, rt, id)
	if err != nil {
		return err
	}
	if _, err := shelf(rt).Delete(j.ID); err != nil {
		return err
	}
	return drop(ctx, rt, j)
}

// Resume lets a paused job run again, from its next time. One that was to run once is due at once.
func Resume(ctx context.Context, rt *aetheel.Runtime, id string) (Job, error) {
	j, err := find(ctx, rt, id)
	if err != nil {
		return j, err
	}
	if j.Paused == "" {
		return j, actors.Misuse("schedule %s is not paused", j.ID)
	}
	if _, err := j.view(ctx, rt); err != nil {
		return j, fmt.Errorf("schedule %s cannot run: %w", j.ID, err)
	}
	now := time.Now()
	if j.Paused, j.Failures = "", 0; j.Expression == "" {
		j.Next = now.UTC().Truncate(time.Second).Add(time.Second) // later than the failed run, so it gets a new name
	} else if j.Next, err = j.after(now); err != nil {
		return j, err
	}
	_, err = shelf(rt).Replace(j.ID, j)
	return j, err
}

// Confirm tells whoever has added or resumed a job when it will run.
func (j Job) Confirm() string {
	return fmt.Sprintf("Schedule %s next runs on %s (%s).", j.ID, j.When(), j.Zone)
}

// Unserved returns a warning if no server is there to run the jobs.
func Unserved(rt *aetheel.Runtime) []string {
	if served, err := rt.Supervised(service); served || err != nil {
		return nil
	}
	return []string{"no server is running, and schedules run only while one is: start it with aetheel serve"}
}
