package fork

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/testenv"
)

// A team is forks and a user who change one project at random, with a ledger of what they are owed.
type team struct {
	*world
	t        *rapid.T
	overlays bool
	live     []*member // the lead first, and parents before children
	serial   int
	// Each edit adds a unique line. It is owed until somebody deletes a file in which they could see it.
	lines map[string]bool
	// executable and deleted hold file names, which are never used twice.
	executable, deleted map[string]bool
}

type member struct {
	actors.Fork
	spec   actors.ForkSpec
	parent *member
	// recalled is what the agent has read, and may write back much later.
	recalled files
}

func (m *team) unique(kind string) string {
	m.serial++
	return fmt.Sprintf("%s%d_", kind, m.serial)
}

func (m *team) anyMember() *member { return m.live[rapid.IntRange(0, len(m.live)-1).Draw(m.t, "fork")] }

func (m *team) anyFile(found files) string {
	if len(found) == 0 {
		m.t.Skip("no files")
	}
	return rapid.SampledFrom(slices.Sorted(maps.Keys(found))).Draw(m.t, "file")
}

func (m *team) anyKept() string {
	kept := slices.DeleteFunc(m.list(), func(info actors.ForkInfo) bool { return info.Status == Live })
	if len(kept) == 0 {
		m.t.Skip("nothing is kept")
	}
	return rapid.SampledFrom(kept).Draw(m.t, "kept").ID
}

func (m *team) anchor() string {
	return rapid.SampledFrom([]string{"one", "two", "three"}).Draw(m.t, "after")
}

func isExecutable(tree fs.FS, name string) bool {
	info, err := fs.Stat(tree, name)
	return err == nil && info.Mode()&0o100 != 0
}

// script returns a command that makes one of the given kinds of change to tree, and enters it in the ledger.
func (m *team) script(tree fs.FS, kinds ...string) string {
	found := m.contents(tree)
	name := m.anyFile(found)
	remove := func(name string) {
		if isExecutable(tree, name) {
			delete(m.executable, name)
		}
		// A file that a fork made may arrive later, from a kept fork.
		if !strings.Contains(name, "_") {
			m.deleted[name] = true
		}
	}
	switch kind := rapid.SampledFrom(kinds).Draw(m.t, "change"); kind {
	case "chmod":
		if !isExecutable(tree, name) {
			m.executable[name] = true
		}
		return "chmod 755 " + name
	case "rename":
		remove(name)
		dir := rapid.SampledFrom([]string{".", "d", "d/e", "new"}).Draw(m.t, "to")
		return fmt.Sprintf("mkdir -p %s; mv %s %[1]s/%[3]s", dir, name, m.unique("file"))
	case "delete", "delete folder":
		if kind == "delete folder" {
			name, _, _ = strings.Cut(name, "/")
		}
		for file, text := range found {
			if strings.HasPrefix(file+"/", name+"/") {
				remove(file)
				maps.DeleteFunc(m.lines, func(line string, _ bool) bool { return strings.Contains(text, line) })
			}
		}
		return "rm -r " + name
	}
	return m.addLine(name)
}

func (m *team) addLine(name string) string {
	line := m.unique("line")
	m.lines[line] = true
	return fmt.Sprintf(`sed -i 's/^%s$/&\n%s/' %s`, m.anchor(), line, name)
}

var allKinds = []string{"edit", "chmod", "rename", "delete", "edit", "edit", "delete folder"}

func (m *team) command() {
	f := m.anyMember()
	script := m.script(f, allKinds...)
	m.overlay = m.overlays && rapid.Bool().Draw(m.t, "overlay")
	m.run(f, script)
	for _, name := range m.aftermath(f).PutBack { // The agent is told that it has not been deleted.
		delete(m.deleted, name)
	}
	clear(f.recalled)
}

func (m *team) readTool() {
	f := m.anyMember()
	name := m.anyFile(m.contents(f))
	f.recalled[name] = m.read(f, name)
}

// anyRecalled returns an agent and a file that it has read, perhaps long ago.
func (m *team) anyRecalled() (*member, string) {
	f := m.anyMember()
	if len(f.recalled) == 0 {
		name := m.anyFile(m.contents(f))
		f.recalled[name] = m.read(f, name)
	}
	return f, m.anyFile(f.recalled)
}

