// Package config reads what people write: aetheel.toml, agent definitions and identity files.
package config

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/BurntSushi/toml"
)

// Config is aetheel.toml, and where the runtime finds everything else. Begin with [Default] or [Load].
type Config struct {
	// Home holds the journal, the workspace and the forks.
	Home string `toml:"-"`
	// Project is the folder that tools work in: absolute, with symbolic links resolved.
	Project string `toml:"-"`
	// Group is set by [Config.For], in the settings of a chat group.
	Group string `toml:"-"`
	// Getenv is the runtime's only way to the environment. In [Default] it finds nothing.
	Getenv func(string) string `toml:"-"`
	// Withheld lists the project's settings that were left out for want of trust.
	Withheld []string `toml:"-"`
	// File is the settings file that was named in place of the usual ones, if any.
	File string `toml:"-"`
	// ToolNames are those of the program's own tools. The runtime sets them.
	ToolNames ToolNames `toml:"-"`
	// homes are the settings before the project's file was laid over them, and ownKeys what that file set.
	homes   *Config    `toml:"-"`
	ownKeys []toml.Key `toml:"-"`
	// needingTrust holds the settings in the project's file that need trust, whether or not they have it.
	needingTrust []Setting `toml:"-"`
	// movedProviders had a trusted address in the project's file, which has since changed.
	movedProviders []string `toml:"-"`
	// writable keeps the mounts that [Config.For] has replaced, since other agents still have them.
	writable []string `toml:"-"`

	Model       Models               `toml:"model"`
	Providers   map[string]Provider  `toml:"providers"`
	Subagents   Subagents            `toml:"subagents"`
	Supervision Supervision          `toml:"supervision"`
	Budget      Budget               `toml:"budget"`
	Tools       Tools                `toml:"tools"`
	Sandbox     Sandbox              `toml:"sandbox"`
	Search      Search               `toml:"search"`
	MCP         map[string]MCPServer `toml:"mcp"`
	Log         Log                  `toml:"log"`
	Engines     Engines              `toml:"engines"`

	Store    Store                    `toml:"store"`
	Server   Server                   `toml:"server"`
	Cluster  Cluster                  `toml:"cluster"`
	Channels Channels                 `toml:"channels"`
	Webhooks map[string]Webhook       `toml:"webhooks"`
	Groups   map[string]GroupSettings `toml:"groups"`
}

// Seconds is a length of time as aetheel.toml spells it.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Models is the [model] section.
type Models struct {
	Default     string            `toml:"default"`
	Fallback    []string          `toml:"fallback"`
	IdleTimeout Seconds           `toml:"idle_timeout_seconds"`
	Aliases     map[string]string `toml:"aliases"`
	Routing     Routing           `toml:"routing"`
}

// Routing is the [model.routing] section. Each model in it is optional.
type Routing struct {
	Quick        string `toml:"quick"`
	Reasoning    string `toml:"reasoning"`
	LargeContext string `toml:"large_context"`
}

// Engines is the [engines] section.
type Engines struct {
	// Lead is the engine that the lead runs on; native if empty.
	Lead   string `toml:"lead"`
	Claude Claude `toml:"claude"`
}

// ClaudeEngine names the engine that runs Claude Code.
const ClaudeEngine = "claude"

// Claude is the [engines.claude] section.
type Claude struct {
	// Command is the program's absolute path, or its name on the PATH.
	Command string `toml:"command"`
	// Provider gives the address, the key and the prices.
	Provider string `toml:"provider"`
	// Model is for agents that name none, and inherit none of that provider's.
	Model string `toml:"model"`
}

// Subagents is the [subagents] section.
type Subagents struct {
	Enabled       bool            `toml:"enabled"`
	MaxConcurrent int             `toml:"max_concurrent"`
	ForkStrategy  Strategy        `toml:"default_fork_strategy"`
	InheritModel  bool            `toml:"inherit_model"`
	Timeout       Seconds         `toml:"timeout_seconds"`
	MaxTurns      int             `toml:"max_turns"`
	LeadMaxTurns  int             `toml:"lead_max_turns"`
	MaxDepth      int             `toml:"max_depth"`
	MaxTasks      int             `toml:"max_tasks"`
	MaxHops       int             `toml:"max_hops"`
	AskTimeout    Seconds         `toml:"ask_timeout_seconds"`
	ReviewRounds  int             `toml:"review_rounds"`
	ReflectEvery  int             `toml:"reflect_every"`
	ArchiveEvery  int             `toml:"archive_every"`
	Types         map[string]Type `toml:"types"`
}

// Type is a [subagents.types.<name>] section. What it sets goes before the definition of the same name.
type Type struct {
	Description     string          `toml:"description"`
	Prompt          string          `toml:"prompt"`
	Triggers        []string        `toml:"triggers"`
	Channels        []string        `toml:"channels"`
	Model           string          `toml:"model"`
	Engine          string          `toml:"engine"`
	Tools           []string        `toml:"tools"`
	DisallowedTools []string        `toml:"disallowed_tools"`
	MaxTurns        int             `toml:"max_turns"`
	ForkStrategy    Strategy        `toml:"fork_strategy"`
	Integration     Integration     `toml:"integration"`
	Timeout         Seconds         `toml:"timeout_seconds"`
	MaxRestarts     *int            `toml:"max_restarts"`
	Sandbox         SandboxOverride `toml:"sandbox"`
}

