package fork

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/internal/testenv"
)

// A workshop is a user and some agents who work on one project at random. Every line is a unique token. The ledger knows
// only who wrote and removed which token, and nothing of how merges work.
type workshop struct {
	*world
	t *rapid.T
	// agents has the lead first.
	agents []*worker
	serial int
	// owed are the tokens that nobody has meant to remove.
	owed map[string]bool
	// open is a file that one of the user's programs is appending to.
	open *os.File
}

type worker struct {
	actors.Fork
	// memory holds the files as it last read or typed them.
	memory files
}

func newWorkshop(t *rapid.T, root string, overlay bool) *workshop {
	s := &workshop{world: worldIn(t, root, files{".gitignore": "*.gz\n"}), t: t, owed: map[string]bool{}}
	s.overlay = overlay
	for _, name := range []string{"a", "d/x", "e/x"} {
		tokens := []string{s.token(), s.token(), s.token(), s.token(), s.token()}
		s.save(name, strings.Join(rapid.Permutation(tokens).Draw(t, "order"), "\n")+"\n")
	}
	s.user("git init -qb main --template=; git add -A; git commit -qm first; git branch other")
	lead := s.fork("lead", nil)
	s.agents = []*worker{{lead, files{}}, {s.fork("one", lead), files{}}, {s.fork("two", lead), files{}}}
	return s
}

// token returns a new token, which is owed. They do not sort in the order in which they are made.
func (s *workshop) token() string {
	s.serial++
	token := fmt.Sprintf("%c%03d", 'a'+s.serial*7%26, s.serial)
	s.owed[token] = true
	return token
}

func (s *workshop) pick(what string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(s.t, what)
}

// anyText returns one of the text files in a tree, or "" if there is none.
func (s *workshop) anyText(tree fs.FS) (name, text string) {
	found := s.contents(tree)
	maps.DeleteFunc(found, func(name, text string) bool { return path.Ext(name) != "" || text == "" })
	if len(found) == 0 {
		return "", ""
	}
	name = s.pick("file", slices.Sorted(maps.Keys(found))...)
	return name, found[name]
}

func (s *workshop) withLine(text, token string) string {
	lines := strings.SplitAfter(text, "\n")
	at := rapid.IntRange(0, len(lines)-1).Draw(s.t, "line")
	return strings.Join(slices.Insert(lines, at, token+"\n"), "")
}

func (s *workshop) closeFile() {
	if s.open != nil {
		s.ok(s.open.Close())
		s.open = nil
	}
}

func (s *workshop) userActs(kinds ...string) {
	const commit = "git add -Af; git commit -qm more --allow-empty; "
	kind := s.pick("user", kinds...)
	if kind != "hold" {
		s.closeFile()
	}
	name, text := s.anyText(os.DirFS(s.dir))
	switch {
	case kind == "stash": // Only edits, since to stash a deletion is to bring back a file that has moved.
		s.user("git diff --name-only --diff-filter=M | xargs -r git stash push -q --")
	case kind == "pop": // If it clashes, the work stays in the stash.
		s.user(commit + "git stash pop -q || git reset -q --hard")
	case kind == "switch":
		s.user(commit + "git checkout -q other 2>/dev/null; git branch -m main was; git branch -m other main; git branch -m was other")
	case kind == "swap":
		s.user("mkdir -p d e; mv d was; mv e d; mv was e; " + commit)
	case name == "":
	case kind == "save":
		s.save(name, s.withLine(text, s.token()))
	case kind == "hold":
		var err error
		if s.open == nil {
			s.open, err = os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_APPEND, 0)
			s.ok(err)
		}
		_, err = s.open.WriteString(s.token() + "\n")
		s.ok(err)
	}
}

var (
	tidyUser = []string{"save", "save", "stash", "pop", "switch", "swap"}
	anyUser  = append([]string{"hold", "hold"}, tidyUser...)
)

