package main

import (
	"slices"
	"time"
)

// The programs.
const aetheel, floor = "aetheel", "floor"

var peers = []string{"fantasy", "eino"}

// In a workload, a lead starts tasks subagents at once. Each reads a file turns times, and then reports.
type workload struct {
	name         string
	tasks, turns int
	// The model waits latency before each reply, and pace before each token.
	latency, pace time.Duration
	// together demands that nine in ten subagents wait on the model at one moment.
	together bool
	bars     []bar
}

var workloads = []workload{
	{name: "cold", tasks: 1, bars: []bar{{cpu, 0.4}}},
	{name: "fanout", tasks: 1000, turns: 3, bars: []bar{{cpu, 4}}},
	{name: "held", tasks: 5000, latency: 3 * time.Second, together: true, bars: []bar{{cpu, 6}, {rss, 2}}},
	{name: "long", tasks: 1, turns: 500, bars: []bar{{cpu, 4}}},
	{name: "paced", tasks: 200, turns: 3, latency: 200 * time.Millisecond, pace: 20 * time.Millisecond, bars: []bar{{cpu, 2}}},
}

// A figure is one thing that a run costs: seconds of CPU, peak MiB of memory, or seconds on the clock.
type figure string

const cpu, rss, wall figure = "cpu", "rss", "wall"

type cost map[figure]float64

func (f figure) median(runs []cost) float64 {
	var values []float64
	for _, c := range runs {
		values = append(values, c[f])
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// A bar is the least ratio that Aetheel must reach.
type bar struct {
	figure figure
	least  float64
}

// ratio is the best peer's median over the program's, so higher is better.
func (b bar) ratio(runs map[string][]cost, program string) float64 {
	var medians []float64
	for _, peer := range peers {
		medians = append(medians, b.figure.median(runs[peer]))
	}
	return slices.Min(medians) / b.figure.median(runs[program])
}
