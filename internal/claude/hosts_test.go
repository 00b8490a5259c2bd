package claude_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/tools/web"
)

func TestFetchesAreGatedAsANativeAgentsAre(t *testing.T) {
	w := newWorld(t)
	offline := web.Tools(config.Default())[0]
	offline.Run = func(_ context.Context, _ actors.Env, args json.RawMessage) (string, error) {
		return "FETCHED " + string(args), nil
	}
	w.options = []aetheel.Option{aetheel.WithTool(offline)}
	fetch := func(address string) step { return use("mcp__aetheel__WebFetch", "url", address) }
	w.claude.on("BROWSE", fetch("https://named.example/"), fetch("https://other.example/?q=1"), use("WebFetch", "url", "http://", "prompt", "p"), say("ok"))
	w.run("@coder BROWSE https://named.example/")

	heard := w.claude.last("BROWSE").Heard
	w.has(heard, `FETCHED {"url":"https://named.example/"}`, "the user refused", "No such tool")
	if strings.Count(heard, "FETCHED") != 1 || len(w.questions) != 1 || w.questions[0].Text != "https://other.example/?q=1" {
		t.Errorf("asked %+v, and heard %s", w.questions, heard)
	}
}

func TestCallsGoToTheGatewayInTheEnvironment(t *testing.T) {
	w := newWorld(t)
	w.settings = strings.Replace(w.settings, fmt.Sprintf("providers.anthropic.base_url = %q", w.claude.URL+"/v1"), "", 1)
	w.env["ANTHROPIC_BASE_URL"] = w.claude.URL
	if p, err := w.config().ResolveProvider("anthropic"); err != nil || p.BaseURLEnv == "" {
		t.Fatalf("the calls would go to %s: %v", p.BaseURL, err)
	}
	w.claude.on("GREET", say("through the gateway"))
	w.has(w.run("@coder GREET"), "through the gateway")
}