// command has an agent change a file with a real command. If it is careful, it reads a file before it rewrites it or
// removes a line. meanwhile runs in the middle of the command.
func (s *workshop) command(a *worker, careful bool, meanwhile func()) actors.Aftermath {
	name, text := s.anyText(a)
	kind := s.pick("command", "rewrite", "append", "sort", "format", "move", "compress", "remove", "rewrite")
	switch {
	case kind == "rewrite" && !careful && len(a.memory) > 0:
		name = s.pick("recalled", slices.Sorted(maps.Keys(a.memory))...)
	case name == "":
		return actors.Aftermath{}
	case kind == "rewrite" || kind == "remove" && careful:
		a.memory[name] = s.read(a, name)
	}
	var script, token string
	recalled := a.memory[name]
	delete(a.memory, name)
	switch kind {
	case "rewrite":
		token = s.token()
		a.memory[name] = s.withLine(recalled, token)
		script = fmt.Sprintf("printf '%s' > FILE", a.memory[name])
	case "append":
		token = s.token()
		script = "echo " + token + " >> FILE"
	case "sort":
		script = "sort -o FILE FILE"
	case "format":
		script = "sed -i 's/^ */  /' FILE"
	case "move":
		s.serial++
		script = fmt.Sprintf("mv FILE %s%d", s.pick("to", "moved", "d/moved"), s.serial)
	case "compress":
		s.serial++
		script = fmt.Sprintf("gzip -S %s FILE", fmt.Sprintf(".%d.gz", s.serial))
	case "remove":
		gone := s.pick("token", strings.Fields(text)...)
		delete(s.owed, gone)
		script = "sed -i /" + gone + "/d FILE"
	}
	script = strings.ReplaceAll(script, "FILE", name)
	a.Commanding(script)
	early := rapid.Bool().Draw(s.t, "early")
	s.ok(a.Mount(s.Context(), s.overlay, func(m actors.Mount) error {
		if early {
			meanwhile()
		}
		if _, err := s.runIn(m, script); err != nil { // The file or its folder has gone.
			s.contains(strings.ReplaceAll(err.Error(), "Directory nonexistent", "No such file"), "No such file")
			delete(s.owed, token)
			delete(a.memory, name)
		}
		if !early {
			meanwhile()
		}
		return nil
	}))
	news, err := a.Aftermath(true)
	s.ok(err)
	return news
}

// merge returns the conflicts, after which the changes are kept and the agent goes on without them.
func (s *workshop) merge(a *worker) []actors.Conflict {
	result, err := a.Merge(s.Context(), actors.MergeOptions{Approved: true})
	s.ok(err)
	if len(result.Conflicts) > 0 {
		s.serial++
		_, err := a.SetAside(fmt.Sprint("kept", s.serial), "conflict")
		s.ok(err)
		// The agent has been told. To type a file again that is gone would be to make a copy on purpose.
		left := s.contents(a)
		maps.DeleteFunc(a.memory, func(name, _ string) bool { return left[name] == "" })
	}
	return result.Conflicts
}

func (s *workshop) anyAgent() *worker {
	return s.agents[rapid.IntRange(0, len(s.agents)-1).Draw(s.t, "agent")]
}

// workAtOnce interleaves everyone's steps in any order.
func (s *workshop) workAtOnce() {
	for range rapid.IntRange(4, 14).Draw(s.t, "steps") {
		switch a := s.anyAgent(); s.pick("step", "command", "user", "merge", "read", "command", "race", "edit") {
		case "command":
			s.command(a, false, func() {})
		case "race":
			s.command(a, false, func() { s.userActs(anyUser...) })
		case "user":
			s.userActs(anyUser...)
		case "merge":
			s.merge(a)
		case "read":
			if name, _ := s.anyText(a); name != "" {
				a.memory[name] = s.read(a, name)
			}
		case "edit":
			if name, text := s.anyText(a); name != "" {
				s.edit(a, name, text, s.withLine(text, s.token()))
				delete(a.memory, name)
			}
		}
	}
	for _, a := range slices.Backward(s.agents) {
		s.merge(a)
	}
	if s.open != nil {
		s.userActs("hold")
	}
}

