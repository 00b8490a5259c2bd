// Eval gives small real tasks to Aetheel and to other coding agents on one model, and judges each by program.
// docs/evaluation.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := evaluate(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "eval:", err)
		os.Exit(1)
	}
}

func evaluate(ctx context.Context, args []string) (err error) {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	tasks, err := loadSet(o.set)
	if err != nil {
		return err
	}
	tasks = slices.DeleteFunc(tasks, func(t task) bool { return !o.only.MatchString(t.name) })
	if len(tasks) == 0 {
		return fmt.Errorf("no task in %s matches %q", o.set, o.only)
	}
	if err := checkInstalled(o, tasks); err != nil {
		return err
	}
	// Making the folder is also the lock against a second run.
	if err := os.Mkdir(o.workspace.root, 0o700); err != nil {
		return fmt.Errorf("%w: if no other run is using it, remove it", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.workspace.root)) }()
	if err := errors.Join(os.MkdirAll(o.out, 0o755), os.MkdirAll(o.workspace.goCache, 0o755)); err != nil {
		return err
	}

	endpoint := o.endpoint
	if o.local() {
		log, err := os.Create(filepath.Join(o.out, "llama-server.log"))
		if err != nil {
			return err
		}
		defer log.Close()
		baseURL, stop, err := serveModel(ctx, o.gguf, o.limits.window, o.threads, log)
		if err != nil {
			return err
		}
		defer stop()
		endpoint.baseURL = baseURL
	}
	return runAll(ctx, o, endpoint, tasks)
}

// checkInstalled finds a missing program before any tokens are spent.
func checkInstalled(o options, tasks []task) error {
	if _, err := exec.LookPath("bwrap"); err != nil && !o.workspace.unconfined {
		return errors.New("the model's commands need a sandbox: install bubblewrap, or pass --unconfined")
	}
	if _, err := exec.LookPath("rg"); err != nil && slices.Contains(o.programs, "opencode") {
		return errors.New("opencode needs ripgrep: install it")
	}
	for _, t := range tasks {
		if t.check == "" {
			continue
		}
		if _, err := exec.LookPath(t.language.command[0]); err != nil {
			return fmt.Errorf("task %s: %w", t.name, err)
		}
	}
	return nil
}

// runAll takes one program at a time, so that its prompt stays in the server's cache.
func runAll(ctx context.Context, o options, endpoint endpoint, tasks []task) error {
	fmt.Printf("%s\nResults and transcripts go to %s.\n\n%s", o.describe(), o.out, tableHead())
	var results []result
	for _, name := range o.programs {
		r := runner{name: name, executable: o.executables[name], endpoint: endpoint, limits: o.limits, workspace: o.workspace}
		if o.local() {
			if err := r.warmUp(ctx); err != nil {
				return err
			}
		}
		for _, t := range tasks {
			res, err := r.run(ctx, t)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", name, t.name, err)
			}
			fmt.Print(res.row(res.mark()))
			results = append(results, res)
			if err := saveLatest(o, results); err != nil {
				return err
			}
		}
		fmt.Print(totalRow(name, results))
	}
	return nil
}
