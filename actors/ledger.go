package actors

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors/agent"
)

// leadID is the lead's name in the journal and on the bus.
const leadID = "lead"

// The ledger is the fold over all of a conversation's events: which tasks and requests there are, and who waits for
// whom. It is pure, so the same code follows a live conversation and rebuilds a stopped one.
type ledger struct {
	seq      int64
	lead     *task
	tasks    map[string]*task
	order    []*task // every subagent, as they started
	profiles map[int64]*profile

	requests map[int64]*request
	byID     map[string]*request // those whose sender gave one
	open     []*request
	latest   *request // the user's last
	unread   []mail   // the messages that will wake the lead
	ripe     []*wait  // waits that may be over

	led     led
	source  string // the conversation that this one branched from
	notice  notice // the last one
	granted []string
	vouched vouched
	prompts int
	places  map[Role]Place
}

// A task is one run of a subagent, or the lead's whole life.
type task struct {
	TaskStarted
	profile  *profile
	parent   *task
	children []*task
	live     int // children that have not ended
	depth    int
	request  *request // for the lead, that of its present turn

	first, last     int64 // the numbers of its first event and of its end
	began, finished time.Time
	finish          *agent.Finish
	finishSeq       int64
	ended           *TaskEnded
	released        bool // its held changes have been merged since

	waits   map[int]*wait // what it waits for, by call
	waiters []*wait       // who waits for it
	read    int64         // when it last read its inbox
	report  int64         // its report, in its parent's inbox
	taken   bool          // a call has returned that report
	urgent  bool          // it has unread mail that ends its waits
	hops    int

	said, doing string
	complete    string           // a report that stands whatever becomes of the steps that a late message caused
	trouble     string           // why its model call is being retried
	questions   map[int]Question // those that are open, by call
	responses   map[int]Response
	side        map[int]*agent.Returned // the outcomes of a host's calls; nil for one that has only begun
	told        map[string]bool
	routed      Routed
	crashes     []time.Time
	usage       agent.Usage
	ran         time.Duration
	wrote       bool
	recalls     bool // its history may show files

	// pending holds the events that its worker has yet to fold in.
	pending []entry
	life
}

func (t *task) isLead() bool { return t.parent == nil }

// working reports whether the task can still act and be sent messages.
func (t *task) working() bool { return t.ended == nil && (t.finish == nil || t.isLead()) }

func newLedger() *ledger {
	lead := &task{TaskStarted: TaskStarted{Task: leadID, Agent: leadID}, request: &request{}}
	return &ledger{
		lead: lead, tasks: map[string]*task{leadID: lead},
		profiles: map[int64]*profile{}, requests: map[int64]*request{}, byID: map[string]*request{}, places: map[Role]Place{},
	}
}

// apply folds one event in. Of a task that has ended, only the start and the end need be applied.
func (l *ledger) apply(e entry) {
	l.seq = e.seq
	if started, ok := e.event.(TaskStarted); ok {
		l.start(e, started)
	}
	t := l.tasks[e.actor]
	if t.ended == nil {
		t.pending = append(t.pending, e)
	}
	l.applyToTask(t, e)
	l.applyToWaits(t, e)
	l.applyToRequests(t, e)
	l.vouched.apply(e.event)

	switch event := e.event.(type) {
	case *profile:
		event.seq, l.profiles[e.seq] = e.seq, event
	case led:
		l.led, t.profile, t.routed = event, l.profiles[event.Profile], Routed{}
	case Requested:
		t.routed = Routed{}
	case agent.Checkpoint:
		l.applyCheckpoint(e.seq)
	case forkMerged:
		l.tasks[event.Fork].released = true
	case branched:
		l.source = event.Source
	case Message:
		if t.isLead() {
			l.notice = notice(event.Text)
		}
	case Answered:
		l.granted = slices.Concat(l.granted, event.Granted)
	}
}

