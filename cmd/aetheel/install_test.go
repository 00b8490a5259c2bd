package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/internal/testenv"
)

const (
	module = "github.com/aetheel/aetheel"
	date   = "2027-01-02T03:04:05Z"
)

// A shell runs programs in a folder, with an environment.
type shell struct {
	*testing.T
	dir string
	env []string
}

func (s shell) with(env ...string) shell {
	s.env = append(s.env[:len(s.env):len(s.env)], env...)
	return s
}

func (s shell) run(program string, args ...string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(s.Context(), testenv.Need(s, program), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s shell) read(path ...string) string {
	s.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		s.Fatal(err)
	}
	return string(data)
}

// publish commits the source as it now is to a bare repository, and returns that and the commit.
func publish(t *testing.T) (sh shell, repository, commit string) {
	sh = shell{t, "../..", os.Environ()}.with("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file", "CGO_ENABLED=0")
	repository = t.TempDir()
	sh.run("git", "init", "--bare", "--initial-branch=main", repository)
	git := sh.with("GIT_DIR="+repository, "GIT_WORK_TREE=.", "GIT_COMMITTER_DATE="+date)
	git.run("git", "add", "--all")
	git.run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message=Publish")
	commit = git.run("git", "rev-parse", "HEAD")
	sh.dir = t.TempDir()
	return sh, repository, commit
}

func TestArchive(t *testing.T) {
	sh, repository, commit := publish(t)
	testenv.Need(t, "tar")
	testenv.Need(t, "gzip")
	platform := runtime.GOOS + "_" + runtime.GOARCH
	sh.run("git", "clone", repository, "source")
	sh.run("git", "-C", "source", "tag", "v1.2.3")
	sh.run("make", "-C", "source", "dist", "PLATFORMS="+platform)

	name, dist := "aetheel_v1.2.3_"+platform, filepath.Join(sh.dir, "source", "dist")
	sum := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(sh.read(dist, name+".tar.gz"))), name)
	if listed := sh.read(dist, "checksums.txt"); listed != sum {
		t.Errorf("the checksums are %q, want %q", listed, sum)
	}
	sh.run("tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
	if err := os.RemoveAll(filepath.Join(sh.dir, "source")); err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"bash", "zsh", "fish"} {
		if !strings.Contains(sh.read(sh.dir, name, "completions", "aetheel."+kind), "# "+kind+" completion") {
			t.Errorf("there are no completions for %s", kind)
		}
	}
	works(t, filepath.Join(sh.dir, name, "aetheel"), "v1.2.3", commit)
}

func TestGoInstall(t *testing.T) {
	sh, repository, commit := publish(t)
	// The module goes to a cache of its own. What it needs comes from the usual cache, and failing that the usual proxy.
	proxies := "file://" + filepath.ToSlash(sh.run("go", "env", "GOMODCACHE")) + "/cache/download," + sh.run("go", "env", "GOPROXY")
	sh.with(
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPROXY="+strings.TrimSuffix(proxies, ",direct"), "GOPRIVATE="+module, "GONOPROXY="+module, "GONOSUMDB=*", "GOTOOLCHAIN=local",
		"GOMODCACHE="+t.TempDir(), "GOBIN="+sh.dir,
		"GOFLAGS=-modcacherw -trimpath", // without the paths, what the archive compiled is used again
	).run("go", "install", module+"/cmd/aetheel@latest")
	works(t, filepath.Join(sh.dir, "aetheel"), "v0.0.0-20270102030405-"+commit[:12], commit)
}

// works has an installed program name its build, and then fan a job out to subagents.
func works(t *testing.T, program, version, commit string) {
	model, home := aetheeltest.NewServer(), t.TempDir()
	defer model.Close()
	user := shell{t, t.TempDir(), []string{"HOME=" + home, "AETHEEL_HOME=" + home}}
	want := fmt.Sprintf("aetheel version %s (commit %.12s, %s) go", version, commit, date)
	if said, flagged := user.run(program, "version"), user.run(program, "--version"); !strings.HasPrefix(said, want) || flagged != said {
		t.Errorf("it says %q and %q, want %q", said, flagged, want)
	}

	files := map[string]string{filepath.Join(home, "aetheel.toml"): model.TOML()}
	names := []string{"a.txt", "b.txt", "c.txt"}
	for _, name := range names {
		files[filepath.Join(user.dir, name)] = "the text of " + name
		model.On(name, aetheeltest.Use("Read", aetheeltest.Args{"file_path": name}), aetheeltest.Echo)
	}
	for path, text := range files {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	model.On("review", aetheeltest.Delegate(names...), aetheeltest.Echo)
	answer := user.run(program, "run", "review every file")
	for _, name := range names {
		if !strings.Contains(answer, "the text of "+name) {
			t.Errorf("the answer lacks %s: %s", name, answer)
		}
	}
}
