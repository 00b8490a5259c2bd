package soak_test

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

const noSpace = "no space left on device"

// checkMerges demands that the project hold all of a worker's changes or none, and never lose them again. A merge
// that was cut off is looked at once the next process has dealt with it.
func (s *site) checkMerges() {
	if len(s.glob("projects/*/merging")) > 0 {
		return
	}
	for _, j := range s.order {
		for _, worker := range j.workers {
			merged := strings.Contains(s.read(j.file("checklist")), worker+": done")
			for _, file := range j.written(worker) {
				if exists(s.path(file)) != merged || merged && s.read(file) != worker || s.landed[file] && !merged {
					s.Errorf("%s holds %q; its worker's line is merged: %t; it was there before: %t", file, s.read(file), merged, s.landed[file])
				}
				s.landed[file] = merged
			}
		}
	}
}

// audit holds a site whose work is finished to every promise.
func (s *site) audit() {
	s.closeModel()
	s.checkMerges()
	kept, files := s.forks(), s.files(s.project)
	s.withStore(func(store *persistence.Store) {
		journals := s.journals(store)
		for _, j := range s.order {
			if j.errand != nil {
				s.checkSchedule(j, len(journals[j.errand.name]))
			}
			if j.shape != errand && len(journals[j.name]) != 1 {
				s.Fatalf("%s has %d conversations", j.name, len(journals[j.name]))
			}
			for _, records := range journals[j.name] {
				s.checkRequests(j, records)
				s.checkReplies(records)
				s.checkQuestions(j, records)
				kept = s.checkWork(j, s.checkTasks(j, records), kept, files)
			}
			delete(files, j.file("checklist"))
		}
		for _, rows := range []string{"holds", "inbox", "conversations WHERE due = 1 OR head > settled", "pragma_integrity_check WHERE integrity_check <> 'ok'"} {
			if n := s.number(store, "COUNT(*) FROM "+rows); n > 0 {
				s.Errorf("%d rows are left in %s", n, rows)
			}
		}
		billed, replies := s.number(store, "COALESCE(SUM(calls), 0) FROM usage"), s.number(store, "COUNT(*) FROM events WHERE type IN ('replied', 'billed')")
		if billed < replies || billed > replies && !s.cramped { // a reply that could not be stored has been paid for
			s.Errorf("usage counts %d calls, and the journal %d", billed, replies)
		}
	})
	if len(kept) > 0 || len(files) > 0 {
		s.Errorf("nothing accounts for the forks %+v and the files %q", kept, slices.Sorted(maps.Keys(files)))
	}
	s.checkLeaks()
}

// journals returns the conversations of each job.
func (s *site) journals(store *persistence.Store) map[string][][]persistence.Record {
	conversations, err := store.Conversations(s.Context(), persistence.Selection{})
	s.must(err)
	journals := map[string][][]persistence.Record{}
	for _, c := range conversations {
		var records []persistence.Record
		s.must(store.Read(s.Context(), c.ID, persistence.Filter{}, func(r persistence.Record) error {
			r.Payload = slices.Clone(r.Payload)
			records = append(records, r)
			return nil
		}))
		if int64(len(records)) != c.Head {
			s.Errorf("%s has %d events, and its head is %d", c.Name, len(records), c.Head)
		}
		name := jobPattern.FindStringSubmatch(c.Title)[1]
		journals[name] = append(journals[name], records)
	}
	return journals
}

// each yields the events of one type.
func each[E agent.Event](d *desk, records []persistence.Record) func(func(persistence.Record, E) bool) {
	return func(yield func(persistence.Record, E) bool) {
		var zero E
		for _, r := range records {
			if r.Type == zero.Type() && !yield(r, decode[E](d, r.Payload)) {
				return
			}
		}
	}
}

// atMostOnce checks a side effect against what the model was told of the call.
func (s *site) atMostOnce(u use, times int, succeeded bool) {
	if told := s.outcomes[u]; times > 1 || !cutOff(told) && !s.excused(told) && (times == 1) != succeeded {
		s.Errorf("%v took effect %d times, and the model was told %q", u, times, told)
	}
}

