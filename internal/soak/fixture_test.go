package soak_test

import (
	"database/sql"
	"encoding/json"
	"flag"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence"
)

var newFixture = flag.String("write-fixture", "", "the name of a fixture to add to testdata")

const fixtureSettings = `[providers.mock.models.main]
input_usd = 1.0
output_usd = 2.0
[providers.mock.models.small]
context_window = 16000
[tools]
approve = ["Bash"]
`

// A manifest says what a fixture holds.
type manifest struct {
	Usage usage
	// Serving says that it also has a compaction, a group, a schedule and a spawned job.
	Serving bool
}

type usage struct {
	Calls  int     `json:"calls"`
	Input  int     `json:"input_tokens"`
	Output int     `json:"output_tokens"`
	USD    float64 `json:"cost_usd"`
}

var fixtureJob = aetheel.Job{Text: "Count the bricks."}

func write(name, content string) aetheeltest.Reply {
	return aetheeltest.Use("Write", args{"file_path": name, "content": content})
}

func assign(agent, task string) aetheeltest.Reply {
	return aetheeltest.Use("Delegate", args{"agent": agent, "task": task})
}

func (d *desk) fixtureModel() {
	d.settings = fixtureSettings
	d.newModel()
	say := aetheeltest.Say
	d.model.On("Plan the shed.", assign("coding", "Draw it."), assign("dreamer", "Try a turret."), say("Planned."), say("Still planned."))
	d.model.On("Draw it.", aetheeltest.Use("Edit", args{"file_path": "plan.txt", "old_string": "blank", "new_string": "drawn"}), say("Drawn."))
	d.model.On("Try a turret.", write("turret.txt", "tall"), say("Tried."))
	d.model.On("Build the shed.", assign("coding", "Lay the floor."), assign("coding", "Raise the walls."), aetheeltest.Echo)
	d.model.On("Lay the floor.", write("floor.txt", "laid"), say("Laid."))
	d.model.On("Raise the walls.", write("walls.txt", "raised"), aetheeltest.Use("Bash", args{"command": "cat floor.txt walls.txt"}), aetheeltest.Echo)
	d.model.On(fixtureJob.Text, say("400."))
	d.model.As("You write the notes from which", say("The tale was of a lighthouse."))
	d.model.On("", say(strings.Repeat("And so on. ", 1500)))
}

// spawn runs the fixture's job through the Go API, and returns its result.
func (d *desk) spawn() string {
	rt, err := aetheel.Start(d.Context(), d.model.Config(d.home, d.project))
	d.must(err)
	defer rt.Close()
	tasks, err := rt.SpawnAll(d.Context(), "spawned", fixtureJob)
	d.must(err)
	report, err := tasks[0].Join(d.Context())
	d.must(err)
	return report.Text
}

func (d *desk) writeFixture(archive string) {
	d.fixtureModel()
	d.write("plan.txt", "blank\n")
	d.agent("dreamer", "fork_strategy: full_copy")
	d.run("run", "-c", "finished", "Plan the shed.")
	d.run("branch", "-c", "finished", "branched")
	serving := strings.Contains(d.run("--help"), "cron")
	if serving {
		for range 4 {
			d.run("run", "-c", "compacted", "--model", "mock/small", "Tell a tale.")
		}
		d.run("group", "add", "family", "telegram:1")
		d.run("cron", "add", "--tz", "Asia/Tokyo", "0 9 * * 1", "Check the roof.")
		d.spawn()
	}

	// Only at a terminal does an approval wait.
	keyboard, terminal, err := pty.Open()
	d.must(err)
	defer keyboard.Close()
	defer terminal.Close()
	go func() { _, _ = io.Copy(io.Discard, keyboard) }()
	p := d.prepare(program, d.flags("run", "--json", "-c", "killed", "Build the shed.")...)
	p.Stdin, p.Stderr = terminal, terminal
	p.launch()
	d.eventually(func() string {
		if out := p.stdout.String(); !strings.Contains(out, `"type":"asked"`) {
			return "nothing was asked:\n" + out
		}
		return ""
	})
	p.kill()

	holds := manifest{Serving: serving}
	d.withRawStore(func(db *sql.DB) {
		u := &holds.Usage
		d.must(db.QueryRow(`SELECT SUM(calls), SUM(input), SUM(output), SUM(usd) FROM usage`).Scan(&u.Calls, &u.Input, &u.Output, &u.USD))
	})
	text, err := json.Marshal(holds)
	d.must(err)
	d.write(filepath.Join(d.root, "manifest.json"), string(text))
	d.pack(archive)
}