func (l *ledger) start(e entry, started TaskStarted) {
	parent := l.lead
	if started.Parent != "" {
		parent = l.tasks[started.Parent]
	}
	t := &task{
		TaskStarted: started, profile: l.profiles[started.Profile], parent: parent,
		depth: parent.depth + 1, request: l.requests[e.request], first: e.seq,
	}
	if t.Role == Guest {
		t.began = e.time
	}
	if t.profile.Engine == teamEngine {
		t.depth-- // a team only arranges its members
	}
	parent.children = append(parent.children, t)
	parent.live++
	l.tasks[t.Task], l.order = t, append(l.order, t)
	if t.Place.Seq > 0 { // a failed chore is not tried again until its next time, but then reads from the old place
		l.places[t.Role] = Place{l.places[t.Role].Seq, t.Place.Prompts}
	}
}

func (l *ledger) applyToTask(t *task, e entry) {
	switch event := e.event.(type) {
	case agent.Think:
		t.began, t.doing, t.questions = cmp.Or(t.began, e.time), "", nil
		if event.Keep && t.profile.Schema == nil {
			t.complete = strings.TrimSpace(t.complete + "\n\n" + t.said)
		}
	case agent.Began: // its files may now be half changed
		t.said, t.complete = cmp.Or(t.complete, t.said), ""
		if event.Call < 0 {
			put(&t.side, event.Call, nil)
		}
	case agent.Save:
		t.began = cmp.Or(t.began, e.time)
	case agent.Compacted:
		t.usage.Add(event.Usage)
	case billed:
		t.usage.Add(event.Usage)
	case Routed:
		t.routed = event
	case Activity:
		if t.doing = event.Tool; event.Tool == "" && t.profile.Engine != nativeEngine {
			t.said = event.Text
		}
	case agent.Use:
		t.began, t.doing = cmp.Or(t.began, e.time), event.Name
	case agent.Replied:
		t.usage.Add(event.Usage)
		t.ran, t.trouble = event.Ran, ""
		if event.Message.Text != "" {
			t.said = event.Message.Text
		}
		if calls := event.Message.Calls; len(calls) > 0 {
			t.doing = calls[0].Name
		}
	case agent.Heard:
		t.hops = max(t.hops, event.Hops)
		if event.Genre == agent.Prompt || event.From == UserName {
			t.hops = 0
		}
		if event.ID != "" {
			put(&t.told, event.ID, true)
		}
	case agent.Seeded, agent.Checkpoint:
		t.recalls = true
	case agent.Returned:
		t.recalls = t.recalls || event.Outside
		if t.wrote = t.wrote || event.Wrote; event.Call < 0 {
			put(&t.side, event.Call, new(event))
		}
	case Asked:
		event.ID = e.seq
		put(&t.questions, event.Call, event.Question)
	case Answered:
		if event.ID != "" {
			put(&t.told, event.ID, true)
		}
		if delete(t.questions, event.Call); event.Verdict != Unattended { // somebody may be there next time
			put(&t.responses, event.Call, event.Response)
		}
	case Retrying:
		t.trouble = event.Error
	case TaskRestarted:
		t.crashes = append(t.crashes, e.time)
	case agent.Finish:
		t.finish, t.finishSeq, t.finished, t.questions = &event, e.seq, e.time, nil
	case agent.TurnEnded:
		t.finish, t.responses, t.side, t.crashes, t.wrote, t.doing, t.trouble = nil, nil, nil, nil, false, "", ""
	case TaskEnded:
		t.ended, t.usage, t.last, t.pending = &event, event.Usage, e.seq, nil
		t.parent.live--
		t.parent.wrote = t.parent.wrote || event.Merged > 0 && t.Role == ""
		if t.Place.Seq > 0 && event.Status == agent.Done {
			l.places[t.Role] = t.Place
		}
	}
}

// put makes a map when it is first needed, which for most tasks is never.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// descends reports whether t is below ancestor.
func (t *task) descends(ancestor *task) bool {
	for p := t.parent; p != nil; p = p.parent {
		if p == ancestor {
			return true
		}
	}
	return false
}