func (s *site) excused(problem string) bool {
	return s.cramped && strings.Contains(problem, noSpace)
}

func (s *site) checkSchedule(j *job, runs int) {
	s.atMostOnce(use{j.name, lead, "Schedule"}, runs, true)
}

// checkRequests demands that each message be stored once, reach the model, and get one answer.
func (s *site) checkRequests(j *job, records []persistence.Record) {
	var prompts []string
	results := map[int64]int{}
	for r, e := range each[agent.Heard](s.desk, records) {
		if r.Actor == lead && e.Genre == agent.Prompt {
			prompts, results[r.Request] = append(prompts, e.Text), 0
		}
	}
	if j.shape == errand && len(prompts) != 1 || j.shape != errand && !slices.Equal(prompts, j.messages) {
		s.Errorf("%s was sent %q, and has stored %q", j.name, j.messages, prompts)
	}
	for _, text := range j.messages {
		if !s.heard[text] {
			s.Errorf("the model never heard %q", text)
		}
	}
	for r, e := range each[actors.Result](s.desk, records) {
		if results[r.Request]++; e.Status != agent.Done {
			s.Errorf("%s ended as %+v", j.name, e)
		}
	}
	for request, n := range results {
		if n != 1 {
			s.Errorf("request %d of %s has %d results", request, j.name, n)
		}
	}
}

// checkReplies demands that a reply in the journal answer the last request for its step.
func (s *site) checkReplies(records []persistence.Record) {
	for _, e := range each[agent.Replied](s.desk, records) {
		stamp := stampPattern.FindStringSubmatch(e.Message.Text)
		if stamp == nil {
			s.Errorf("a broken reply was kept: %+v", e.Message)
		} else if asked := s.asked[stamp[1]]; strconv.Itoa(asked) != stamp[2] {
			s.Errorf("the journal has the reply %s, which was asked for %d times", stamp[0], asked)
		}
	}
}

// checkQuestions demands that each be asked once and answered once.
func (s *site) checkQuestions(j *job, records []persistence.Record) {
	answers, asked := map[int64]int{}, map[string]bool{}
	for _, e := range each[actors.Answered](s.desk, records) {
		answers[e.Question]++
	}
	for r, e := range each[actors.Asked](s.desk, records) {
		call := fmt.Sprint(r.Actor, " ", e.Call)
		if answers[r.Seq] != 1 || asked[call] && e.Tool != actors.MergeTool {
			s.Errorf("%s: %+v has %d answers; asked before: %t", j.name, e, answers[r.Seq], asked[call])
		}
		asked[call] = true
	}
}

// checkTasks demands that each task start, end and report once. It returns how each agent's last task ended.
func (s *site) checkTasks(j *job, records []persistence.Record) map[string]actors.TaskEnded {
	last, endings, reports, starts := map[string]actors.TaskEnded{}, map[string]int{}, map[string]int{}, map[string]int{}
	for _, e := range each[actors.TaskEnded](s.desk, records) {
		endings[e.Task]++
		conflict := j.shape == clash && strings.Contains(e.Error, "merge conflict in "+j.file("contested"))
		if last[e.Agent] = e; conflict {
			s.conflicts++
		} else if e.Status != agent.Done && !s.excused(e.Error) {
			s.Errorf("%s: %+v", j.name, e)
		}
	}
	for _, e := range each[actors.TaskRestarted](s.desk, records) {
		s.Errorf("%s: %+v", j.name, e)
	}
	for _, e := range each[agent.Heard](s.desk, records) {
		if e.Genre == agent.Report {
			reports[e.From]++
		}
	}
	for _, e := range each[actors.TaskStarted](s.desk, records) {
		if starts[e.Agent]++; endings[e.Task] != 1 || reports[e.Task] != 1 {
			s.Errorf("%s: %s has %d endings and %d reports", j.name, e.Task, endings[e.Task], reports[e.Task])
		}
		if e.Fork == "named_branch" {
			s.checkBranch(e.Task)
		}
	}
	for _, worker := range j.workers {
		if want := map[bool]int{false: 1, true: 2}[j.sentBack(worker)]; starts[worker] != want {
			s.Errorf("%s: the %s had %d tasks, want %d", j.name, worker, starts[worker], want)
		}
	}
	return last
}