func TestEveryOldHomeStillWorks(t *testing.T) {
	if *newFixture != "" {
		archive := filepath.Join("testdata", *newFixture+".zip")
		if exists(archive) {
			t.Fatal(archive, "exists, and a fixture is never written again")
		}
		newDesk(t).writeFixture(archive)
		return
	}
	archives, _ := filepath.Glob("testdata/*.zip")
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			d.unpack(archive)
			d.fixtureModel()
			holds := decode[manifest](d, []byte(d.read(filepath.Join(d.root, "manifest.json"))))
			d.readOldHome(holds)
			d.workInOldHome()
			if holds.Serving {
				d.serveOldHome()
			}
		})
	}
}

func (d *desk) readOldHome(holds manifest) {
	now, was := decode[usage](d, []byte(d.run("usage", "--json"))), holds.Usage
	if now.Calls != was.Calls || now.Input != was.Input || now.Output != was.Output || math.Abs(now.USD-was.USD) > 1e-9 || now.USD == 0 {
		d.Errorf("the usage is %+v, and was %+v", now, was)
	}
	states := map[string]string{}
	for _, c := range decode[[]actors.ConversationInfo](d, []byte(d.run("conversations", "--json"))) {
		states[c.Name] = c.State
		d.run("tasks", "-c", c.Name) // which folds every event
	}
	if states["finished"] != actors.Idle || states["branched"] != actors.Idle || states["killed"] != actors.Stopped {
		d.Errorf("the conversations are %v", states)
	}
	d.has(d.run("tasks", "-c", "finished", "t1-1"), "Draw it.", "Drawn.")
	d.has(d.run("resume", "finished"), "Planned.")
	d.has(d.run("fork", "diff", "t1-2"), "+tall")
	d.withStore(func(store *persistence.Store) {
		d.must(store.Verify(d.Context()))
		if open := d.number(store, `SUM(type = 'asked') - SUM(type = 'answered') FROM events`); open != 1 {
			d.Errorf("%d approvals are open", open)
		}
	})
	if calls := d.model.All(); len(calls) > 0 {
		d.Errorf("reading called the model: %s", calls[0].Task)
	}
}

func (d *desk) workInOldHome() {
	if d.run("undo"); d.read("plan.txt") != "blank\n" {
		d.Errorf("after undo the plan is %q", d.read("plan.txt"))
	}

	d.has(d.run("resume", "--yes", "killed"), "Laid.", "laidraised")
	var steps []int
	for _, r := range d.model.All() {
		steps = append(steps, r.Step)
	}
	if !slices.Equal(steps, []int{2, 2}) || d.read("floor.txt") != "laid" || d.read("walls.txt") != "raised" {
		d.Errorf("resuming asked for the steps %v, and left %q", steps, d.files(d.project))
	}

	if d.run("fork", "merge", "t1-2"); d.read("turret.txt") != "tall" || len(d.forks()) > 0 {
		d.Errorf("after the merge the files are %q, and the forks %v", d.files(d.project), d.forks())
	}
	for _, conversation := range []string{"finished", "branched"} {
		d.has(d.run("run", "-c", conversation, "And now?"), "Still planned.")
		d.has(d.lastRequest().Heard, "Drawn.", "Tried.", "And now?")
	}
}

func (d *desk) serveOldHome() {
	d.has(d.run("group", "list"), "family", "telegram:1")
	d.has(d.run("cron", "list"), "Check the roof.", "Asia/Tokyo")
	if result := d.spawn(); result != "400." || len(d.model.Requests(fixtureJob.Text)) > 0 {
		d.Errorf("the job was run again, or lost its result: %q", result)
	}
	before := len(d.model.All())
	d.run("run", "-c", "compacted", "Go on.")
	d.has(d.model.All()[before].Heard, "lighthouse")
}

func (d *desk) lastRequest() aetheeltest.Request {
	all := d.model.All()
	return all[len(all)-1]
}
