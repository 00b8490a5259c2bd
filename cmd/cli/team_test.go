package cli_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	script "github.com/aetheel/aetheel/aetheeltest"
)

// A scenario scripts a job, and checks what came of it.
type scenario struct {
	args []string
	// reply is the model, for whichever agent is asking.
	reply func(agent string, r script.Request) script.Reply
	check func(d *desk, answer, progress string)
}

func write(name, text string) script.Reply {
	return script.Use("Write", script.Args{"file_path": name, "content": text})
}

func read(name string) script.Reply { return script.Use("Read", script.Args{"file_path": name}) }

func step(r script.Request, replies ...script.Reply) script.Reply {
	return replies[min(r.Step, len(replies)-1)]
}

func patterns() map[string]scenario {
	return map[string]scenario{
		"sequential": {
			reply: func(agent string, r script.Request) script.Reply {
				if agent == "writer" {
					return step(r, write("draft.txt", "draft"), script.Say("wrote a draft"))
				}
				return step(r, read("draft.txt"), script.Say(fmt.Sprintf("saw %v; told %t", r.Results, strings.Contains(r.Task, "wrote a draft"))))
			},
			check: func(d *desk, answer, _ string) { d.has(answer+d.read("draft.txt"), "saw [1\tdraft]; told true\ndraft") },
		},
		"parallel": {
			reply: func(agent string, r script.Request) script.Reply {
				return step(r, write(agent+".txt", agent), script.Say(agent+" is done"))
			},
			check: func(d *desk, answer, _ string) {
				d.has(answer, "writer is done", "editor is done")
				d.has(d.read("writer.txt")+d.read("editor.txt"), "writereditor")
			},
		},
		"supervisory": {
			reply: func(agent string, r script.Request) script.Reply {
				switch {
				case agent == "editor":
					return step(r, write("a.txt", "sloppy\n"), script.Say("first try"), write("a.txt", "careful\n"), script.Say("second try"))
				case r.Step == 0:
					return read("a.txt")
				case strings.Contains(r.Last, "sloppy") && strings.Contains(r.Task, "+sloppy"):
					return script.Say("REVISE: take more care")
				}
				return script.Say("ACCEPT")
			},
			check: func(d *desk, answer, _ string) {
				d.has(answer, "accepted by writer", "second try")
				d.has(d.read("a.txt"), "careful")
				d.has(d.run("fork", "list", "--json"), "[]")
			},
		},
		"collaborative": {
			reply: func(agent string, r script.Request) script.Reply {
				switch {
				case agent == "writer":
					return step(r, script.Use("Ask", script.Args{"to": "editor", "message": "which title?"}), script.Say("agreed on "+r.Last))
				case strings.Contains(r.Heard, "which title?"):
					return script.Say("The Title")
				}
				return script.Use("Glob", script.Args{"pattern": fmt.Sprint(r.Step)}) // at work until it is asked
			},
			check: func(d *desk, answer, _ string) { d.has(answer, "agreed on [editor (t1-3) answers]\nThe Title") },
		},
	}
}

func scenarios() map[string]scenario {
	all := map[string]scenario{}
	for name, s := range patterns() {
		s.args = []string{"team", "run", name, "writer,editor", "the task"}
		all[name+" by command"] = s
		member := s.reply
		s.args, s.reply = []string{"run", "job"}, func(agent string, r script.Request) script.Reply {
			if agent != "" {
				return member(agent, r)
			}
			return step(r, script.Use("Team", script.Args{"pattern": name, "agents": []string{"writer", "editor"}, "task": "the task"}), script.Say(r.Last))
		}
		all[name+" by tool"] = s
	}
	for name, check := range map[string]func(d *desk, heard, progress string){
		"append":    func(d *desk, heard, progress string) { d.has(heard, "long finding"); d.lacks(progress, "long finding") },
		"summarize": func(d *desk, heard, _ string) { d.has(heard, "the gist", "followed: long finding") },
		"file_write": func(d *desk, heard, _ string) {
			path := filepath.Join(d.home, "workspace", "results", "t1-1.md")
			d.has(heard, "is in "+path, "followed: 1\tlong finding")
			d.has(d.read(path), "long finding")
		},
		"surface": func(d *desk, heard, progress string) { d.has(heard+progress, "\nlong finding", "writer: long finding") },
		"silent": func(d *desk, heard, progress string) {
			d.has(heard, "done")
			d.lacks(heard+progress, "long finding")
			d.has(d.run("tasks", "t1-1"), "long finding")
		},
	} {
		all[name] = scenario{args: []string{"run", "job"}, check: check, reply: integrate(name)}
	}
	return all
}

