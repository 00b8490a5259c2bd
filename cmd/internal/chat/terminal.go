package chat

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/chat/markdown"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

// A Terminal is the chat on standard input and output. Finished output goes to the scrollback, and a frame below it
// holds all that is still changing.
type Terminal struct {
	Color bool

	program *tea.Program
	width   atomic.Int32
}

// Run chats until the user leaves. The session's User must lead to [Terminal.Ask].
func (t *Terminal) Run(ctx context.Context, s *command.Session) error {
	m := &model{terminal: t}
	m.ctx, m.talk = newTalk(ctx, s, t)
	h, err := loadHistory(s.Config().Home)
	m.editor = newEditor(h, func(from source) []candidate { return lookUp(m.ctx, s, m.status.conversation, from) })
	m.jobs = []func(){func() {
		m.talk.begin(m.ctx)
		m.talk.report(err)
	}}
	t.program = tea.NewProgram(m, tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithFilter(m.filter))
	_, failure := t.program.Run()
	if farewell := m.talk.end(); len(farewell) > 0 {
		fmt.Println("\n" + show.Clean(strings.Join(farewell, "\n")))
	}
	return failure
}

// page leaves the last column free, since terminals differ in what they do on reaching it.
func (t *Terminal) page() markdown.Page {
	return markdown.Page{Width: max(int(t.width.Load())-1, 8), Color: t.Color}
}

// show lays an entry out on the caller's goroutine, so that a long one does not hold up the keyboard.
func (t *Terminal) show(e entry) { t.program.Send(layOut(t.page(), e)) }

func (t *Terminal) update(s status) { t.program.Send(s) }

// The model is the terminal's state. Only the program's loop touches it, and it never waits for the talk.
type model struct {
	ctx      context.Context
	terminal *Terminal
	talk     *talk
	editor   *editor
	height   int

	// jobs call the talk, one at a time and in order.
	jobs             []func()
	working, leaving bool

	backlog  []string // lines on their way to the scrollback
	last     kind     // of the entry before
	flushing bool

	status  status
	live    live
	peeking bool
	// replies counts the lead's, so that a draft seen before one is not shown after it.
	replies int

	questions []*question
	keystroke restedMsg
	hint      string // until the next key
}

// A live is what running work looks like just now.
type live struct {
	tasks   []actors.TaskInfo
	draft   []string
	replies int
}

type workedMsg struct{ leave bool }

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.handle(msg)
	if m.height == 0 { // nothing can be laid out yet
		return m, cmd
	}
	m.fitEditor()
	if m.leaving && len(m.backlog) == 0 {
		return m, tea.Quit
	}
	return m, tea.Batch(cmd, m.work(), m.flush(), m.peek())
}

func (m *model) handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize(msg)
	case tea.KeyPressMsg:
		m.hint = ""
		return tea.Batch(m.press(msg), m.awaitRest())
	case tea.PasteMsg:
		m.editor.paste(msg.Content)
		return m.awaitRest()
	case workedMsg:
		m.working, m.leaving = false, msg.leave
	case block:
		m.add(msg)
	case status:
		if msg.running < m.status.running || msg.conversation != m.status.conversation {
			m.dropDraft()
		}
		if m.status = msg; msg.running == 0 {
			m.live = live{}
		}
	case live:
		m.see(msg)
	case *question:
		return m.enqueue(msg)
	case droppedMsg:
		return m.dequeue(msg.question)
	case restedMsg:
		return m.arm(msg)
	}
	return nil
}

// work starts the next job.
func (m *model) work() tea.Cmd {
	if m.working || m.leaving || len(m.jobs) == 0 {
		return nil
	}
	job := m.jobs[0]
	m.jobs, m.working = m.jobs[1:], true
	return func() tea.Msg {
		job()
		return workedMsg{m.talk.done}
	}
}

// peek takes the next look at running work. While there is none, no timer runs.
func (m *model) peek() tea.Cmd {
	if m.peeking || m.status.running == 0 {
		return nil
	}
	m.peeking = true
	conversation, rows, replies := m.status.conversation, m.height, m.replies
	return tea.Tick(60*time.Millisecond, func(time.Time) tea.Msg {
		snapshot, ok := m.talk.session.Runtime.Peek(conversation)
		seen := live{tasks: snapshot.Tasks, replies: replies}
		if snapshot.Draft != "" {
			seen.draft = m.terminal.page().Tail(snapshot.Draft, rows)
		}
		if ok && snapshot.Lead.State != actors.Idle {
			seen.tasks = append([]actors.TaskInfo{snapshot.Lead}, seen.tasks...)
		}
		return seen
	})
}

func (m *model) see(seen live) {
	if m.peeking = false; m.status.running == 0 {
		return
	}
	// A draft stays from the end of its stream until its reply has been journalled.
	if m.live.tasks = seen.tasks; seen.draft != nil && seen.replies == m.replies {
		m.live.draft = seen.draft
	}
}

func (m *model) dropDraft() {
	m.live.draft = nil
	m.replies++
}
