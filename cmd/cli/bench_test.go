package cli_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/aetheel/aetheel"
	script "github.com/aetheel/aetheel/aetheeltest"
)

// measure runs a command as a whole process, and reports its own CPU time, which leaves out the scripted model's.
func (d *desk) measure(b *testing.B, args ...string) {
	binary(b)
	var cpu time.Duration
	for b.Loop() {
		p := d.start(args...)
		p.exits(0)
		cpu += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
	}
	b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
}

// BenchmarkCommands runs each beside a store of that many events, in conversations of fifty tasks.
func BenchmarkCommands(b *testing.B) {
	for _, events := range []int{250, 1_000_000} {
		b.Run(fmt.Sprint("events=", events), func(b *testing.B) {
			d := newDesk(b)
			d.model.On("", script.Say("done"))
			d.fill(events / 250)
			d.run("run", "-c", "talk", "job")
			for _, line := range []string{"run job", "run --continue job", "resume talk", "tasks batch0", "team status", "conversations", "fork list", "cron list", "prune", "doctor"} {
				b.Run(line, func(b *testing.B) { d.measure(b, strings.Fields(line)...) })
			}
		})
	}
}

func (d *desk) fill(conversations int) {
	echo := aetheel.Func(func(_ context.Context, _ aetheel.Env, task string) (string, error) { return task, nil })
	rt, err := aetheel.Start(d.Context(), d.model.Config(d.home, d.project), aetheel.WithEngine("echo", echo))
	if err != nil {
		d.Fatal(err)
	}
	defer rt.Close()
	var filling errgroup.Group
	filling.SetLimit(32)
	for i := range conversations {
		filling.Go(func() error {
			tasks, err := rt.SpawnAll(d.Context(), fmt.Sprint("batch", i), slices.Repeat([]aetheel.Job{{Agent: "echo", Text: "a short task"}}, 50)...)
			if err == nil {
				_, err = aetheel.JoinAll(d.Context(), tasks)
			}
			return err
		})
	}
	if err := filling.Wait(); err != nil {
		d.Fatal(err)
	}
}

func BenchmarkTeamList(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint("agents=", n), func(b *testing.B) {
			d := newDesk(b)
			for i := range n {
				text := fmt.Sprintf("---\nname: agent-%d\ndescription: %q\ntools: Read, Grep, Bash\nmodel: sonnet\n---\n%s", i,
					strings.Repeat("Use when: it helps. ", 12), strings.Repeat("Some instructions for the agent.\n", 200))
				d.write(fmt.Sprintf(".claude/agents/agent-%d/AGENT.md", i), text)
			}
			d.measure(b, "team", "list")
		})
	}
}