// overtake has the user edit a file that an agent has read, and returns what that agent's fork then shows.
func (m *team) overtake() (f *member, name, text string) {
	f, name = m.anyRecalled()
	if exists(m.dir+"/"+name) && rapid.IntRange(0, 2).Draw(m.t, "user edits") < 2 {
		m.user(m.addLine(name))
	}
	return f, name, m.contents(f)[name]
}

// glance reads a file's first line, which never changes, and so teaches the agent nothing.
func (m *team) glance() {
	if f, name, text := m.overtake(); text != "" {
		m.ok(f.Seen(name, actors.Sight{Content: []byte(text), Next: 2}))
		m.rewrite(f, name)
	}
}

func (m *team) editTool() {
	if f, name, text := m.overtake(); text != "" {
		anchor, line := m.anchor()+"\n", m.unique("line")
		m.edit(f, name, anchor, anchor+line+"\n")
		m.lines[line], f.spec.Written = true, true
		f.recalled[name] = strings.Replace(f.recalled[name], anchor, anchor+line+"\n", 1)
		m.rewrite(f, name)
	}
}

func (m *team) writeTool() {
	f, name, _ := m.overtake()
	m.rewrite(f, name)
}

// rewrite writes a whole file from memory, with a new line or just as it was.
func (m *team) rewrite(f *member, name string) {
	text, anchor, line := f.recalled[name], m.anchor()+"\n", m.unique("line")
	same := rapid.IntRange(0, 2).Draw(m.t, "rewrite") == 2
	if !same {
		text = strings.Replace(text, anchor, anchor+line+"\n", 1)
	}
	before := m.contents(f)[name]
	err := f.Write(m.Context(), name, []byte(text))
	if errors.Is(err, errUnseen) {
		delete(f.recalled, name)
		return
	}
	m.ok(err)
	f.recalled[name], f.spec.Written = text, true
	if !same {
		m.lines[line] = true
	}
	after := m.contents(f)[name]
	for line := range m.lines {
		if strings.Contains(before, line) && !strings.Contains(after, line) {
			m.Fatalf("the write of %s has dropped %s", name, line)
		}
	}
	if diff, err := f.Diff(m.Context()); text != before && (after == before || !strings.Contains(diff, "b/"+name+"\n")) {
		m.Fatalf("the write of %s has vanished: %v", name, err)
	}
}

func (m *team) spawn(continues string) {
	strategies := []config.Strategy{config.CopyOnWrite, config.CopyOnWrite, config.FullCopy, config.NamedBranch}
	f := &member{parent: m.anyMember(), recalled: files{}}
	f.spec = m.spec(m.unique("task"), f.parent.Fork, rapid.SampledFrom(strategies).Draw(m.t, "strategy"))
	f.spec.Continues = continues
	f.Fork = m.openSpec(f.spec)
	m.live = append(m.live, f)
}

func (m *team) reopen() {
	m.restart()
	for _, f := range m.live {
		if f.parent != nil {
			f.spec.Parent = f.parent.Fork
		}
		f.Fork = m.openSpec(f.spec)
	}
}

type crash struct{}

// crashing repeats a merge until it gets through. After a crash, the user may edit a file before anything recovers.
func (m *team) crashing(merge func(actors.MergeOptions) (actors.Merge, error)) actors.Merge {
	for {
		left := rapid.IntRange(-10, 12).Draw(m.t, "checkpoints")
		m.checkpoint = func() {
			if left--; left == 0 {
				panic(crash{})
			}
		}
		result, ok := func() (result actors.Merge, ok bool) {
			defer func() {
				if p := recover(); p != nil && p != (crash{}) {
					panic(p)
				}
			}()
			result, err := merge(actors.MergeOptions{Approved: true})
			if !errors.Is(err, ErrNotFound) {
				m.ok(err)
			}
			return result, true
		}()
		if m.checkpoint = func() {}; ok {
			return result
		}
		if tree := withoutTemps(m.dir); len(m.contents(tree)) > 0 && rapid.Bool().Draw(m.t, "user edits") {
			m.user(m.script(tree, "edit"))
		}
		m.reopen()
	}
}

func withoutTemps(dir string) fs.FS {
	f, _ := New(os.DevNull, nil).newFork("", dir, nil)
	return f
}

func (m *team) mergeMember(f *member) actors.Merge {
	return m.crashing(func(options actors.MergeOptions) (actors.Merge, error) { return f.Merge(m.Context(), options) })
}

