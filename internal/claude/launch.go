package claude

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/aetheel/aetheel/internal/sandbox"
)

// handOver moves the first line of standard input to a pipe on descriptor 3, which the CLI empties before it runs
// anything. In some shells a here-document would be a file, which a command could open again.
const handOver = `read -r token && { echo "$token" | "$@" 3<&0 <&5 5<&- 6<&-; } 5<&0`

// The CLI gives each command a process group of its own, which only a sandbox would end with it. With none, its shell
// holds a named pipe open, and each command begins with a watcher that kills its group once that closes.
const (
	lifeline     = `"$CLAUDE_CONFIG_DIR/lifeline"`
	holdLifeline = `rm -f ` + lifeline + ` && mkfifo ` + lifeline + ` && exec 6<>` + lifeline + ` && `
	// Descriptor 8 keeps the opening from waiting for a holder that has gone.
	watchLifeline = `exec 8<>` + lifeline + ` 9<` + lifeline + ` 8<&-
(trap '' HUP INT TERM; read -r _ <&9; kill -s KILL 0) >/dev/null 2>&1 &
exec "${SHELL:-bash}" -c "$1" 9<&-`
)

// command starts the CLI. It has no streams yet.
func (r *run) command(program string, resume bool) sandbox.Command {
	script, env := handOver, r.variables()
	if r.box.Risk(r.env.Sandbox) != "" {
		script = holdLifeline + script
		env = append(env, "AETHEEL_WATCH="+watchLifeline, `CLAUDE_CODE_SHELL_PREFIX=/bin/sh -c "$AETHEEL_WATCH" sh`)
	}
	return sandbox.Command{
		Args: append([]string{"/bin/sh", "-c", script, "sh", program}, r.arguments(resume)...),
		Env:  env, Writable: []string{r.session.dir},
		// As a mount, the socket cannot be replaced by a command's own, to which the CLI would send its token.
		ReadOnly: []string{program, filepath.Join(r.session.dir, socketName)},
	}
}

func (r *run) arguments(resume bool) []string {
	start := "--session-id="
	if resume {
		start = "--resume="
	}
	return []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json", "--forward-subagent-text",
		// No settings, hooks, servers or skills from any file, and no file tool beyond the fork.
		"--restricted", "--strict-mcp-config", "--disable-slash-commands",
		"--permission-prompt-tool=stdio", "--settings=" + settings, "--tools=" + strings.Join(r.ownTools(), ","),
		"--system-prompt-snapshot=off", "--model=" + r.model.ID, start + r.session.id,
	}
}

func (r *run) variables() []string {
	dir := r.box.Place(r.env, r.session.dir)
	return []string{
		"CLAUDE_CONFIG_DIR=" + dir, "CLAUDE_CODE_TMPDIR=" + filepath.Join(dir, "tmp"),
		"ANTHROPIC_UNIX_SOCKET=" + filepath.Join(dir, socketName),
		"ANTHROPIC_BASE_URL=http://127.0.0.1:1", // only a name for the socket
		"CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR=3",
		// Any of these that [sandbox] env passes in would go before the token, or send the calls elsewhere.
		"ANTHROPIC_API_KEY=", "ANTHROPIC_AUTH_TOKEN=", "CLAUDE_CODE_OAUTH_TOKEN=",
		"CLAUDE_CODE_USE_BEDROCK=", "CLAUDE_CODE_USE_VERTEX=", "CLAUDE_CODE_USE_FOUNDRY=",
		fmt.Sprint("CLAUDE_CODE_MAX_OUTPUT_TOKENS=", r.model.MaxOutput),
		"CLAUDE_CODE_NO_MODEL_FALLBACK=1",
		"CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK=1", // such a call would be silent for longer than the idle limit
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS=1",
		"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS=1",
		// The prompt has the project's instructions and the memory already, and an attachment would pass no rule.
		"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "CLAUDE_CODE_DISABLE_ATTACHMENTS=1",
		"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS=1",
		"CLAUDE_CODE_SKIP_MCP_DEBUG_LOG_FILES=1",
		"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR=1", // so that a relative path means what the rules take it for
		"ENABLE_TOOL_SEARCH=false",
		// Aetheel's own clocks stop while an agent waits for a person or a child.
		"CLAUDE_CODE_SDK_MCP_TOOL_IDLE_TIMEOUT=0", fmt.Sprint("CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS=", math.MaxInt32),
	}
}
