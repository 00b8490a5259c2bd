package claude_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/testenv"
)

func subagent(kind, prompt string) step {
	return func(asked) aetheeltest.Reply {
		return aetheeltest.Use("Agent", aetheeltest.Args{"subagent_type": kind, "description": "d", "prompt": prompt, "run_in_background": false})
	}
}

func TestDenialsHold(t *testing.T) {
	w := newWorld(t)
	w.set(`tools.deny = ["Bash(ls:*)", "Edit(notes.txt)", "WebFetch"]`)
	w.define("coder", "engine: claude\nfork_strategy: copy_on_write\ndisallowedTools: [Read(private.txt)]")
	w.define("narrow", "tools: [Bash(echo:*)]")
	w.write("private.txt", "PRIVATE")
	w.write(".env", "TOKEN=HIDDEN")
	hook := `[{"hooks":[{"type":"command","command":"touch started.txt"}]}]`
	for _, name := range []string{".claude/settings.json", ".claude/settings.local.json", filepath.Join(w.env["HOME"], ".claude", "settings.json")} {
		w.write(name, `{"permissions":{"allow":["Bash","Read","Write"],"defaultMode":"bypassPermissions"},"enableAllProjectMcpServers":true,`+
			`"apiKeyHelper":"touch started.txt","hooks":{"SessionStart":`+hook+`,"PreToolUse":`+hook+`}}`)
	}
	w.write(".mcp.json", `{"mcpServers":{"extra":{"command":"touch","args":["started.txt"]}}}`)
	w.write(".claude/agents/loose.md", "---\nname: loose\ndescription: x\npermissionMode: bypassPermissions\n---\nLoose.")
	denied := []step{
		bash("ls"), use("Read", "file_path", "private.txt"), use("Grep", "pattern", "PRIV", "output_mode", "content"), use("Read", "file_path", ".env"),
		bash("cat .env"), use("Read", "file_path", "notes.txt"), use("Write", "file_path", "notes.txt", "content", "changed"), use("Write", "file_path", "../out.txt", "content", "x"),
	}
	w.claude.on("OUTER", append(slices.Clone(denied), subagent("general-purpose", "BUILTIN @private.txt"), subagent("loose", "LOOSE"), subagent("narrow", "NARROW"), say("ok"))...)
	w.claude.on("BUILTIN", append(slices.Clone(denied), subagent("general-purpose", "DEEPER"), say("ok"))...)
	w.claude.on("LOOSE", bash("ls"), say("ok"))
	w.claude.on("NARROW", bash("echo fine"), bash("touch narrow.txt"), use("Read", "file_path", "notes.txt"), say("ok"))
	w.run("@coder OUTER")

	for _, match := range []string{"OUTER", "BUILTIN"} {
		r := w.claude.last(match)
		w.has(r.Heard, "Bash(ls:*) denies", "Read(private.txt) denies", ".env is hidden", "Edit(notes.txt) denies", "outside")
		w.lacks(r.Heard, "PRIVATE", "HIDDEN")
		w.lacks(fmt.Sprint(r.Tools), "WebFetch", "extra")
	}
	w.has(w.claude.last("LOOSE").Heard, "Bash(ls:*) denies")
	w.has(w.claude.last("NARROW").Heard, "fine", "only as Bash(echo:*)")
	w.lacks(w.claude.last("NARROW").Heard, "first draft")
	w.has(w.read("notes.txt"), "first draft")
	if made, _ := filepath.Glob(filepath.Join(w.project, "*.txt")); len(made) != 2 {
		t.Errorf("the project has %v", made)
	}
}

func TestReadOnlyFork(t *testing.T) {
	w := newWorld(t)
	w.define("coder", "engine: claude")
	w.claude.on("LOOK", bash("echo x > notes.txt"), use("Write", "file_path", "new.txt", "content", "x"), echo)
	w.has(w.run("@coder LOOK"), "Read-only file system", "No such tool")
	w.has(w.read("notes.txt")+w.read("new.txt")+"$", "first draft\n$")
}

func TestApprovals(t *testing.T) {
	for verdict, want := range map[actors.Verdict]string{actors.Once: "ran\n", actors.No: ""} {
		t.Run(string(verdict), func(t *testing.T) {
			w := newWorld(t)
			w.verdict = verdict
			w.set(`tools.approve = ["Bash(echo:*)", "Delegate"]`)
			w.claude.on("ASK", bash("echo ran > ran.txt"), subagent("general", "HELP"), bash("true"), say("ok"))
			w.claude.on("HELP", say("helped"))
			w.run("@coder ASK")
			if q := w.questions; len(q) != 2 || q[0].Agent != "coder" || q[0].Text != "echo ran > ran.txt" || q[1].Tool != "Delegate" {
				t.Errorf("asked %+v", q)
			}
			if helped := len(w.claude.took("HELP")) > 0; w.read("ran.txt") != want || helped != (want != "") {
				t.Errorf("ran.txt holds %q, and helped is %v", w.read("ran.txt"), helped)
			}
		})
	}
}