func (s *site) checkBranch(task string) {
	branches := strings.Fields(s.git("for-each-ref", "--format=%(refname)", "refs/heads/aetheel/"+task, "refs/heads/aetheel/"+task+"-*"))
	if len(branches) > 1 {
		s.Errorf("%s has the branches %q", task, branches)
	}
}

// checkWork finds each worker's changes in the project or else in a kept fork, and strikes them off kept and files.
func (s *site) checkWork(j *job, ended map[string]actors.TaskEnded, kept []actors.ForkInfo, files map[string]string) []actors.ForkInfo {
	for _, worker := range j.workers {
		changes, built, command := j.written(worker), j.file(worker+"-built"), use{j.name, worker, "Bash"}
		ran := strings.HasPrefix(s.outcomes[command], "ran")
		if ran {
			changes = append(changes, built)
		}
		s.atMostOnce(command, strings.Count(s.read(s.ledger), j.file(worker)+"\n"), j.shape != errand && worker != j.refused)
		if e := ended[worker]; e.Status != agent.Done {
			i := slices.IndexFunc(kept, func(f actors.ForkInfo) bool { return f.ID == e.Task })
			if i < 0 || slices.ContainsFunc(changes, func(file string) bool { return !slices.Contains(kept[i].Files, file) }) {
				s.Fatalf("the changes %q of %+v are not among the kept forks %+v", changes, e, kept)
			}
			kept = slices.Delete(kept, i, i+1)
			continue
		}
		for _, file := range changes {
			if files[file] != worker {
				s.Errorf("%s is done, and %s holds %q", worker, file, files[file])
			}
			delete(files, file)
		}
		if cutOff(s.outcomes[command]) {
			delete(files, built)
		}
		if files[j.file("contested")] == worker {
			delete(files, j.file("contested"))
		}
	}
	return kept
}

func (d *desk) checkProcesses() {
	d.eventually(func() string {
		lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range lines {
			if line := d.read(file); strings.Contains(line, d.root+"/") {
				return fmt.Sprintf("a process is left: %s %q", file, line)
			}
		}
		return ""
	})
}

// checkLeaks looks for what a finished site should not have: processes, mounts and scratch files.
func (s *site) checkLeaks() {
	s.checkProcesses()
	if mounts := s.read("/proc/self/mountinfo"); strings.Contains(mounts, s.home+"/") || strings.Contains(mounts, s.project) {
		s.Error("a mount is left")
	}
	s.newModel()
	var kept []actors.ForkInfo
	s.eventually(func() string { // each process sweeps for a moment
		kept = s.forks()
		if trash := slices.DeleteFunc(s.glob("trash/*"), func(name string) bool { return name == "trash/mounted" }); len(trash) > 0 {
			return fmt.Sprintf("the trash still holds %q", trash)
		}
		return ""
	})
	left := slices.Concat(s.glob("*/*/merging*"), s.glob("projects/*/undo/*/*/source"), s.glob("running/*"))
	for _, pattern := range []string{"*.lock", "fast_import*", "refs/heads/*/*.lock"} {
		found, _ := filepath.Glob(s.path(".git/" + pattern))
		left = append(left, found...)
	}
	for _, dir := range slices.Concat(s.glob("forks/*"), s.glob("idle/*")) {
		isKept := slices.ContainsFunc(kept, func(f actors.ForkInfo) bool { return f.ID == path.Base(dir) })
		if !isKept && (!strings.HasSuffix(dir, "-lead") || exists(filepath.Join(s.home, dir, "layer"))) { // a lead remembers what it has read
			left = append(left, dir)
		}
	}
	temporary, err := os.ReadDir(filepath.Join(s.root, "tmp"))
	if s.must(err); len(left) > 0 || len(temporary) > 0 {
		s.Errorf("left in the home: %q; in the temporary folder: %v", left, temporary)
	}
}
