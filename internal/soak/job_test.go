package soak_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/aetheeltest"
)

type args = aetheeltest.Args

// The agents. Each worker changes files of its own, and its own line of a file that all share.
var workers = []string{"mason", "joiner", "roofer"}

const (
	lead     = "lead"
	reviewer = "inspector"
)

// A shape is how a job's workers are arranged: as a team of that pattern, or as one of these.
const (
	// tree has each worker hand on to the next, in the background.
	tree = "tree"
	// clash has workers create one file differently, so that their merges may conflict.
	clash = "clash"
	// errand is what a schedule starts. It needs no approval.
	errand = "errand"
)

var shapes = []string{"sequential", "parallel", "supervisory", "collaborative", tree, clash}

// A job is one conversation's work. Its name is that of its conversation and of its folder.
type job struct {
	name, shape string
	workers     []string
	// guarded is the worker, if any, whose merge needs approval, and refused the one whose command is refused.
	guarded, refused string
	// messages are what the user sends, and errand is what the lead schedules, if anything.
	messages []string
	errand   *job
}

func (j *job) task() string { return "Build <" + j.name + ">." }

func (j *job) file(name string) string { return j.name + "/" + name + ".txt" }

func (j *job) checklist() string {
	var lines []string
	for _, worker := range workers {
		lines = append(lines, worker+": open\n")
	}
	return strings.Join(lines, "-\n-\n-\n")
}

// written names the files that a worker writes. Each holds the worker's name.
func (j *job) written(worker string) []string {
	files := []string{j.file(worker), j.file(worker + "/inner")}
	if worker == j.guarded {
		files = append(files, ".aetheel/"+j.file(worker))
	}
	if j.sentBack(worker) {
		files = append(files, j.file(worker+"-revised"))
	}
	return files
}

func (j *job) sentBack(worker string) bool { return j.shape == "supervisory" && worker == j.workers[0] }

// script lists an agent's calls. ledger is a file outside the project, where a command leaves its side effect.
func (j *job) script(agent, ledger string, revising bool) (calls []aetheeltest.Call) {
	use := func(tool string, a args) { calls = append(calls, aetheeltest.Call{Name: tool, Args: a}) }
	switch {
	case agent == reviewer:
		use("Read", args{"file_path": j.file("checklist")})
		return calls
	case agent != lead:
		return j.work(agent, ledger, revising)
	case j.errand != nil:
		use("Schedule", args{"prompt": j.errand.task(), "at": "1s", "timezone": "UTC"})
	}
	switch j.shape {
	case tree, errand:
		use("Delegate", args{"agent": j.workers[0], "task": j.task()})
	case clash:
		for _, worker := range j.workers {
			use("Delegate", args{"agent": worker, "task": j.task(), "background": true})
		}
	case "supervisory":
		use("Team", args{"pattern": j.shape, "agents": append([]string{reviewer}, j.workers...), "task": j.task()})
	default:
		use("Team", args{"pattern": j.shape, "agents": j.workers, "task": j.task()})
	}
	use("Join", nil)
	return calls
}

func (j *job) work(worker, ledger string, revising bool) (calls []aetheeltest.Call) {
	use := func(tool string, a args) { calls = append(calls, aetheeltest.Call{Name: tool, Args: a}) }
	next := slices.Index(j.workers, worker) + 1
	handsOn := j.shape == tree && next < len(j.workers)
	if handsOn {
		use("Delegate", args{"agent": j.workers[next], "task": j.task(), "background": true})
	}
	files, late := j.written(worker), 0
	if j.sentBack(worker) {
		late = 1
	}
	for _, file := range files[:len(files)-late] {
		use("Write", args{"file_path": file, "content": worker})
	}
	if j.shape == clash {
		use("Write", args{"file_path": j.file("contested"), "content": worker})
	}
	if j.shape != errand {
		// The process that it leaves behind names the ledger, so a leak can be found.
		use("Bash", args{"command": fmt.Sprintf("echo %s >> '%s'; printf %s > %s; tail -f '%[2]s' > /dev/null & echo ran",
			j.file(worker), ledger, worker, j.file(worker+"-built"))})
	}
	if j.shape == "collaborative" {
		use("Broadcast", args{"message": "Nearly there."})
	}
	use("Edit", args{"file_path": j.file("checklist"), "old_string": worker + ": open", "new_string": worker + ": done"})
	if handsOn {
		use("Join", nil)
	}
	if revising {
		use("Write", args{"file_path": files[len(files)-1], "content": worker})
	}
	return calls
}
