package actors

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

const rememberName = "Remember"

const maxRemembered = 2000

func (c *conversation) rememberTool() Tool {
	return Tool{
		ToolSpec: agent.ToolSpec{
			Name: rememberName, Description: "Save one lasting fact or preference for your future prompts.",
			Schema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`),
		},
		Risk: func(env Env) string {
			if env.Tainted {
				return "this request has read outside text, and what is remembered reaches every later prompt"
			}
			return ""
		},
		Run: Typed(func(_ context.Context, env Env, args struct{ Text string }) (string, error) {
			if strings.TrimSpace(args.Text) == "" || len(args.Text) > maxRemembered {
				return "", fmt.Errorf("text must have 1 to %d bytes", maxRemembered)
			}
			file, err := c.cfg.Remember(env.Agent, args.Text)
			if err != nil {
				return "", err
			}
			return "Saved in " + file + ".", nil
		}),
	}
}

// startChores starts the reflection and the archival that are due, each as a request of its own. It is called under
// the lock whenever a request ends, so one that a crash has missed is made up for.
func (c *conversation) startChores() {
	var due []Role
	for role, every := range map[Role]int{Reflection: c.cfg.Subagents.ReflectEvery, Archival: c.cfg.Subagents.ArchiveEvery} {
		if every > 0 && c.prompts-c.places[role].Prompts >= every {
			due = append(due, role)
		}
	}
	if len(due) == 0 || c.choring || !c.running {
		return
	}
	c.choring = true
	c.pins++
	c.effect(func() {
		defer c.contain()
		for _, role := range due {
			if err := c.startChore(role); err != nil && c.ctx.Err() == nil {
				c.rt.complain(role, err.Error())
			}
		}
		_ = c.do(func() { c.choring, c.pins = false, c.pins-1 })
	})
}

// complain notes that a chore has failed, since no request of the user's will say so.
func (r *Runtime) complain(role Role, why string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.complaints[role] = fmt.Errorf("the %s failed, and the next one will make up for it: %s", role, why)
}

// Problems returns the last failure of reflection and of archival in this runtime, if there was any.
func (r *Runtime) Problems() []error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.complaints))
}

func (c *conversation) startChore(role Role) error {
	var from, to Place
	var lead *profile
	if err := c.commit(func() { from, to, lead = c.places[role], Place{c.seq, c.prompts}, c.lead.profile }); err != nil {
		return err
	}
	d, err := c.cfg.Library().Find(string(role))
	if err != nil {
		return err
	}
	p, err := c.rt.resolve(d, lead, route{})
	if err != nil {
		return err
	}
	p.Fork, p.Mute, p.Prompt = config.ReadOnly, true, d.Prompt

	var preface string
	limit := c.rt.choreInput(p.Model, maxChoreInput)
	if role == Archival {
		id, _ := c.cfg.Identity(&config.Definition{Name: config.General})
		preface = "The previous digest:\n" + agent.Excerpt(id.Digest, limit/2) + "\n\nThe entries since:\n"
	}
	talk, last, err := c.rt.talk(c.ctx, c.log.ID, from.Seq, to.Seq, role == Archival, limit-len(preface))
	if err != nil {
		return err
	}
	to.Seq = last
	return c.do(func() {
		_, _ = c.spawn(c.lead, c.request(Requested{Chore: true}), p, TaskStarted{Role: role, Text: preface + talk, Place: to}, nil)
	})
}
