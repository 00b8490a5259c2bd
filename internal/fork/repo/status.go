package repo

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// statusTimeout keeps a huge repository from holding up a message.
	statusTimeout = time.Second
	maxStatus     = 15
	maxListed     = 30
)

// Status tells a model what a project's top folder holds, which branch it is on, and which files have uncommitted
// changes. It leaves out the files that are hidden, by their paths relative to the project.
func Status(ctx context.Context, project string, hidden func(string) bool) string {
	return topLevel(project, hidden) + gitStatus(ctx, project, hidden)
}

// topLevel keeps a model from guessing at the layout, as one does that writes to a src folder where there is none.
func topLevel(project string, hidden func(string) bool) string {
	entries, _ := os.ReadDir(project) // the tools report a folder that cannot be read
	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || hidden(entry.Name()) {
			continue
		}
		name := fmt.Sprintf("%.60s", plain(entry.Name()))
		if entry.IsDir() {
			name += "/"
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return ""
	}
	return "The project's folder holds: " + strings.Join(atMost(maxListed, names), ", ") + "\n"
}

func atMost(most int, names []string) []string {
	if len(names) <= most {
		return names
	}
	return append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
}

func gitStatus(ctx context.Context, project string, hidden func(string) bool) string {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	r := Find(ctx, project)
	if r == nil {
		return "It is not a git repository."
	}
	changes, err := r.changes(ctx, hidden)
	switch {
	case err != nil:
		return r.head() + " For its status, run git status."
	case len(changes) == 0:
		return r.head() + " No uncommitted changes."
	}
	return r.head() + " Uncommitted changes:\n" + strings.Join(atMost(maxStatus, changes), "\n")
}

func (r *Repo) head() string {
	head := readLine(from(r.gitDir, "HEAD"))
	branch, attached := strings.CutPrefix(head, "ref: refs/heads/")
	if branch == ".invalid" { // the refs are in a reftable, which only git reads
		out, err := r.git(context.Background(), nil, "symbolic-ref", "--short", "HEAD")
		branch, attached = strings.TrimSpace(string(out)), err == nil
	}
	if !attached {
		return "Git: HEAD is detached."
	}
	return fmt.Sprintf("Git branch: %.200s.", plain(branch))
}

// changes lists files as git status --short does.
func (r *Repo) changes(ctx context.Context, hidden func(string) bool) ([]string, error) {
	args := append(r.withoutFilters(ctx), "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--", ":(literal)"+r.Prefix)
	out, err := r.git(ctx, nil, args...)
	var changes []string
	for _, entry := range splitZ(out) {
		state, name := entry[:3], strings.TrimPrefix(entry[3:], r.Prefix+"/")
		if !hidden(strings.TrimSuffix(name, "/")) {
			changes = append(changes, fmt.Sprintf("%s%.200s", state, plain(name)))
		}
	}
	return changes, err
}

// withoutFilters returns the options that keep git from running the repository's filter programs. Those may be scripts
// in the project, and would run outside the sandbox.
func (r *Repo) withoutFilters(ctx context.Context) (options []string) {
	keys, _ := r.git(ctx, nil, "config", "-z", "--name-only", "--get-regexp", `^filter\.`) // it fails if there are none
	for _, key := range splitZ(keys) {
		options = append(options, "--config-env="+key+"="+emptyVariable)
	}
	return options
}

// plain escapes what could pass for another line of the prompt.
func plain(name string) string {
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}
