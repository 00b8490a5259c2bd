package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"pgregory.net/rapid"
)

func TestToolsAreThoseThatTheAuthorWrote(t *testing.T) {
	const skipped, all = "skipped", "all"
	for front, want := range map[string]string{
		"":                                       all,
		"tools: all":                             all,
		"tools: []":                              "",
		"tools:":                                 "",
		"Tools: read, GREP # safe ones":          "Read Grep",
		"tools:Read Grep":                        "Read Grep",
		"tools: \"Read, MultiEdit, Edit, Task\"": "Read Edit Delegate",
		"tools: [Read,\n  'Bash(git add:*, a b)']": "Read Bash(git add:*, a b)",
		"tools:\n- Read\n# why\n- mcp__a__b":       "Read mcp__a__b",
		"allowed-tools:\n\t- Read":                 "Read",
		"tools:\n  read: true\n  bash: false":      "Read",
		"tools: {\"*\": false, read: true}":        "Read",
		"tools: {}":                                "",
		"disallowedTools: Bash(rm:*) WebFetch\nallowed-tools: Bash(git add:*) Read":        "Bash(git add:*) Read",
		"tools: Read\nmodel: x\n disallowedTools: Bash":                                    skipped,
		"tools: Read\nfork_stratgy: read_only":                                             skipped,
		"description: |\n  Tools: eslint\nmetadata:\n  tools: x\ncolor: a\ncolor: b":       skipped,
		"description: |\n  Tools: eslint\nmetadata:\n  tools: x":                           all,
		"permission:\n  '*': deny\n  read: allow":                                          "Read",
		"permission:\n  bash: perhaps":                                                     skipped,
		"description: Use when: it rains # or not\ntools: Read":                            "Read",
		"description: Examples\\n\nuser: \"fix it\"\nassistant: ok\nuser: go\ntools: Read": "Read",
		"description: \"never closed\ntools: Read":                                         "Read",
		"  name: a\n  tools: Read":                                                         "Read",
		"description: a\n  tools: Read":                                                    skipped,
		"description: a\ntools = Read":                                                     skipped,
		"description: a\ntools Read":                                                       skipped,
		"---\nname: a\ntools: Read":                                                        skipped,
		"name: a\n---\n\ntriggers:\n- x\ntools: Read":                                      skipped,
		"tools: Read\n---\nTools: prefer Grep":                                             "Read",
		"toools: Read":                                                                     skipped,
		"disalowedTools: Bash":                                                             skipped,
		"todos: 3":                                                                         all,
		"tools: {Read: [":                                                                  skipped,
		"tools: [Read":                                                                     skipped,
		"tools: Bash(git":                                                                  skipped,
		"tools:\n  bash: maybe":                                                            skipped,
		"tools: Read\ntools: Bash":                                                         skipped,
		"fork_strategy: readonli":                                                          skipped,
	} {
		d, err := parseDefinition("a", "---\n"+front+"\n---\nBody\n---\ntools: Bash\n", nil)
		got := strings.Join(d.Tools, " ")
		if err != nil {
			got = skipped
		} else if d.Tools == nil {
			got = all
		}
		if got != want {
			t.Errorf("%q gave %q (%v), want %q", front, got, err, want)
		}
	}
}