// finish ends a task and its descendants, merging most of them.
func (m *team) finish(f *member) {
	for _, child := range slices.Clone(m.live) {
		if child.parent == f {
			m.finish(child)
		}
	}
	if rapid.IntRange(0, 5).Draw(m.t, "outcome") < 5 {
		m.mergeMember(f)
	}
	m.dissolve(f, "ended")
	m.live = slices.DeleteFunc(m.live, func(other *member) bool { return other == f })
}

func (m *team) reply() {
	lead, before := m.live[0], m.project()
	serial := m.serial
	if len(m.mergeMember(lead).Conflicts) == 0 {
		return
	}
	if serial == m.serial {
		equal(m.world, m.project(), before)
	}
	kept, err := lead.SetAside(m.unique("aside"), "conflict")
	m.ok(err)
	// The agent has been told of these. To write a deleted one again would be to bring it back on purpose.
	maps.DeleteFunc(lead.recalled, func(name, _ string) bool { return slices.Contains(kept, name) && !exists(m.dir+"/"+name) })
}

// audit checks that all that is owed is in the project or in a kept fork.
func (m *team) audit() {
	project := os.DirFS(m.dir)
	var texts []string
	for name, text := range m.project() {
		if strings.Contains(text, "<<<<<<<") || strings.Contains(name, "aetheel-tmp") {
			m.Fatalf("%s reached the project:\n%s", name, text)
		}
		texts = append(texts, text)
	}
	maps.DeleteFunc(m.executable, func(name string, _ bool) bool { return isExecutable(project, name) })
	maps.DeleteFunc(m.deleted, func(name string, _ bool) bool { return !exists(m.dir + "/" + name) })
	for _, info := range m.list() {
		kept, err := m.Kept(m.dir, info.ID)
		m.ok(err)
		for _, name := range info.Files {
			text, err := fs.ReadFile(kept, name)
			if texts = append(texts, string(text)); errors.Is(err, fs.ErrNotExist) {
				delete(m.deleted, name)
			}
			if isExecutable(kept, name) {
				delete(m.executable, name)
			}
		}
	}
	all := strings.Join(texts, "")
	maps.DeleteFunc(m.lines, func(line string, _ bool) bool { return strings.Contains(all, line) })
	if len(m.lines)+len(m.executable)+len(m.deleted) > 0 {
		m.Fatalf("lost: lines %v, modes %v, deletions %v", m.lines, m.executable, m.deleted)
	}
}

func runBriefly() {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		_ = checks.Value.Set("20")
	}
}

// A failure prints its seed, for -rapid.seed. Give -rapid.checks for a longer run.
func TestNoChangeIsEverLost(t *testing.T) {
	runBriefly()
	testenv.Need(t, "git")
	t.Run("copies", func(t *testing.T) { checkTeams(t, false) })
	t.Run("overlays and copies", func(t *testing.T) {
		testenv.Need(t, "bwrap")
		checkTeams(t, true)
	})
}

func checkTeams(t *testing.T, overlays bool) {
	rapid.Check(t, func(rt *rapid.T) {
		w := worldIn(rt, t.TempDir(), files{"a": lines, "b": lines, "d/c": lines, "d/e/f": lines})
		defer func() { _ = w.Close(); _ = w.Sweep(w.Context()) }()
		w.user("git init -q --template=; git add -A; git commit -qm first")
		m := &team{world: w, t: rt, overlays: overlays, lines: map[string]bool{}, executable: map[string]bool{}, deleted: map[string]bool{}}
		m.live = []*member{{spec: w.spec("lead", nil, config.CopyOnWrite), recalled: files{}}}
		m.reopen()
		m.spawn("")
		m.spawn("")
		actions := map[string]func(*rapid.T){}
		for name, action := range map[string]func(){
			"command": m.command, "another command": m.command, "read": m.readTool, "write": m.writeTool, "edit": m.editTool,
			"glance": m.glance, "reply": m.reply, "restart": m.reopen,
			"user":     func() { m.user(m.script(os.DirFS(m.dir), allKinds...)) },
			"spawn":    func() { m.spawn("") },
			"continue": func() { m.spawn(m.anyKept()) },
			"finish": func() {
				if f := m.anyMember(); f.parent != nil {
					m.finish(f)
				}
			},
			"merge a kept fork": func() {
				id := m.anyKept()
				m.crashing(func(options actors.MergeOptions) (actors.Merge, error) {
					return m.Merge(m.Context(), m.dir, id, options)
				})
			},
		} {
			actions[name] = func(*rapid.T) { action() }
		}
		rt.Repeat(actions)
		m.finish(m.live[0])
		m.sweep()
		m.audit()
	})
}
