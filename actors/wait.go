package actors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
)

// A wait is a call that other tasks must finish: a foreground Delegate or Team, a Join, a Cancel or an Ask.
// It is only an entry in the ledger, so it costs no goroutine and no slot, and survives any crash.
type wait struct {
	owner  *task
	call   int
	seq    int64
	ask    bool
	remark string
	// on are the tasks that have yet to report or answer, and takes the messages of those that have.
	on     []*task
	takes  []int64
	closed bool
	expiry *time.Timer
}

func (l *ledger) applyToWaits(t *task, e entry) {
	switch event := e.event.(type) {
	case agent.Began:
		if len(event.For) > 0 {
			l.openWait(&wait{owner: t, call: event.Call, seq: e.seq, ask: event.Ask, remark: event.Remark}, event.For)
		}
	case agent.Heard:
		if event.Genre == agent.Report || event.Genre == agent.Answer {
			l.arrive(t, e.seq, event)
		}
		if event.Urgent {
			t.urgent = true
			l.ripe = slices.AppendSeq(l.ripe, maps.Values(t.waits))
		}
	case agent.Think:
		t.read, t.urgent = e.seq, false
	case agent.Save:
		t.read, t.urgent = cmp.Or(event.Before, e.seq)-1, false
	case agent.Returned:
		if w := t.waits[event.Call]; w != nil {
			w.close()
			delete(t.waits, event.Call)
		}
	case agent.Finish:
		for _, w := range t.waits {
			w.close()
		}
		t.waits = nil
	}
}

func (l *ledger) openWait(w *wait, ids []string) {
	for _, id := range ids {
		if other := l.tasks[id]; w.ask || other.report == 0 {
			w.on, other.waiters = append(w.on, other), append(other.waiters, w)
		} else if other.unreported() {
			w.takes, other.taken = append(w.takes, other.report), true
		}
	}
	put(&w.owner.waits, w.call, w)
	l.ripe = append(l.ripe, w)
}

// unreported reports whether the task's parent has yet to see its result.
func (t *task) unreported() bool { return !t.taken && (t.report == 0 || t.report > t.parent.read) }

// arrive credits a report or an answer to the waits that it belongs to. Only the first of them takes a report.
func (l *ledger) arrive(to *task, seq int64, m agent.Heard) {
	from, answer := l.tasks[m.From], m.Genre == agent.Answer
	if !answer {
		from.report = seq
	}
	from.waiters = slices.DeleteFunc(from.waiters, func(w *wait) bool {
		if meant := w.owner == to && w.ask == answer && (!answer || w.call == m.Call); !meant || w.closed {
			return meant
		}
		if answer || !from.taken {
			w.takes, from.taken = append(w.takes, seq), from.taken || !answer
		}
		w.on = slices.DeleteFunc(w.on, func(t *task) bool { return t == from })
		l.ripe = append(l.ripe, w)
		return true
	})
}

func (w *wait) close() {
	w.closed = true
	if w.expiry != nil {
		w.expiry.Stop()
	}
}

// over reports whether the call should return: it has all that it waited for, or urgent mail has come.
func (w *wait) over() bool { return !w.closed && (len(w.on) == 0 || w.owner.urgent) }

// outcome returns what has come, and names who is missing.
func (w *wait) outcome(missing string) agent.Returned {
	out := agent.Returned{Call: w.call, Takes: slices.Sorted(slices.Values(w.takes))}
	if len(w.on) > 0 {
		out.Text = fmt.Sprintf(missing, names(w.on))
	} else if len(w.takes) == 0 {
		out.Text = "The results have been delivered to you already."
	}
	out.Text = withRemark(out.Text, w.remark)
	return out
}

func names(tasks []*task) string {
	var all []string
	for _, t := range tasks {
		all = append(all, fmt.Sprintf("%s (%s)", t.Task, t.Agent))
	}
	return list(all)
}

// list joins the first items, and counts the rest.
func list(items []string) string {
	const most = 20
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// awaits reports whether t cannot take a step until target does.
func (t *task) awaits(target *task, seen map[*task]bool) bool {
	if t == target || seen[t] {
		return t == target
	}
	seen[t] = true
	for _, w := range t.waits {
		if slices.ContainsFunc(w.on, func(other *task) bool { return other.awaits(target, seen) }) {
			return true
		}
	}
	return false
}