func TestRestrictionsOnlyEverTakeAway(t *testing.T) {
	for front, want := range map[string]string{
		"tools: {webfetch: false, db_*: false}":                                  "[WebFetch mcp__db] {[] [] []}",
		"tools: [Read, Write]\npermission: {edit: deny}":                         "[Write Edit] {[] [] []}",
		"permission: allow":                                                      "[] {[] [] []}",
		"permission:\n  bash: {'*': deny, 'git diff*': allow}":                   "[] {[Bash(git diff*)] [] []}",
		"permission:\n  bash: {'touch *': allow, '*': deny}":                     "[Bash] {[] [] []}",
		"permission:\n  bash: {'*': ask, 'git diff': allow, 'rm *': deny}":       "[Bash(rm *)] {[] [Bash] [Bash(git diff)]}",
		"permissions:\n- action: shell\n  resource: 'git push *'\n  effect: ask": "[] {[] [Bash(git push *)] []}",
	} {
		d, err := parseDefinition("a", "---\n"+front+"\n---\n", nil)
		if got := fmt.Sprint(d.DisallowedTools, d.Permissions); err != nil || got != want || d.Strategy() != "" {
			t.Errorf("%q gave %s, the fork %q and %v", front, got, d.Strategy(), err)
		}
	}
	d, _ := parseDefinition("a", "---\ntools: {edit: false}\n---\n", nil)
	if granted := d.Granted(); !slices.Contains(granted, "Read") || slices.Contains(granted, "Write") {
		t.Errorf("it is granted %v", granted)
	}
}

// Damage to the other lines may lose a file, but never gives it more tools.
func TestDamageNeverWidensAccess(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.StringOfN(rapid.SampledFrom([]rune("-:#[]{}\"'>|&* \t\nab")), 0, 8, -1).
			Filter(func(s string) bool { return !strings.Contains(s, "---") }) // past a closing line, all is body
		text := fmt.Sprintf("%s---\nname: a%s\ndescription: %s\n%stools: Read\n%s---\nBody", noise.Draw(t, "a"), noise.Draw(t, "b"), noise.Draw(t, "c"),
			rapid.SampledFrom([]string{"", " ", "\t", "- "}).Draw(t, "indent"), noise.Draw(t, "d"))
		if d, err := parseDefinition("a", text, nil); err == nil && d.Tools == nil && !nestedInValidYAML(text) {
			t.Fatalf("%q got every tool", text)
		}
	})
}

func nestedInValidYAML(text string) bool {
	_, front, _ := strings.Cut(text, "---\nname")
	front = regexp.MustCompile(`\n\s*---`).Split("name"+front, 2)[0]
	var keys map[string]any
	return yaml.Unmarshal([]byte(strings.ReplaceAll(front, "\t", "  ")), &keys) == nil && keys["tools"] == nil
}

const sample = `---
name: Code Smith
description: >-
  Forges code,
  été ou hiver.
triggers: [code, pull request]
model: "mock/x" # the usual
tools: Read, Edit
maxTurns: 5
integration: file-write
color: red
---
Do it.
`

func TestDefinitionsAsPeopleSaveThem(t *testing.T) {
	want := Type{
		Description: "Forges code, été ou hiver.", Prompt: "Do it.", Triggers: []string{"code", "pull request"}, Model: "mock/x",
		Tools: []string{"Read", "Edit"}, MaxTurns: 5, Integration: FileWrite,
	}
	souls := savedAs("A soul.\n")
	for how, text := range savedAs(sample) {
		c := load(t, source(t, "", ""))
		save(t, filepath.Join(c.agentsDir(), "team", "smith", "Agent.MD"), text)
		save(t, filepath.Join(c.agentsDir(), "team", "smith", "soul.md"), souls[how])
		d, err := c.Library().Find("code_smith")
		if err != nil {
			t.Fatalf("with %s: %v", how, err)
		}
		if id, err := c.Identity(d); !reflect.DeepEqual(d.Type, want) || id.Soul != "A soul." || err != nil || d.Strategy() != CopyOnWrite {
			t.Errorf("with %s: %+v, %+v, %v", how, d, id, err)
		}
	}
}

