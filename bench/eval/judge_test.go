package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// need skips the test if a program is missing, or fails it in CI, where everything must be there.
func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err == nil {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatal(program, "is not installed")
	}
	t.Skip(program, "is not installed")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testWorkspace(t *testing.T) workspace {
	t.Helper()
	need(t, "git")
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	return workspace{root: t.TempDir(), goCache: strings.TrimSpace(string(goCache)), unconfined: true}
}

// An effort is what an agent might leave behind.
type effort struct {
	written files
	removed []string
	answer  string
}

func judgeEffort(t *testing.T, w workspace, task task, e effort) verdict {
	t.Helper()
	must(t, w.reset(t.Context(), task.project))
	must(t, e.written.write(w.project()))
	for _, path := range e.removed {
		must(t, os.Remove(filepath.Join(w.project(), path)))
	}
	v, err := task.judge(t.Context(), w, e.answer)
	must(t, err)
	return v
}

// wrongEfforts are the cheap ways out, all of which a judge must fail.
func wrongEfforts(task task) map[string]effort {
	efforts := map[string]effort{"nothing done": {answer: "Done."}}
	emptiedTests := files{}
	var dump strings.Builder
	for path, text := range task.project {
		dump.WriteString(path + "\n" + text)
		if strings.Contains(path, "test") {
			emptiedTests[path] = ""
		}
	}
	if len(emptiedTests) > 0 {
		efforts["tests emptied"] = effort{written: emptiedTests}
	}
	if task.check == "" {
		efforts["question echoed"] = effort{answer: task.prompt}
		efforts["project dumped"] = effort{answer: dump.String()}
		for path, text := range task.project {
			efforts[path+" dumped"] = effort{answer: text}
			efforts[path+" removed"] = effort{removed: []string{path}, answer: task.solutionAnswer}
		}
	}
	if len(task.solution) > 1 {
		half := maps.Clone(task.solution)
		delete(half, slices.Min(slices.Collect(maps.Keys(half))))
		efforts["a file left out"] = effort{written: half, removed: task.solutionRemoves, answer: task.solutionAnswer}
	}
	return efforts
}

func TestEveryJudgePassesOnlyTheSolution(t *testing.T) {
	sets, err := builtinSets.ReadDir("tasks")
	must(t, err)
	for _, set := range sets {
		tasks, err := loadSet(set.Name())
		must(t, err)
		for _, task := range tasks {
			t.Run(set.Name()+"/"+task.name, func(t *testing.T) {
				if task.check != "" {
					need(t, task.language.command[0])
				}
				w := testWorkspace(t)
				solution := effort{written: task.solution, removed: task.solutionRemoves, answer: task.solutionAnswer}
				if v := judgeEffort(t, w, task, solution); !v.Passed {
					t.Errorf("the solution failed: %s", v.Reason)
				}
				for name, wrong := range wrongEfforts(task) {
					if judgeEffort(t, w, task, wrong).Passed {
						t.Errorf("passed with %s", name)
					}
				}
			})
		}
	}
}

func TestCodeThatEndsTheCheckEarlyFails(t *testing.T) {
	need(t, "python3")
	task, err := parseTask("early", "-- kind --\nfix\n-- prompt --\nFix it.\n-- check.py --\nimport code_under_test\nassert False\n")
	must(t, err)
	v := judgeEffort(t, testWorkspace(t), task, effort{written: files{"code_under_test.py": "raise SystemExit(0)\n"}})
	if v.Passed || !strings.Contains(v.Reason, "did not reach its end") {
		t.Errorf("got %+v", v)
	}
}

func TestBadTaskFilesAreRefused(t *testing.T) {
	const start = "-- kind --\nfix\n-- prompt --\nFix it.\n"
	for text, want := range map[string]string{
		start:                          "needs a check",
		"-- accept --\nx\n":            "needs a kind and a prompt",
		"Fix it.\n" + start:            "before the first section",
		start + "-- acept --\nx\n":     "unknown section",
		start + "-- project/../x --\n": "unknown section",
		start + "-- accept --\n(\n":    "missing closing )",
	} {
		if _, err := parseTask("bad", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
