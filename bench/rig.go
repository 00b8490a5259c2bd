package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// settings is Aetheel's configuration. It ends inside the provider's section.
//
//go:embed settings.toml
var settings string

// A rig builds the programs into a folder, and runs them.
type rig struct{ binaries, api string }

func (r rig) path(program string) string { return filepath.Join(r.binaries, program) }

// build makes the stand-in, the other programs named and, unless it is given, Aetheel.
func (r rig) build(ctx context.Context, given string, others ...string) error {
	compile := func(module, pkg string) error {
		cmd := exec.CommandContext(ctx, "go", "-C", module, "build", "-o", r.binaries, pkg)
		cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("build %s: %w", pkg, err)
		}
		return nil
	}
	for _, name := range append([]string{"standin"}, others...) {
		if err := compile(".", "./"+name); err != nil {
			return err
		}
	}
	if given == "" {
		return compile("..", "./cmd/aetheel")
	}
	given, err := filepath.Abs(given)
	return errors.Join(err, os.Symlink(given, r.path(aetheel)))
}

// measure runs a program once, with a new home and a new stand-in. It fails unless all the work was done.
func (r rig) measure(ctx context.Context, program string, w workload) (cost, error) {
	url, stop, err := r.startModel(ctx, program, w)
	if err != nil {
		return nil, err
	}
	defer stop()
	scratch, err := os.MkdirTemp(r.binaries, "run-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	home, project := filepath.Join(scratch, "home"), filepath.Join(scratch, "project")
	if err := r.furnish(home, project, url); err != nil {
		return nil, err
	}
	stderr, err := os.Create(filepath.Join(scratch, "stderr")) // a pipe would keep this process busy too
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	first := url + "/v1"
	if program == aetheel {
		first = "run"
	}
	cmd := exec.CommandContext(ctx, r.path(program), first, fmt.Sprintf("FANOUT n=%d turns=%d", w.tasks, w.turns))
	cmd.Dir, cmd.Stderr = project, stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "AETHEEL_HOME=" + home}
	began := time.Now()
	answer, err := cmd.Output()
	elapsed := time.Since(began)
	if err == nil {
		err = w.verify(string(bytes.TrimSpace(answer)), url)
	}
	if err != nil {
		said, _ := os.ReadFile(stderr.Name())
		return nil, fmt.Errorf("%w\n%s", err, said[max(0, len(said)-400):])
	}
	state := cmd.ProcessState
	return cost{cpu: (state.UserTime() + state.SystemTime()).Seconds(), rss: peakMiB(state), wall: elapsed.Seconds()}, nil
}

// startModel runs the stand-in as a process of its own, since a child's peak memory starts from its parent's.
func (r rig) startModel(ctx context.Context, program string, w workload) (url string, stop func(), err error) {
	flags := []string{"-latency", w.latency.String(), "-pace", w.pace.String()}
	switch program {
	case aetheel:
		flags = append(flags, "-delegate", "Delegate", "-read", "Read", "-path", "file_path")
	case "eino":
		flags = append(flags, "-task", "request")
	}
	cmd := exec.CommandContext(ctx, r.path("standin"), flags...)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, err
	}
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	if _, err := fmt.Fscanln(stdout, &url); err != nil {
		stop()
		return "", nil, fmt.Errorf("the stand-in gave no address: %w", err)
	}
	return url, stop, nil
}

// furnish writes Aetheel's settings, and the 4 KiB file that subagents read.
func (r rig) furnish(home, project, url string) error {
	var sample strings.Builder
	for i := range 64 {
		fmt.Fprintf(&sample, "%-63s\n", fmt.Sprintf(`line %d: the "quick" brown fox jumps over the lazy dog.`, i))
	}
	return errors.Join(
		os.Mkdir(home, 0o700), os.Mkdir(project, 0o700),
		os.WriteFile(filepath.Join(home, "aetheel.toml"), fmt.Appendf(nil, "%sbase_url = %q\napi = %q\n", settings, url+"/v1", r.api), 0o600),
		os.WriteFile(filepath.Join(project, "sample.txt"), []byte(sample.String()), 0o600),
	)
}

// verify checks a program's answer against what the stand-in saw.
func (w workload) verify(answer, url string) error {
	response, err := http.Get(url + "/stats")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var seen struct{ Requests, Peak int }
	if err := json.NewDecoder(response.Body).Decode(&seen); err != nil {
		return err
	}
	if want := 2 + w.tasks*(w.turns+1); answer != fmt.Sprint("RESULT ok=", w.tasks) || seen.Requests != want {
		return fmt.Errorf("it answered %.60q after %d of %d model calls", answer, seen.Requests, want)
	}
	if w.together && seen.Peak*10 < w.tasks*9 {
		return fmt.Errorf("it held only %d of %d subagents at once", seen.Peak, w.tasks)
	}
	return nil
}

func peakMiB(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" { // in bytes, where Linux counts KiB
		return peak / (1 << 20)
	}
	return peak / (1 << 10)
}