func TestLaterSourcesWinAndABadFileStopsNothing(t *testing.T) {
	c := load(t, source(t, "[subagents.types.a]\nmax_turns = 9\n[subagents.types.own]\nprompt = \"p\"\n[subagents.types.codng]\nmax_turns = 1", ""))
	claude := filepath.Join(c.Project, ".claude", "agents")
	save(t, filepath.Join(c.agentsDir(), "a", "AGENT.md"), "workspace")
	save(t, filepath.Join(c.agentsDir(), "a", "reference.md"), "not an agent")
	save(t, filepath.Join(claude, "a.md"), "claude")
	save(t, filepath.Join(claude, "more", "a.md"), "twin")
	save(t, filepath.Join(claude, "README.md"), "not an agent")
	save(t, filepath.Join(claude, "bad.md"), "---\nname: bad\ntools: [Read\n---\n")
	save(t, filepath.Join(c.Project, ".aetheel", "agents", "deep", "a.md"), "project")
	save(t, filepath.Join(c.Project, ".env"), "KEY=secret")
	for link, target := range map[string]string{"leak.md": "../../.env", "loop": ".."} {
		if err := os.Symlink(target, filepath.Join(claude, link)); err != nil {
			t.Fatal(err)
		}
	}
	l := c.Library()
	var names []string
	for _, d := range l.Definitions {
		names = append(names, d.Name)
	}
	if got := strings.Join(names, " "); got != "a analysis archival code_review coding documentation general own reflection research testing" {
		t.Errorf("the agents are %s", got)
	}
	if a, _ := l.Find("A"); a.Prompt != "project" || a.MaxTurns != 9 {
		t.Errorf("%+v", a)
	}
	if _, err := l.Find("bad"); err == nil || !strings.Contains(err.Error(), "no closing ]") {
		t.Errorf("asking for the skipped agent gave %v", err)
	}
	for _, want := range []string{"bad.md: line 3, tools", "leak.md: a link", "has the same name, a", "did you mean coding?"} {
		if !strings.Contains(fmt.Sprint(l.Problems), want) {
			t.Errorf("missing %q in %v", want, l.Problems)
		}
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	c := load(t, source(t, "", ""))
	save(t, filepath.Join(c.Workspace(), "soul.md"), "mine")
	save(t, filepath.Join(c.agentsDir(), "dev", "programmer.md"), "mine")
	save(t, filepath.Join(c.agentsDir(), "dev", "changelog.md"), "---\ntools: Read\n---\n")
	if c.CheckNewAgent("dev") == nil {
		t.Error("an agent named dev would hide those in its folder")
	}
	if made, err := c.InitWorkspace(); err != nil || len(made) != 6 {
		t.Fatal(made, err)
	}
	if made, err := c.InitWorkspace(); err != nil || len(made) > 0 {
		t.Error(made, err)
	}
	l := c.Library()
	if id, _ := c.Identity(&Definition{Name: General}); id.Soul != "mine" || len(l.Definitions) != 13 || len(l.Problems) > 0 {
		t.Error(id, l)
	}
}

func TestCreatedAgentReadsBackAsItWasGiven(t *testing.T) {
	c := load(t, source(t, "", ""))
	for i, want := range []Type{
		{Description: `Say "hi": twice # or not`, Prompt: "p", Tools: []string{}},
		{Description: "tools: Bash", Prompt: "---\ntools: Bash", Tools: []string{"Read", "Bash(go test:*)"}, Triggers: []string{"a b", "c"}, Model: "a/b:7"},
		{Description: "true", Prompt: "p", ForkStrategy: NamedBranch},
	} {
		name := fmt.Sprint("../Agent ", i)
		if _, err := c.CreateAgent(name, want, ""); err != nil {
			t.Fatal(err)
		}
		if d, err := c.Library().Find(name); err != nil || !reflect.DeepEqual(d.Type, want) {
			t.Errorf("got %+v, %v", d, err)
		}
	}
}

func TestOneTableOfToolNames(t *testing.T) {
	for given, want := range map[string]string{
		"read": "Read", "Web_Fetch": "WebFetch", "functions.grep": "Grep", "MultiEdit": "Edit", "agent": "Delegate",
		"send_message": "SendMessage", "shell": "Shell", "run_command": "Bash", "mcp__a__B": "mcp__a__B",
	} {
		if got := (ToolNames{"Shell"}).Resolve(given); got != want {
			t.Errorf("%s is %s, want %s", given, got, want)
		}
	}
}
