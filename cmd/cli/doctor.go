package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/cmd/internal/show"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/model"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

// A finding's Text says what is so and, unless all is well, what to do about it.
type finding struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Text   string `json:"text"`
}

// A problem stops some work, and a warning does not.
const (
	fine    = "ok"
	warning = "warning"
	problem = "problem"
)

// An exam gathers findings.
type exam struct {
	cfg      *config.Config
	findings []finding
}

func (e *exam) note(check, status, text string) {
	if f := (finding{check, status, text}); !slices.Contains(e.findings, f) {
		e.findings = append(e.findings, f)
	}
}

// check reports whether all is well.
func (e *exam) check(check string, err error, otherwise string) bool {
	if err != nil {
		e.note(check, problem, err.Error())
	} else if otherwise != "" {
		e.note(check, fine, otherwise)
	}
	return err == nil
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the settings, keys, agents, sandbox and store, and say how to fix each problem", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			e := &exam{}
			a.examine(cmd.Context(), e)
			var lines []string
			for _, f := range e.findings {
				lines = append(lines, fmt.Sprintf("%-8s %-9s %s", f.Status, f.Check, strings.ReplaceAll(f.Text, "\n", "\n"+strings.Repeat(" ", 19))))
			}
			var err error
			if a.json {
				err = json.NewEncoder(os.Stdout).Encode(e.findings)
			} else {
				err = a.screen.print(strings.Join(lines, "\n"))
			}
			if err == nil && slices.ContainsFunc(e.findings, func(f finding) bool { return f.Status == problem }) {
				return exit(exitFailed)
			}
			return err
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) examine(ctx context.Context, e *exam) {
	cfg, err := a.load()
	var policy *permit.Policy
	if err == nil {
		policy, err = permit.New(cfg)
	}
	if !e.check("settings", err, "valid") {
		return
	}
	e.cfg = cfg
	library := cfg.Library()
	if untrusted := cfg.Untrusted(library); len(untrusted) > 0 {
		e.note("settings", warning, "left out for want of trust: "+strings.Join(untrusted, ", ")+"; to see and allow them, run: aetheel trust")
	}
	if err := cfg.CheckProject(); err != nil {
		e.note("project", warning, err.Error())
	}
	e.secrets()
	findLocalModel(ctx, cfg)
	rt, err := aetheel.Start(ctx, cfg, a.options...)
	var used []string
	if e.check("store", err, "") {
		defer rt.Close()
		e.cfg = rt.Config() // with a program's own providers
		e.store(ctx, rt)
		for _, entry := range policy.Strays(append(rt.Tools(), "WebSearch", "Schedule")) { // which this runtime may lack
			e.note("tools", warning, fmt.Sprintf("the rule %q names none of Aetheel's tools: check its spelling under [tools]", entry))
		}
		e.groups(ctx, rt)
		used = e.agents(rt, library)
	}
	e.models(ctx, used)
	e.sandboxes(ctx, sandbox.New(cfg, policy), library)
}

// secrets looks for the variables that serve needs.
func (e *exam) secrets() {
	telegram, discord := e.cfg.Channels.Telegram, e.cfg.Channels.Discord
	names := slices.Concat([]string{telegram.TokenEnv, discord.TokenEnv}, telegram.PoolTokenEnvs)
	for _, name := range slices.Sorted(maps.Keys(e.cfg.Webhooks)) {
		hook := e.cfg.Webhooks[name]
		_, err := e.cfg.WebhookSecret(hook)
		if err == nil && hook.Schema != "" {
			_, err = hook.ReadSchema()
		}
		if err != nil {
			e.note("serve", warning, fmt.Sprintf("it will not start, because of the webhook %s: %v", name, err))
		}
	}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if name != "" && e.cfg.Getenv(name) == "" {
			e.note("serve", warning, "it will not start without this secret: export "+name)
		}
	}
}

func (e *exam) groups(ctx context.Context, rt *aetheel.Runtime) {
	for _, text := range group.Unbound(ctx, rt) {
		e.note("groups", warning, text)
	}
}

// agents returns the models that they run on.
func (e *exam) agents(rt *aetheel.Runtime, library *config.Library) (models []string) {
	for _, err := range library.Problems {
		e.check("agents", err, "")
	}
	definitions, ready := library.Definitions, 0
	if engine := e.cfg.Engines.Lead; engine != "" {
		definitions = append(definitions, &config.Definition{Name: "lead", Source: config.FromSettings, Type: config.Type{Engine: engine}})
	}
	for _, d := range definitions {
		switch name, err := rt.Check(d); {
		case errors.Is(err, config.ErrNoModel): // said once, of the default model
		case err != nil:
			e.check("agents", fmt.Errorf("%s: %w", d.Name, err), "")
		default:
			models, ready = append(models, name), ready+1
		}
	}
	if ready > 0 {
		e.note("agents", fine, show.Count(ready, "agent")+" can be set up")
	}
	return models
}

