// Package demo stages a code review in which things go wrong. Only the model is scripted.
package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

// Prompt is the job.
const Prompt = "review every Go file here, one subagent per file"

// Introduction tells the user what they are about to see.
const Introduction = `The model in this demo is scripted. The actors, journal, tools and files are real.
One reviewer will panic and be restarted; one will hang and time out. The job:

  ` + Prompt + "\n"

const (
	crashing = "cache.go"
	hanging  = "queue.go"
)

var project = map[string]string{
	"cart.go":  "package shop\n\n// Cart holds prices.\ntype Cart []int\n\nfunc (c Cart) Total() (sum int) {\n\tfor _, p := range c {\n\t\tsum += p\n\t}\n\treturn sum\n}\n",
	crashing:   "package shop\n\nvar cache = map[string]Cart{}\n\nfunc Load(user string) Cart { return cache[user] }\n\nfunc Store(user string, c Cart) { cache[user] = c }\n",
	"price.go": "package shop\n\n// Discount takes a percentage off.\nfunc Discount(price, percent int) int { return price - price*percent/100 }\n",
	hanging:    "package shop\n\n// Orders wait here.\nvar Orders = make(chan Cart)\n",
	"tax.go":   "package shop\n\nfunc Tax(price int) int { return price / 5 }\n",
}

// A Stage is a project, a home and a model, ready for the job.
type Stage struct {
	Config *config.Config
	// Tool is a small linter, which panics the first time that it is given one of the files.
	Tool  actors.Tool
	model *aetheeltest.Server
}

// Set builds the stage in dir.
func Set(dir string) (*Stage, error) {
	folder := filepath.Join(dir, "shop")
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, err
	}
	for name, text := range project {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	s := &Stage{model: aetheeltest.NewServer(), Tool: linter()}
	s.Config = s.model.Config(filepath.Join(dir, "home"), folder)
	s.Config.Subagents.Timeout = 4
	s.script()
	return s, nil
}

// Close stops the model.
func (s *Stage) Close() { s.model.Close() }

func (s *Stage) script() {
	paced := func(step func(aetheeltest.Request) aetheeltest.Reply) aetheeltest.Func {
		return func(r aetheeltest.Request) aetheeltest.Reply {
			reply := step(r)
			reply.Delay = 400 * time.Millisecond
			return reply
		}
	}
	s.model.On(Prompt, aetheeltest.Use("Glob", aetheeltest.Args{"pattern": "*.go"}),
		paced(func(r aetheeltest.Request) (reply aetheeltest.Reply) {
			for file := range strings.FieldsSeq(r.Last) {
				reply.Calls = append(reply.Calls, aetheeltest.Call{Name: "Delegate", Args: aetheeltest.Args{"agent": "code_review", "task": "Review " + file}})
			}
			return reply
		}),
		paced(func(r aetheeltest.Request) aetheeltest.Reply {
			answer := []string{"The review:"}
			for i, file := range strings.Fields(r.Results[0]) {
				heading, finding, _ := strings.Cut(r.Results[i+1], "\n")
				if !strings.Contains(heading, ": done]") {
					finding = "not reviewed, as its reviewer ran out of time"
				}
				answer = append(answer, fmt.Sprintf("- %s: %s", file, finding))
			}
			return aetheeltest.Say(strings.Join(answer, "\n"))
		}))
	use := func(tool string) aetheeltest.Func {
		return paced(func(r aetheeltest.Request) aetheeltest.Reply {
			return aetheeltest.Use(tool, aetheeltest.Args{"file_path": strings.TrimPrefix(r.Task, "Review ")})
		})
	}
	s.model.On("Review ", use("Read"), use("Lint"), paced(func(r aetheeltest.Request) aetheeltest.Reply { return aetheeltest.Say(r.Last) }))
	s.model.On("Review "+hanging, use("Read"), aetheeltest.Hang)
}

func linter() actors.Tool {
	var crashed atomic.Bool
	type args struct {
		Path string `json:"file_path"`
	}
	return actors.Tool{
		ToolSpec: agent.ToolSpec{
			Name: "Lint", Description: "Find exported functions that have no comment.",
			Schema: json.RawMessage(`{"type":"object","properties":{"file_path":{"type":"string"}}}`),
		},
		Repeatable: true,
		Run: actors.Typed(func(_ context.Context, env actors.Env, a args) (string, error) {
			if a.Path == crashing && !crashed.Swap(true) {
				panic("the linter tripped over " + a.Path)
			}
			source, err := fs.ReadFile(env.Files, a.Path)
			if err != nil {
				return "", err
			}
			file, err := parser.ParseFile(token.NewFileSet(), a.Path, source, parser.ParseComments)
			if err != nil {
				return "", err
			}
			var bare []string
			for _, decl := range file.Decls {
				if f, ok := decl.(*ast.FuncDecl); ok && f.Doc == nil && f.Name.IsExported() {
					bare = append(bare, f.Name.Name)
				}
			}
			if len(bare) == 0 {
				return "nothing to report", nil
			}
			return "no comment on " + strings.Join(bare, " or "), nil
		}),
	}
}
