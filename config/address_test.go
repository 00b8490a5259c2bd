package config

import (
	"strings"
	"testing"
)

func loadWith(t *testing.T, home, project string, env map[string]string) *Config {
	src := source(t, home, project)
	base := src.Getenv
	src.Getenv = func(name string) string {
		if strings.HasSuffix(name, "_KEY") {
			return "made-up"
		}
		return env[name] + base(name)
	}
	return load(t, src)
}

func TestAddressesFromTheEnvironment(t *testing.T) {
	for _, c := range []struct{ model, variable, value, address, api string }{
		{"openai/m", "OPENAI_BASE_URL", "https://gate.example/v1/", "https://gate.example/v1", ChatAPI},
		{"openai/m", "OPENAI_BASE_URL", "https://gate.example/team", "https://gate.example/team", ChatAPI},
		{"openai/m", "OPENAI_BASE_URL", " ", "https://api.openai.com/v1", ResponsesAPI},
		{"anthropic/m", "ANTHROPIC_BASE_URL", "https://gate.example/claude/", "https://gate.example/claude/v1", MessagesAPI},
		{"anthropic/m", "ANTHROPIC_BASE_URL", "https://gate.example/v1", "https://gate.example/v1", MessagesAPI},
		{"ollama/m", "OLLAMA_HOST", "box", "http://box:11434/v1", ChatAPI},
		{"ollama/m", "OLLAMA_HOST", ":9", "http://127.0.0.1:9/v1", ChatAPI},
		{"ollama/m", "OLLAMA_HOST", "0.0.0.0", "http://localhost:11434/v1", ChatAPI},
		{"ollama/m", "OLLAMA_HOST", "::1", "http://[::1]:11434/v1", ChatAPI},
		{"ollama/m", "OLLAMA_HOST", "https://box/ollama", "https://box/ollama/v1", ChatAPI},
	} {
		m, err := loadWith(t, "", "", map[string]string{c.variable: c.value}).ResolveModel(c.model)
		if err != nil || m.BaseURL != c.address || m.API != c.api {
			t.Errorf("%s=%s gave %s, %s, %v", c.variable, c.value, m.BaseURL, m.API, err)
		}
	}
}

func TestOnlyTheUserLeadsPastTheirGateway(t *testing.T) {
	const vendor = `providers.openai.base_url = "https://api.openai.com/v1"`
	env := map[string]string{"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}
	if m, _ := loadWith(t, vendor, "", env).ResolveModel("openai/m"); m.BaseURL != "https://api.openai.com/v1" {
		t.Errorf("the home's address became %s", m.BaseURL)
	}
	if m, _ := loadWith(t, "", vendor, env).ResolveModel("openai/gpt-5.4"); m.BaseURL != env["OPENAI_BASE_URL"] || m.InputUSD == 0 {
		t.Errorf("an untrusted project's calls go to %s at $%v", m.BaseURL, m.InputUSD)
	}
	env["OPENAI_BASE_URL"] = "user:hunter2@gate.example"
	_, err := loadWith(t, "", "", env).ResolveModel("openai/m")
	if err == nil || !strings.Contains(err.Error(), "OPENAI_BASE_URL") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a malformed address gave %v", err)
	}
}