// Supervision is the [supervision] section.
type Supervision struct {
	MaxRestarts int     `toml:"max_restarts"`
	Window      Seconds `toml:"window_seconds"`
	RepeatLimit int     `toml:"repeat_limit"`
	Breaker     Breaker `toml:"breaker"`
}

// Breaker is the [supervision.breaker] section.
type Breaker struct {
	Failures int     `toml:"failures"`
	Open     Seconds `toml:"open_seconds"`
}

// Budget is the [budget] section. Zero lifts a cap.
type Budget struct {
	RequestUSD    float64 `toml:"request_usd"`
	RequestTokens int     `toml:"request_tokens"`
	DailyUSD      float64 `toml:"daily_usd"`
}

// Tools is the [tools] section. Its lists hold names, or patterns such as "Bash(go test:*)".
type Tools struct {
	Allow           []string `toml:"allow"`
	Approve         []string `toml:"approve"`
	Deny            []string `toml:"deny"`
	ApprovalTimeout Seconds  `toml:"approval_timeout_seconds"`
}

// Search is the [search] section.
type Search struct {
	// Provider is "searxng" or "brave". Left empty, it is searxng if URL is set, and otherwise there is no search.
	Provider string `toml:"provider"`
	// URL is the SearXNG instance, or a replacement for Brave's endpoint.
	URL string `toml:"url"`
	// APIKeyEnv names the variable with Brave's key; BRAVE_API_KEY if empty.
	APIKeyEnv string `toml:"api_key_env"`
}

// MCPServer is an [mcp.<name>] section, with either Command or URL.
type MCPServer struct {
	Command string   `toml:"command"`
	Args    []string `toml:"args"`
	// Env names the variables to pass to Command.
	Env []string `toml:"env"`
	URL string   `toml:"url"`
	// TokenEnv names the variable with a bearer token for URL.
	TokenEnv string `toml:"token_env"`
	// Timeout bounds each call; zero means 120 seconds.
	Timeout Seconds `toml:"timeout_seconds"`
}

// Log is the [log] section.
type Log struct {
	Level string `toml:"level"`
	// File is relative to the home.
	File string `toml:"file"`
}

// Default returns the settings that hold when no file says otherwise. It has no home, project or environment.
func Default() *Config {
	return &Config{
		Getenv: func(string) string { return "" },
		Model:  Models{IdleTimeout: 120},
		Subagents: Subagents{
			Enabled: true, MaxConcurrent: 3, ForkStrategy: ReadOnly, InheritModel: true, Timeout: 300,
			MaxTurns: 50, LeadMaxTurns: 1000, MaxDepth: 3, MaxTasks: 200, MaxHops: 16, AskTimeout: 300, ReviewRounds: 3,
			ReflectEvery: 25, ArchiveEvery: 100,
		},
		Supervision: Supervision{MaxRestarts: 3, Window: 60, RepeatLimit: 5, Breaker: Breaker{Failures: 5, Open: 30}},
		Budget:      Budget{RequestUSD: 10, RequestTokens: 5_000_000, DailyUSD: 50},
		Tools:       Tools{ApprovalTimeout: 600},
		Sandbox:     Sandbox{Kind: "auto", MemoryMB: 4096, MaxProcesses: 4096, DiskMB: 10240},
		Engines:     Engines{Claude: Claude{Command: "claude", Provider: "anthropic", Model: "sonnet"}},
		Log:         Log{Level: "info", File: "aetheel.log"},
		Store:       Store{PasswordEnv: "AETHEEL_STORE_PASSWORD"},
		Server:      Server{Listen: "127.0.0.1:7420", TokenEnv: "AETHEEL_TOKEN", RequestsPerMinute: 600, Drain: 20},
		Channels:    Channels{Telegram: Channel{RequireMention: true}, Discord: Channel{RequireMention: true}},
	}
}

// Workspace is the agents' home.
func (c *Config) Workspace() string { return filepath.Join(c.Home, "workspace") }

// Clone returns a copy whose fields and maps can be changed without changing c.
func (c *Config) Clone() *Config {
	s := *c
	s.Model.Aliases, s.Providers = maps.Clone(c.Model.Aliases), maps.Clone(c.Providers)
	s.MCP, s.Webhooks, s.Groups = maps.Clone(c.MCP), maps.Clone(c.Webhooks), maps.Clone(c.Groups)
	s.Subagents.Types = maps.Clone(c.Subagents.Types)
	s.Withheld, s.ownKeys = slices.Clip(c.Withheld), slices.Clip(c.ownKeys)
	s.Tools.Allow, s.Tools.Approve, s.Tools.Deny = slices.Clip(c.Tools.Allow), slices.Clip(c.Tools.Approve), slices.Clip(c.Tools.Deny)
	s.Sandbox.Hosts, s.movedProviders = slices.Clip(c.Sandbox.Hosts), slices.Clip(c.movedProviders)
	for name, p := range s.Providers {
		p.Models = maps.Clone(p.Models)
		s.Providers[name] = p
	}
	return &s
}
