package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Prepare checks a Config that a program has built or changed, and makes its folders absolute.
func (c *Config) Prepare() error {
	if c.Getenv == nil {
		c.Getenv = Default().Getenv
	}
	return errors.Join(c.locate(), c.validate())
}

// CheckProject refuses a project that would put the user's whole home within an agent's reach.
func (c *Config) CheckProject() error {
	if home, err := realPath(c.userHome()); err == nil && c.userHome() != "" && within(c.Project, home) {
		return fmt.Errorf("%s holds your whole home: run in a project's folder, or name one with -C", c.Project)
	}
	if home, err := realPath(c.Home); err == nil && home == c.Project {
		return fmt.Errorf("%s is Aetheel's own home: run in a project's folder, or name one with -C", c.Project)
	}
	return nil
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// problems collects what is wrong with a Config.
type problems []error

func (p *problems) need(holds bool, key, rule string) {
	if !holds {
		*p = append(*p, fmt.Errorf("%s %s", key, rule))
	}
}

func (p *problems) atLeast(least int, key string, value int) {
	p.need(value >= least, key, fmt.Sprintf("must be at least %d, not %d", least, value))
}

// maxSeconds, about three years, keeps every duration from overflowing.
const maxSeconds = 1e8

func (p *problems) seconds(key string, value Seconds) {
	p.need(value > 0 && value <= maxSeconds, key, fmt.Sprintf("must be above 0 and at most 100000000, not %v", value))
}

func (p *problems) oneOf(key, value string, choices ...string) {
	p.need(value == "" || slices.Contains(choices, value), key, fmt.Sprintf("must be one of %q, not %q", choices, value))
}

func (p *problems) address(key, value string) {
	p.need(value == "" || isWebAddress(value), key, "must begin with http:// or https://")
}

// variable does not quote the value, which may be a key that was pasted by mistake.
func (p *problems) variable(key, name string) {
	p.need(!strings.ContainsAny(name, "-$=.: "), key, "must be the name of an environment variable, not its value")
}

func (c *Config) validate() error {
	var p problems
	s := c.Subagents
	p.seconds("model.idle_timeout_seconds", c.Model.IdleTimeout)
	p.atLeast(1, "subagents.max_concurrent", s.MaxConcurrent)
	p.seconds("subagents.timeout_seconds", s.Timeout)
	p.atLeast(1, "subagents.max_turns", s.MaxTurns)
	p.atLeast(1, "subagents.lead_max_turns", s.LeadMaxTurns)
	p.atLeast(0, "subagents.max_depth", s.MaxDepth)
	p.atLeast(0, "subagents.max_tasks", s.MaxTasks)
	p.atLeast(1, "subagents.max_hops", s.MaxHops)
	p.seconds("subagents.ask_timeout_seconds", s.AskTimeout)
	p.atLeast(1, "subagents.review_rounds", s.ReviewRounds)
	p.atLeast(0, "subagents.reflect_every", s.ReflectEvery)
	p.atLeast(0, "subagents.archive_every", s.ArchiveEvery)
	p.atLeast(0, "supervision.max_restarts", c.Supervision.MaxRestarts)
	p.seconds("supervision.window_seconds", c.Supervision.Window)
	p.need(c.Supervision.RepeatLimit == 0 || c.Supervision.RepeatLimit > 1, "supervision.repeat_limit", "must be at least 2, or 0 to turn it off")
	p.atLeast(1, "supervision.breaker.failures", c.Supervision.Breaker.Failures)
	p.seconds("supervision.breaker.open_seconds", c.Supervision.Breaker.Open)
	p.need(c.Budget.RequestUSD >= 0, "budget.request_usd", "must not be negative; 0 lifts the cap")
	p.need(c.Budget.DailyUSD >= 0, "budget.daily_usd", "must not be negative; 0 lifts the cap")
	p.atLeast(0, "budget.request_tokens", c.Budget.RequestTokens)
	p.seconds("tools.approval_timeout_seconds", c.Tools.ApprovalTimeout)
	c.Sandbox.validate(&p, "sandbox")
	p.oneOf("search.provider", c.Search.Provider, "searxng", "brave")
	p.address("search.url", c.Search.URL)
	p.variable("search.api_key_env", c.Search.APIKeyEnv)
	p.oneOf("log.level", c.Log.Level, "trace", "debug", "info", "warn", "error", "off")
	c.validateServing(&p)
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		g := c.Groups[name]
		p = append(p, CheckGroupName(name))
		p.need(g.RequestUSD >= 0, "groups."+name+".request_usd", "must not be negative")
		Sandbox{}.with(g.Sandbox).validate(&p, "groups."+name+".sandbox")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		c.Providers[name].validate(&p, "providers."+name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Types)) {
		s.Types[name].validate(&p, "subagents.types."+name+".")
	}
	for _, name := range slices.Sorted(maps.Keys(c.MCP)) {
		server := c.MCP[name]
		p.need((server.Command == "") != (server.URL == ""), "mcp."+name, "needs either command or url")
		p.address("mcp."+name+".url", server.URL)
		p.variable("mcp."+name+".token_env", server.TokenEnv)
	}
	return errors.Join(p...)
}

func (t Type) validate(p *problems, prefix string) {
	p.atLeast(0, prefix+"max_turns", t.MaxTurns)
	p.atLeast(0, prefix+"max_restarts", valueOr(t.MaxRestarts, 0))
	if t.Timeout != 0 {
		p.seconds(prefix+"timeout_seconds", t.Timeout)
	}
	Sandbox{}.with(t.Sandbox).validate(p, prefix+"sandbox")
}
