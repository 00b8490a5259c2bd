package actors

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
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
			fork, err := c.rt.Forks.Kept(c.log.Project, id)
			if err != nil {
				return nil, err
			}
			return fork.Open(path)
		}
		if dir, file := filepath.Split(name); dir != "" && filepath.Clean(dir) == c.cfg.ResultsDir() && strings.HasPrefix(file, fmt.Sprintf("t%d-", c.log.ID)) {
			return os.Open(name)
		}
		return nil, nil
	}
}

func (c *conversation) openEvent(ctx context.Context, number string) (io.ReadCloser, error) {
	var text string
	if seq, _ := strconv.ParseInt(number, 10, 64); seq > 0 {
		err := c.rt.read(ctx, c.log.ID, persistence.Filter{After: seq - 1, Until: seq}, func(e entry) {
			switch event := e.event.(type) {
			case agent.Heard:
				text = event.Text
			case agent.Returned:
				text = event.Text
			case agent.Finish:
				text = event.Text
			}
		})
		if err != nil {
			return nil, err
		}
	}
	if text == "" {
		return nil, fmt.Errorf("%s%s names no text", agent.HandlePrefix, number)
	}
	return io.NopCloser(strings.NewReader(text)), nil
}