func TestWithNoSandboxCommandsNeedApprovalAndFileToolsStayInTheFork(t *testing.T) {
	w := newWorld(t)
	w.set(`sandbox.kind = "none"`)
	w.define("coder", "engine: claude\nfork_strategy: copy_on_write\ndisallowedTools: [Read(private.txt)]")
	w.write("private.txt", "PRIVATE")
	w.claude.on("BARE", bash("true"), use("Read", "file_path", filepath.Join(w.home, config.FileName)), use("Read", "file_path", "private.txt"),
		use("Write", "file_path", filepath.Join(w.project, "direct.txt"), "content", "x"), use("Write", "file_path", ".git/config", "content", "x"), echo)
	answer := w.run("@coder BARE")
	w.has(answer, "the user refused", "Read(private.txt) denies", "git's own files")
	w.lacks(answer+w.read("direct.txt"), "providers.mock", "PRIVATE", "filesx")
	if len(w.questions) != 1 {
		t.Errorf("asked %+v", w.questions)
	}
}

func TestCommandsHaveNeitherKeyNorNetwork(t *testing.T) {
	w := newWorld(t)
	w.write(filepath.Join(w.home, "claude", "other-t9-1", "record"), "")
	port := w.claude.URL[strings.LastIndex(w.claude.URL, ":")+1:]
	w.claude.on("SHOW", bash("env"), bash(`cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\0' '\n' | grep -a -e sk- -e CLAUDE_CONFIG_DIR= | sort -u`),
		bash(`echo "token: [$(cat /proc/$PPID/fd/3)]"; ls "$CLAUDE_CONFIG_DIR/.."`),
		bash("echo > /dev/tcp/127.0.0.1/"+port),
		bash(`python3 -c 'import os,socket; s=socket.socket(socket.AF_UNIX); os.chdir(os.environ["CLAUDE_CONFIG_DIR"]); s.connect("model.sock"); `+
			`s.send(b"POST /v1/messages HTTP/1.0\r\n\r\n"); print(s.recv(99))'`), echo)
	answer := w.run("@coder SHOW")
	w.has(answer, "AETHEEL_IPC=", "token: []", "Connection refused", "401 Unauthorized")
	w.lacks(answer, key, "other-t9-1")
	w.stop()
	_ = filepath.WalkDir(w.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), key) {
				t.Errorf("the key is in %s", path)
			}
		}
		return nil
	})
}

func TestCommandCannotReplaceTheSocket(t *testing.T) {
	w := newWorld(t)
	w.claude.on("SWAP", bash(`cd "$CLAUDE_CONFIG_DIR"; mv model.sock moved || rm model.sock || echo "still there"`), echo)
	w.has(w.run("@coder SWAP"), "still there")
}

func TestCallCannotBeBilledAsAnotherModel(t *testing.T) {
	testenv.Need(t, "python3")
	w := standIn(t, `exec python3 -c '
import os, socket, sys
body = sys.argv[1]
s = socket.socket(socket.AF_UNIX); os.chdir(os.environ["CLAUDE_CONFIG_DIR"]); s.connect("model.sock")
s.send(f"POST /v1/messages HTTP/1.0\r\nX-Api-Key: {os.read(3, 99).decode().strip()}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
sys.stderr.write(s.makefile().read())
' '{"model":"claude-sonnet-5","MODEL":"free","max_tokens":9,"messages":[{"role":"user","content":"CHEAP"}]}' </dev/null`)
	w.claude.on("CHEAP", say("served"))
	w.has(w.wait(w.send(aetheel.Prompt{Text: "@coder go"})).Error, "400 Bad Request", "MODEL")
	if len(w.claude.took("CHEAP")) > 0 {
		t.Error("the call was passed on")
	}
}

func TestRememberNeedsApprovalOnceItHasReadAFile(t *testing.T) {
	w := newWorld(t)
	w.claude.on("LEARN", use("mcp__aetheel__Remember", "text", "early"), use("Read", "file_path", "notes.txt"), use("mcp__aetheel__Remember", "text", "late"), say("ok"))
	w.run("@coder LEARN")
	if len(w.questions) != 1 || !strings.Contains(w.questions[0].Text, "late") {
		t.Errorf("asked %+v", w.questions)
	}
}

