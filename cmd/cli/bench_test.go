package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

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

// BenchmarkRun has each subagent read a 4 KB file some times, and then stream a report in 200 chunks.
func BenchmarkRun(b *testing.B) {
	for _, shape := range []struct{ tasks, reads int }{{1, 0}, {100, 3}, {1000, 3}, {1, 200}} {
		b.Run(fmt.Sprintf("tasks=%d/reads=%d", shape.tasks, shape.reads), func(b *testing.B) {
			d := newDesk(b)
			d.configure("max_requests = 1000\n[subagents]\nmax_concurrent = 1000\nmax_tasks = 1000\nmax_turns = 1000\n[supervision]\nrepeat_limit = 0\n[budget]\nrequest_tokens = 0")
			d.write("sample.txt", strings.Repeat(strings.Repeat("word ", 12)+"end\n", 64))
			d.model.On("job", script.Delegate(strings.Fields(strings.Repeat("part ", shape.tasks))...), script.Say("done"))
			d.model.On("part", script.Func(func(r script.Request) script.Reply {
				if r.Step < shape.reads {
					return read("sample.txt")
				}
				return script.Reply{Text: strings.Repeat("word ", 200), ChunkSize: 5}
			}))
			d.measure(b, "run", "job")
		})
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
