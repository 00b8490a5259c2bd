package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// keysNeedingTrust returns the keys of a project's file that need trust. What one key opens up can depend on those
// before it, so each is judged both with and without the earlier ones that need trust.
func (c *Config) keysNeedingTrust(file settingsFile) map[string]bool {
	needed := map[string]bool{}
	for _, trusted := range []bool{false, true} {
		trial := c.Clone()
		for _, k := range file.keys {
			key := slices.Clone(k.Key)
			needs := trial.needsTrust(key, trial.rename(key, file.values))
			if needs {
				needed[k.String()] = true
			}
			if trusted || !needs {
				trial.set(k, file.values)
			}
		}
	}
	return needed
}

// bundleOf names the settings that are trusted only together with key, or is empty if key stands alone. Within a bundle,
// to leave one setting out changes what the others do: a server without its "--read-only", a chat without its denials.
func bundleOf(key toml.Key) string {
	switch key[0] {
	case "mcp":
		return key[:2].String()
	case "providers":
		if len(key) == 3 && (key[2] == "base_url" || key[2] == "api_key_env") {
			return key[:2].String()
		}
	case "search", "engines":
		return key[0]
	case "store", "cluster":
		return "store"
	case "server", "channels", "webhooks", "groups":
		return "server"
	}
	return ""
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
		// Even the vendor's own address needs trust if the user has a gateway, as the key may be the gateway's.
		return !local && strings.TrimRight(p.BaseURL, "/") != now.BaseURL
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