// integrate has the lead delegate, follow any handle or path that it is given, and tell all.
func integrate(how string) func(string, script.Request) script.Reply {
	return func(agent string, r script.Request) script.Reply {
		_, handle, summarized := strings.Cut(r.Last, `Read "`)
		_, path, filed := strings.Cut(r.Last, "is in ")
		switch {
		case agent != "":
			return step(r, read("README.md"), script.Say("long finding"))
		case strings.HasPrefix(r.Task, "Summarize"):
			return script.Say("the gist")
		case r.Step == 0:
			return script.Use("Delegate", script.Args{"agent": "writer", "task": "find", "integration": how})
		case summarized:
			return read(strings.Split(handle, `"`)[0])
		case filed:
			return read(path)
		}
		return script.Say(strings.Join(r.Results, " followed: "))
	}
}

// Each pattern and integration runs once straight through, and once with a kill -9 in the middle.
func TestPatternsAndIntegrations(t *testing.T) {
	for name, s := range scenarios() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls int
			for _, killed := range []bool{false, true} {
				d := newDesk(t)
				d.agent("writer", "tools: [Read, Write]")
				d.agent("editor", "tools: [Read, Write, Glob]\nmax_turns: 900")
				var allowed atomic.Int32 // later calls hang
				if allowed.Store(1000); killed {
					allowed.Store(int32(min(calls/2, 4)))
				}
				midway := int(allowed.Load()) + 1
				d.model.On("", script.Func(func(r script.Request) script.Reply {
					if allowed.Add(-1) < 0 {
						return script.Hang
					}
					_, rest, _ := strings.Cut(r.System, "You are the ")
					agent, _, _ := strings.Cut(rest, ".")
					if !slices.Contains([]string{"writer", "editor"}, agent) {
						agent = ""
					}
					r.Step -= strings.Count(r.Heard, "outcome is unknown") // it repeats a write that the kill cut off
					return s.reply(agent, r)
				}))
				p := d.start(s.args...)
				if killed {
					d.await("", midway)
					p.kill()
					allowed.Store(1000)
					p = d.start("resume")
				}
				answer, progress := p.exits(0)
				s.check(d, answer, progress)
				calls = len(d.model.All())
			}
		})
	}
}

func TestWorkThatIsNeverAcceptedIsKeptAndNotMerged(t *testing.T) {
	d := newDesk(t)
	d.configure("[subagents]\nreview_rounds = 2")
	d.model.On("the task", write("a.txt", "a"), script.Say("done"))
	d.model.On("the task\n\nThat task was given", script.Say("REVISE"))
	d.has(d.fail(1, "team", "run", "supervisory", "code_review,coding", "the task"), "Not accepted after 2 reviews", "unmerged changes are kept in: t1-4")
	if d.has(d.run("fork", "diff", "t1-4"), "+a"); d.read("a.txt") != "" {
		t.Error("it was merged")
	}
}

type listed struct {
	Name, Description, Model, Source, Problem string
	Tools                                     []string
}

func (d *desk) team() map[string]listed {
	team := map[string]listed{}
	for _, agent := range decode[[]listed](d, d.run("team", "list", "--json")) {
		team[agent.Name] = agent
	}
	return team
}

func TestBuildingATeam(t *testing.T) {
	d := newDesk(t)
	d.run("init")
	d.run("team", "create", "Data Scout", "--description", "Finds: data", "--tools", "read, Bash(ls:*)", "--soul", "curious-soul")
	d.onTerminal([]string{"team", "create", "poet"}, "for?", "Writes verse\n", "work?", "\n", "tools", "Read\n", "model?", "far/x\n", "words", "rhyme\n")
	d.has(d.fail(2, "team", "create", "programmer", "--description", "again"), "already exists")
	team := d.team()
	if scout, poet := team["Data Scout"], team["poet"]; !slices.Equal(scout.Tools, []string{"Read", "Bash(ls:*)"}) || poet.Description != "Writes verse" || team["general"].Tools != nil {
		t.Errorf("%+v", team)
	}
	d.has(team["poet"].Problem, "[providers.far]")

	d.has(d.run("team", "remove", "data-scout"), "team restore data-scout")
	d.lacks(d.run("team", "list"), "Scout")
	d.run("team", "restore", "data-scout")
	d.model.On("", script.Func(func(r script.Request) script.Reply { return script.Say(r.System) }))
	d.has(d.run("delegate", "data-scout", "say", "who you are"), "curious-soul")
}

func TestBranchCommands(t *testing.T) {
	d := newDesk(t)
	d.model.On("", script.Func(func(r script.Request) script.Reply { return script.Say(r.Model + " heard " + r.Last) }))
	d.run("run", "-c", "trunk", "start")
	d.run("branch", "--model", "mock/other", "idea")
	d.has(d.run("run", "--continue", "only here"), "other heard only here")
	d.run("branch", "merge", "idea")
	d.has(d.run("run", "-c", "trunk", "and?"), "main heard", "merged back", "only here")
}

func TestReviewersOwnIntegrationDoesNotHideItsVerdict(t *testing.T) {
	d := newDesk(t)
	d.agent("boss", "integration: silent")
	d.model.On("the task", write("a.txt", "a"), script.Say("done"))
	d.model.On("the task\n\nThat task was given", script.Say("ACCEPT"))
	d.has(d.run("team", "run", "supervisory", "boss,", "coding", "the task"), "accepted by boss")
}