// takeTurns lets each finish before the next begins.
func (s *workshop) takeTurns() {
	for range rapid.IntRange(2, 5).Draw(s.t, "turns") {
		if rapid.Bool().Draw(s.t, "user acts") {
			s.userActs(tidyUser...)
		}
		a := s.anyAgent()
		equal(s.world, s.command(a, true, func() {}), actors.Aftermath{})
		equal(s.world, append(s.merge(a), s.merge(s.agents[0])...), nil)
	}
}

// tokensIn lists the tokens in some files, compressed or not.
func (s *workshop) tokensIn(found files) (tokens []string) {
	for name, text := range found {
		if path.Ext(name) == ".gz" {
			packed, err := gzip.NewReader(strings.NewReader(text))
			s.ok(err)
			plain, err := io.ReadAll(packed)
			s.ok(err)
			text = string(plain)
		}
		tokens = append(tokens, strings.Fields(text)...)
	}
	return tokens
}

// audit checks that no token is in the project twice, and that each that is owed is there, in a kept fork, or where the
// user has put it away.
func (s *workshop) audit() {
	project, found := s.project(), map[string]bool{}
	for _, token := range s.tokensIn(project) {
		if found[token] && s.owed[token] {
			s.Fatalf("%s is there twice: %q", token, project)
		}
		found[token] = true
	}
	elsewhere := strings.Fields(s.user("git grep -hI . other $(git stash list --format=%H); for f in $(git ls-tree -r --name-only other | grep gz$); do git show other:$f | gunzip; done"))
	for _, info := range s.list() {
		kept, err := s.Kept(s.dir, info.ID)
		s.ok(err)
		changed := s.contents(kept)
		maps.DeleteFunc(changed, func(name, _ string) bool { return !slices.Contains(info.Files, name) })
		elsewhere = append(elsewhere, s.tokensIn(changed)...)
	}
	for token := range s.owed {
		if !found[token] && !slices.Contains(elsewhere, token) {
			s.Fatalf("%s is lost: %q, %+v", token, project, s.list())
		}
	}
}

// A failure prints its seed, for -rapid.seed. Give -rapid.checks for a longer run.
func TestEveryLineIsThereOnce(t *testing.T) {
	runBriefly()
	testenv.Need(t, "git")
	testenv.Need(t, "gzip")
	for _, way := range []string{"copy", "overlay"} {
		t.Run(way, func(t *testing.T) {
			if way == "overlay" {
				testenv.Need(t, "bwrap")
			}
			rapid.Check(t, func(rt *rapid.T) {
				root := t.TempDir()
				defer func() { _ = layer.RemoveTree(context.Background(), root) }()
				s := newWorkshop(rt, root, way == "overlay")
				defer func() { _ = s.Close() }()
				defer s.closeFile()
				if rapid.IntRange(0, 3).Draw(rt, "manner") == 3 {
					s.takeTurns()
				} else {
					s.workAtOnce()
				}
				s.audit()
			})
		})
	}
}

// Root may read and lease any file, so it would miss what stops other users.
func TestTheSameHoldsWithoutRoot(t *testing.T) {
	const nobody = 65534
	dir := t.TempDir()
	w := &world{failer: t}
	self, err := os.ReadFile(os.Args[0])
	w.ok(errors.Join(err, os.WriteFile(filepath.Join(dir, "test"), self, 0o755), os.Chmod(dir, 0o777), os.Chmod(filepath.Dir(dir), 0o755)))
	argv := []string{"./test", "-test.run=^Test(EveryLineIsThereOnce|AnUnreadableFileMerges)$", "-rapid.checks=8"}
	if os.Geteuid() == 0 {
		testenv.Need(t, "setpriv")
		argv = append(strings.Fields(fmt.Sprintf("setpriv --reuid %d --regid %[1]d --clear-groups", nobody)), argv...)
	}
	_, err = shell(dir, argv...)
	w.ok(err)
}
