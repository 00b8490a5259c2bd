package main

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
)

//go:embed tasks
var builtinSets embed.FS

// files maps a slash-separated path to its text.
type files map[string]string

// A task is a prompt, the project that it is about, and what decides whether it was done.
// docs/evaluation.md describes its file.
type task struct {
	name, kind, prompt string
	project            files
	// agents is how many the task is meant for. It multiplies the limits on turns and time.
	agents int

	// A task that changes files has a check, which the agent never sees.
	check    string
	language language

	// A question's answer must match accept, and must not match reject.
	accept, reject *regexp.Regexp

	// The reference solution is only for testing the judge.
	solution        files
	solutionRemoves []string
	solutionAnswer  string
}

var sectionLine = regexp.MustCompile(`(?m)^-- (\S+) --\n`)

// loadSet reads the tasks of a built-in set or, if there is none of that name, of a folder.
func loadSet(set string) ([]task, error) {
	folder := os.DirFS(set)
	if _, err := fs.Stat(builtinSets, "tasks/"+set); err == nil {
		folder, err = fs.Sub(builtinSets, "tasks/"+set)
		if err != nil {
			return nil, err
		}
	}
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, fmt.Errorf("%s is neither a built-in set nor a folder: %w", set, err)
	}
	var tasks []task
	for _, entry := range entries {
		name, isTask := strings.CutSuffix(entry.Name(), ".txtar")
		if !isTask {
			return nil, fmt.Errorf("%s/%s: a set holds only .txtar files", set, name)
		}
		text, err := fs.ReadFile(folder, entry.Name())
		if err != nil {
			return nil, err
		}
		t, err := parseTask(name, string(text))
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %w", set, entry.Name(), err)
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

func parseTask(name, text string) (task, error) {
	t := task{name: name, agents: 1, project: files{}, solution: files{}}
	bodies := sectionLine.Split(text, -1)
	if strings.TrimSpace(bodies[0]) != "" {
		return t, errors.New("there is text before the first section")
	}
	for i, heading := range sectionLine.FindAllStringSubmatch(text, -1) {
		if err := t.addSection(heading[1], bodies[i+1]); err != nil {
			return t, err
		}
	}
	switch {
	case t.kind == "" || t.prompt == "":
		return t, errors.New("a task needs a kind and a prompt")
	case t.agents < 1:
		return t, errors.New("agents must be at least 1")
	case t.check == "" && t.accept == nil:
		return t, errors.New("a task needs a check or an accept section")
	}
	return t, nil
}

func (t *task) addSection(name, body string) error {
	folder, path, _ := strings.Cut(name, "/")
	trimmed := strings.TrimSpace(body)
	language, isCheck := languages[name]
	var err error
	switch {
	case name == "kind":
		t.kind = trimmed
	case name == "prompt":
		t.prompt = trimmed
	case name == "agents":
		t.agents, err = strconv.Atoi(trimmed)
	case name == "accept":
		t.accept, err = regexp.Compile(trimmed)
	case name == "reject":
		t.reject, err = regexp.Compile(trimmed)
	case name == "answer":
		t.solutionAnswer = trimmed
	case name == "removed":
		t.solutionRemoves = strings.Fields(body)
	case isCheck:
		t.check = body
		t.language = language
	case folder == "project" && fs.ValidPath(path):
		t.project[path] = body
	case folder == "solution" && fs.ValidPath(path):
		t.solution[path] = body
	default:
		err = fmt.Errorf("unknown section %q", name)
	}
	return err
}