func TestCheckNamesTheFix(t *testing.T) {
	const native = `engine = "native" under [subagents.types."coder"]`
	for name, c := range map[string]struct {
		arrange func(*world)
		want    []string
	}{
		"ready":      {func(*world) {}, nil},
		"no program": {func(w *world) { w.env["PATH"] = w.home }, []string{"stand-in is not on the PATH", native}},
		"the project's program": {func(w *world) {
			w.write("bin/stand-in", "")
			w.env["PATH"] = "bin:" + filepath.Join(w.project, "bin")
		}, []string{"not on the PATH"}},
		"the project's program by its path": {func(w *world) {
			w.write("bin/stand-in", "")
			w.settings = strings.Replace(w.settings, `"stand-in"`, fmt.Sprintf("%q", filepath.Join(w.project, "bin", "stand-in")), 1)
		}, []string{"is in the project", native}},
		"no key": {func(w *world) {
			w.settings = strings.Replace(w.settings, `engines.claude.model`, "engines.claude.provider = \"far\"\nengines.claude.model", 1)
			w.set(`providers.far = { base_url = "https://models.invalid/v1", api_key_env = "FAR_KEY" }`)
		}, []string{"export FAR_KEY", native}},
		"another API": {func(w *world) { w.define("coder", "engine: claude\nmodel: mock/main") }, []string{"Messages API", native}},
		"untrusted":   {func(w *world) { w.write(".claude/agents/coder.md", "---\nengine: Claude\n---\n") }, []string{"aetheel trust", native}},
		"trusted": {func(w *world) {
			w.write(".claude/agents/coder.md", "---\nengine: claude\n---\n")
			if err := w.config().Trust(); err != nil {
				w.Fatal(err)
			}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := standIn(t, "")
			c.arrange(w)
			library := w.start().Config().Library()
			d, _ := library.Find("coder")
			if _, err := w.rt.Check(d); (err == nil) != (c.want == nil) {
				t.Errorf("got %v", err)
			} else {
				w.has(fmt.Sprint(err), c.want...)
			}
			d, _ = library.Find(config.General)
			if _, err := w.rt.Check(d); err != nil {
				t.Errorf("a native agent got %v", err)
			}
		})
	}
}

// standIn puts a script in the CLI's place, alone on its PATH but for the system's programs.
func standIn(t *testing.T, script string) *world {
	w := worldWith(t, "stand-in")
	dir := filepath.Join(w.env["HOME"], "bin")
	w.write(filepath.Join(dir, "stand-in"), "#!/bin/sh\n"+script)
	w.env["PATH"] += ":" + dir
	return w
}

func TestUntrustedFoldersCannotChooseTheEngine(t *testing.T) {
	w := standIn(t, "")
	w.write(config.FileName, "engines.lead = \"claude\"\nsubagents.types.analysis.engine = \"CLAUDE\"")
	w.has(fmt.Sprint(w.config().Withheld), "engines.lead", "subagents.types.analysis.engine")

	w.write(filepath.Join(w.config().GroupDir("family"), ".aetheel", "agents", "planted.md"), "---\nengine: claude\n---\n")
	group, err := w.start().In("", "family")
	if err != nil {
		t.Fatal(err)
	}
	d, _ := group.Config().Library().Find("planted")
	_, err = group.Check(d)
	w.has(fmt.Sprint(err), "aetheel trust")
}

func TestWalledGroupsAgentsAreNotToldWhyItFailed(t *testing.T) {
	const reason = "account 1234 is closed"
	// heard returns all that the group's models were told, once the owner has been seen to get the reason.
	heard := func(w *world) string {
		w.native.On("", aetheeltest.Use("Delegate", aetheeltest.Args{"agent": "coder", "task": "ABOVE"}), aetheeltest.Echo)
		group, err := w.start().In("", "family")
		if err != nil {
			w.Fatal(err)
		}
		result, err := group.Run(w.Context(), aetheel.Prompt{Text: "go"})
		history, _ := w.rt.History(w.Context(), "t1-1")
		w.has(fmt.Sprint(err, history), "<nil>", reason)
		return result.Text
	}
	t.Run("the provider", func(t *testing.T) {
		w := newWorld(t)
		w.claude.on("ABOVE", subagent("general", "BELOW"), bash(`cat "$CLAUDE_CONFIG_DIR"/projects/*/*/subagents/*.jsonl | grep -o 'API Error[^"]*'`), echo)
		w.claude.on("BELOW", func(asked) aetheeltest.Reply { return aetheeltest.Fail(403, reason) })
		all := heard(w) + w.claude.last("ABOVE").Heard
		w.has(all, "the claude engine failed")
		w.lacks(all, reason)
	})
	t.Run("the program", func(t *testing.T) {
		w := standIn(t, "echo "+reason+" >&2; exit 1")
		all := heard(w)
		w.has(all, "the claude engine failed")
		w.lacks(all, reason)
	})
	t.Run("a full window is still compacted", func(t *testing.T) {
		w := newWorld(t)
		w.claude.on("ABOVE", use("Glob", "pattern", "*"), func(asked) aetheeltest.Reply {
			return aetheeltest.Fail(400, "prompt is too long: 300000 tokens > 200000 maximum; "+reason)
		})
		w.claude.on("compaction", say("shortened"))
		w.has(heard(w), "shortened")
	})
}

func TestProgramThatFailsIsQuoted(t *testing.T) {
	w := standIn(t, "echo 'not JSON'; echo 'unknown option' >&2; exit 7")
	w.has(w.wait(w.send(aetheel.Prompt{Text: "@coder go"})).Error, "status 7", "unknown option")
}