// leastWindow is about what an agent needs to read a file or two.
const leastWindow = 16_000

// models asks each one's server, which costs nothing.
func (e *exam) models(ctx context.Context, used []string) {
	cfg, routing := e.cfg, e.cfg.Model.Routing
	var models []config.Model
	for _, name := range slices.Concat([]string{"", routing.Quick, routing.Reasoning, routing.LargeContext}, cfg.Model.Fallback, used) {
		m, err := cfg.ResolveModel(name)
		if e.check("model", err, "") && !slices.ContainsFunc(models, func(other config.Model) bool { return other.Name() == m.Name() }) {
			models = append(models, m)
		}
	}
	for _, m := range models {
		e.address(m.Provider)
	}
	client, errs := model.New(cfg), make([]error, len(models))
	defer client.Close()
	var probing sync.WaitGroup
	for i, m := range models {
		if !cfg.Providers[m.Provider].Custom {
			probing.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, time.Minute) // a local model may have to be loaded
				defer cancel()
				if errs[i] = client.Probe(ctx, m); errs[i] == nil {
					models[i].Window = min(m.Window, cmp.Or(client.Window(ctx, m), m.Window))
				}
			})
		}
	}
	probing.Wait()
	for i, m := range models {
		if errors.Is(errs[i], model.ErrUnchecked) {
			e.note("model", warning, errs[i].Error())
			continue
		}
		if errs[i] == nil && m.Window < leastWindow {
			e.note("model", warning, fmt.Sprintf("%s has a window of only %d tokens, of which the prompt and tools take about 2,000: raise it on its server (for Ollama, set OLLAMA_CONTEXT_LENGTH)", m.Name(), m.Window))
			continue
		}
		e.check("model", errs[i], fmt.Sprintf("%s answers, and is taken to have a window of %s tokens, at $%g in and $%g out a million", m.Name(), show.Tokens(m.Window), m.InputUSD, m.OutputUSD))
	}
}

// address says where a provider's calls go, without any credentials that are part of the address.
func (e *exam) address(name string) {
	provider, _ := e.cfg.ResolveProvider(name) // one of its models has been resolved
	u, err := url.Parse(provider.BaseURL)
	if err != nil || provider.Custom {
		return
	}
	text := fmt.Sprintf("%s is at %s://%s%s", name, u.Scheme, u.Host, u.EscapedPath())
	if provider.BaseURLEnv != "" {
		text += ", as " + provider.BaseURLEnv + " says"
	}
	e.note("provider", fine, text)
}

// sandboxes tries each that an agent or a group would get.
func (e *exam) sandboxes(ctx context.Context, box *sandbox.Sandbox, library *config.Library) {
	types := []config.Type{{}}
	for _, d := range library.Definitions {
		types = append(types, d.Type)
	}
	for _, g := range e.cfg.Groups {
		types = append(types, config.Type{Sandbox: g.Sandbox})
	}
	contained := func(t config.Type) bool { return e.cfg.SandboxFor(t).Kind == "container" }
	if e.cfg.Sandbox.Image != "" && !slices.ContainsFunc(types, contained) {
		e.note("sandbox", warning, `no agent uses the image: set kind = "container" under [sandbox]`)
	}
	tried := map[string]bool{}
	for _, t := range types {
		settings := e.cfg.SandboxFor(t)
		if key := fmt.Sprint(settings); !tried[key] {
			tried[key] = true
			if risk := box.Risk(settings); risk != "" {
				e.note("sandbox", warning, "each command needs approval: "+risk+`. For a sandbox, install bubblewrap on Linux, or set kind = "container" under [sandbox]`)
			} else if e.check("sandbox", box.Check(ctx, settings), "commands run in "+cmp.Or(strings.TrimPrefix(settings.Kind, "auto"), "bubblewrap")) {
				if keys, err := box.Unenforced(ctx, settings); e.check("sandbox", err, "") && keys != nil {
					e.note("sandbox", warning, "the container runtime does not enforce "+strings.Join(keys, " or ")+": without root, it needs cgroup v2 with the memory and pids controllers delegated to you")
				}
			}
		}
	}
}
