package actors

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// forkPrefix begins the name of a file in a kept fork: fork:<id>/<path>.
const forkPrefix = "fork:"

// handles implements [Env.Handle]. Events and results are those of this conversation only.
func (c *conversation) handles(ctx context.Context) func(string) (io.ReadCloser, error) {
	return func(name string) (io.ReadCloser, error) {
		if number, ok := strings.CutPrefix(name, agent.HandlePrefix); ok {
			return c.openEvent(ctx, number)
		}
		if rest, ok := strings.CutPrefix(name, forkPrefix); ok {
			id, path, _ := strings.Cut(rest, "/")
			if c.cfg.Walled() && !c.rt.OwnsFork(ctx, id) {
				return nil, fmt.Errorf("there is no fork %s", id)
			}
			fork, err := c.equipment.Forks.Kept(c.log.Project, id)
			if err != nil {
				return nil, err
			}
			return fork.Open(path)
		}
		if dir, file := filepath.Split(name); dir != "" && filepath.Clean(dir) == c.cfg.ResultsDir() && strings.HasPrefix(file, fmt.Sprintf("t%d-", c.log.ID)) {
			return os.OpenInRoot(dir, file)
		}
		if global := c.cfg.GroupDir(config.GlobalGroup); c.cfg.Group != "" {
			if path, ok := strings.CutPrefix(name, global); ok && (path == "" || os.IsPathSeparator(path[0])) {
				return openShared(global, "."+path)
			}
		}
		return nil, nil
	}
}

func (c *conversation) openEvent(ctx context.Context, number string) (io.ReadCloser, error) {
	seq, _ := strconv.ParseInt(number, 10, 64)
	event, err := c.eventAt(ctx, seq)
	if err != nil {
		return nil, err
	}
	var text string
	switch event := event.(type) {
	case agent.Heard:
		text = event.Text
	case agent.Returned:
		text = event.Text
	case agent.Finish:
		text = event.Text
	}
	if text == "" {
		return nil, fmt.Errorf("%s%s names no text", agent.HandlePrefix, number)
	}
	return io.NopCloser(strings.NewReader(text)), nil
}

// openShared opens a file under dir, or lists a folder there.
func openShared(dir, name string) (io.ReadCloser, error) {
	f, err := os.OpenInRoot(dir, name)
	if err != nil {
		return nil, err
	}
	if names, err := f.Readdirnames(-1); err == nil {
		slices.Sort(names)
		return io.NopCloser(strings.NewReader(strings.Join(names, "\n"))), f.Close()
	}
	return f, nil
}
