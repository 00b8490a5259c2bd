//go:build unix

package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestMain(m *testing.M) {
	if script := os.Getenv("TETHERED_SCRIPT"); script != "" {
		cmd := exec.Command("/bin/sh", "-c", script)
		cmd.Stdout = os.Stdout
		killAll, err := startTethered(cmd)
		if err != nil {
			panic(err)
		}
		_ = cmd.Wait()
		killAll()
		return
	}
	goleak.VerifyTestMain(m)
}

func toolchain(t *testing.T) map[string]string {
	testenv.Need(t, "mcp-server-everything")
	return map[string]string{"PATH": os.Getenv("PATH"), "NAMED": secret, "UNNAMED": "private"}
}

func script(text string) config.MCPServer {
	return config.MCPServer{Command: "sh", Args: []string{"-c", text}, Env: []string{"NAMED"}}
}

// everything is the reference server, which leaves its process id in the project.
func everything() config.MCPServer { return script("echo $$ >pid; exec mcp-server-everything stdio") }

func signal(t *testing.T, s *Servers, sent syscall.Signal) error {
	text, err := os.ReadFile(filepath.Join(s.all[0].cfg.Project, "pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		t.Fatalf("no process id: %v", err)
	}
	return syscall.Kill(pid, sent)
}

func exercise(t *testing.T, s *Servers) {
	wantText(t, s, "mcp__e__echo", `{"message":"héllo"}`, "héllo")
	wantText(t, s, "mcp__e__get-sum", `{"a":2,"b":40}`, "42")
	wantText(t, s, "mcp__e__get-tiny-image", `{}`, "bytes of image/png, not shown]")
	wantText(t, s, "mcp__e__get-resource-links", `{"count":1}`, "](demo://")
	wantText(t, s, "mcp__e__get-resource-reference", `{}`, "plaintext resource")
	_, err := call(t.Context(), s, "mcp__e__get-sum", `{"a":"x"}`)
	wantError(t, err, "number")
}

func TestStdio(t *testing.T) {
	t.Setenv("OURS", "private")
	s := start(t, section{"e": everything()}, toolchain(t))
	exercise(t, s)
	if env := wantText(t, s, "mcp__e__get-env", `{}`, secret); strings.Contains(env, "private") {
		t.Errorf("the server was given %s", env)
	}
	s.Close()
	if signal(t, s, 0) == nil {
		t.Error("the server outlived Close")
	}
	_, err := call(t.Context(), s, "mcp__e__echo", `{}`)
	wantError(t, err, "shutting down")
}

// listen runs the reference server over HTTP. Left alone, it would listen on every interface.
func listen(t *testing.T, port string) (actual string, stop func()) {
	preload := filepath.Join(t.TempDir(), "loopback.cjs")
	err := os.WriteFile(preload, []byte(`const server = require("net").Server.prototype, listen = server.listen;
		server.listen = function (port) { return listen.call(this, +port, "127.0.0.1", () => console.error(this.address().port)) }`), 0o600)
	cmd := exec.Command(testenv.Need(t, "node"), "--require", preload, testenv.Need(t, "mcp-server-everything"), "streamableHttp")
	cmd.Env = []string{"PORT=" + port}
	stderr, _ := cmd.StderrPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	stop = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(stop)
	var n int
	if _, err := fmt.Fscan(stderr, &n); err != nil {
		t.Fatal(err)
	}
	return strconv.Itoa(n), stop
}

func TestHTTP(t *testing.T) {
	port, stop := listen(t, "0")
	s := start(t, section{"e": {URL: "http://127.0.0.1:" + port + "/mcp"}}, nil)
	exercise(t, s)
	stop()
	listen(t, port)
	_, err := call(t.Context(), s, "mcp__e__echo", `{"message":"to a lost session"}`)
	wantError(t, err, "failed during the call")
	exercise(t, s)
}

func TestDeadServerIsRestartedAndFailsAlone(t *testing.T) {
	// A call that says "fatal" kills the server.
	dying := script(`mkfifo in$$; exec 3<&0
		while IFS= read -r line <&3; do case $line in *fatal*) kill -9 $$;; esac; printf '%s\n' "$line"; done >in$$ &
		exec mcp-server-everything stdio <in$$`)
	s := start(t, section{"e": dying, "other": {Command: "mcp-server-everything"}}, toolchain(t))
	for range 2 {
		_, err := call(t.Context(), s, "mcp__e__echo", `{"message":"fatal"}`)
		wantError(t, err, "unknown")
		wantError(t, errors.Join(s.Problems()...), "MCP server e:")
		wantText(t, s, "mcp__other__echo", `{"message":"fine"}`, "fine")
		wantText(t, s, "mcp__e__echo", `{"message":"back"}`, "back")
	}
}

func TestCallToAStuckServerEndsWithItsContext(t *testing.T) {
	s := start(t, section{"e": everything()}, toolchain(t))
	s.Tools(t.Context())
	if err := signal(t, s, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := call(ctx, s, "mcp__e__echo", `{"message":"`+strings.Repeat("more than a pipe holds", 10_000)+`"}`)
	wantError(t, err, "deadline")
}

func TestFailedStartsBackOff(t *testing.T) {
	s := start(t, section{"e": script(`echo >>starts; test -e fixed && exec mcp-server-everything; echo "bad key $NAMED" >&2; exit 3`)}, toolchain(t))
	server, now := s.all[0], time.Now()
	server.now = func() time.Time { return now }
	for i, wait := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
		s.Tools(t.Context())
		server.running.Wait()
		wantError(t, errors.Join(s.Problems()...), "(exit status 3) bad key ***")
		now = now.Add(wait - 1)
		s.Tools(t.Context())
		server.running.Wait()
		if starts, _ := os.ReadFile(filepath.Join(server.cfg.Project, "starts")); len(starts) != i+1 {
			t.Fatalf("%d starts, want %d", len(starts), i+1)
		}
		now = now.Add(1)
	}
	if err := os.WriteFile(filepath.Join(server.cfg.Project, "fixed"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := server.await(t.Context()); err != nil || len(s.Problems()) != 0 {
		t.Fatal(err, s.Problems())
	}
	wantText(t, s, "mcp__e__echo", `{"message":"late"}`, "late")
}

func TestSilentAndMissingServersAreSkipped(t *testing.T) {
	s := start(t, section{"a": script("sleep 600"), "b": {Command: "./missing"}, "e": everything()}, toolchain(t))
	s.all[0].patience = 50 * time.Millisecond
	wantText(t, s, "mcp__e__echo", `{"message":"up"}`, "up")
	wantError(t, errors.Join(s.Problems()...), "a: did not start within")
	wantError(t, errors.Join(s.Problems()...), "missing")
}

// In the next two tests, a pipe reaches its end only when every process that holds it has gone.

func TestCloseEndsGrandchildren(t *testing.T) {
	s := start(t, section{"e": script("exec 3>held; sleep 600 & wait")}, toolchain(t))
	path := filepath.Join(s.all[0].cfg.Project, "held")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	_, _ = s.all[0].connection()
	held, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	s.Close()
	if _, err := io.ReadAll(held); err != nil {
		t.Fatal(err)
	}
}

func TestGrandchildrenDieWithUs(t *testing.T) {
	us := exec.Command(os.Args[0])
	us.Env = []string{"PATH=" + os.Getenv("PATH"), "TETHERED_SCRIPT=sleep 600 & echo started; wait"}
	pipe, _ := us.StdoutPipe()
	if err := us.Start(); err != nil {
		t.Fatal(err)
	}
	held := bufio.NewReader(pipe)
	line, _ := held.ReadString('\n')
	_ = us.Process.Kill()
	if _, err := io.ReadAll(held); err != nil || line != "started\n" {
		t.Error(line, err)
	}
	_ = us.Wait()
}
