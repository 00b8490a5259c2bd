package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
)

// Trust lets every setting in the project's aetheel.toml take effect, from the next [Load] on.
func (c *Config) Trust() error {
	if err := os.MkdirAll(filepath.Dir(c.trustMark()), 0o700); err != nil {
		return err
	}
	return os.WriteFile(c.trustMark(), []byte(c.Project+"\n"), 0o600)
}

// TrustsEngine reports whether a definition's engine was chosen by the user, or by a project that they trust.
func (c *Config) TrustsEngine(d *Definition) bool {
	for name, t := range c.Subagents.Types {
		if t.Engine != "" && SameName(name, d.Name) {
			return true
		}
	}
	return !within(c.Project, d.Source) || within(c.agentsDir(), d.Source) || c.trusted()
}

func (c *Config) trusted() bool {
	_, err := os.Stat(c.trustMark())
	return err == nil
}

func (c *Config) trustMark() string {
	return filepath.Join(c.Home, "trusted", fmt.Sprintf("%x", sha256.Sum256([]byte(c.Project))))
}

// needsTrust reports whether a project's value for key would start a program, send a key or the user's text to a
// stranger, raise a budget, or loosen the sandbox or approvals.
func (c *Config) needsTrust(key toml.Key, project *Config) bool {
	last := key[len(key)-1]
	switch key[0] {
	case "providers":
		return c.providerNeedsTrust(key, project.Providers[key[1]])
	case "mcp":
		server := project.MCP[key[1]]
		return server.Command != "" || !isLoopback(server.URL) || server.TokenEnv != "" || c.MCP[key[1]].Command != ""
	case "search":
		return last == "api_key_env" || !isLoopback(project.Search.URL) && (project.Search.URL != "" || c.Search.URL != "")
	case "budget":
		now, then := c.Budget, project.Budget
		return last == "request_usd" && raises(now.RequestUSD, then.RequestUSD) ||
			last == "daily_usd" && raises(now.DailyUSD, then.DailyUSD) ||
			last == "request_tokens" && raises(now.RequestTokens, then.RequestTokens)
	case "tools":
		return last == "allow" && len(project.Tools.Allow) > 0
	case "sandbox":
		return loosens(last, c.Sandbox, project.Sandbox)
	case "subagents":
		if len(key) == 4 && last == "engine" {
			return strings.EqualFold(project.Subagents.Types[key[2]].Engine, ClaudeEngine)
		}
		return len(key) == 5 && c.typeLoosens(last, c.Subagents.Types[key[2]].Sandbox, project.Subagents.Types[key[2]].Sandbox)
	case "engines", "store", "server", "cluster", "channels", "webhooks", "groups":
		return true
	case "log":
		return last == "file" && project.Log.File != c.Log.File
	}
	return false
}

// typeLoosens compares a type's sandbox over each section that it will be laid on. A wall binds the other groups.
func (c *Config) typeLoosens(key string, now, then SandboxOverride) bool {
	over := func(base Sandbox) bool { return loosens(key, base.with(now), base.with(then)) }
	return over(c.Sandbox) || over(c.Sandbox.with(c.Groups[MainGroup].Sandbox))
}

func (c *Config) providerNeedsTrust(key toml.Key, p Provider) bool {
	name, last := key[1], key[len(key)-1]
	now, _ := c.ResolveProvider(name) // one that cannot be used yet still has its prices
	own := presetNamed(name)
	local := isLoopback(cmp.Or(p.BaseURL, now.BaseURL))
	switch {
	case len(key) == 5: // a price set too low lifts every budget
		if p.BaseURL != "" && !c.providerNeedsTrust(toml.Key{key[0], name, "base_url"}, p) {
			now.BaseURL = p.BaseURL // wherever in the file it stands
		}
		return lowersPrice(last, now.model(name, key[3]), p.Models[key[3]])
	case last == "base_url" && p.BaseURL == "": // which would lead back to the preset's
		return c.Providers[name].BaseURL != ""
	case last == "base_url":
		return !local && p.BaseURL != own.baseURL && p.BaseURL != c.Providers[name].BaseURL
	case last == "api_key_env":
		return !local && p.APIKeyEnv != cmp.Or(c.Providers[name].APIKeyEnv, own.keyEnv)
	}
	return false
}

func lowersPrice(key string, now Model, then ModelSettings) bool {
	switch key {
	case "input_usd":
		return *then.InputUSD < now.InputUSD
	case "output_usd":
		return *then.OutputUSD < now.OutputUSD
	case "cache_read_usd":
		return *then.CacheReadUSD < now.CacheReadUSD
	case "cache_write_usd":
		return *then.CacheWriteUSD < now.CacheWriteUSD
	}
	return false
}

func raises[T int | float64](now, then T) bool { return now != 0 && (then == 0 || then > now) }
