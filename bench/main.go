// Command bench measures Aetheel beside two other frameworks and a floor, each as a whole process on the same work.
// It exits 1 if Aetheel is short of a bar. README.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	workloads    []workload
	runs         int
	api, aetheel string
}

func main() {
	log.SetFlags(0)
	o, err := parseOptions()
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = compare(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parseOptions() (o options, err error) {
	flag.IntVar(&o.runs, "runs", 3, "runs of each program, of which the median counts")
	flag.StringVar(&o.api, "api", "chat", "Aetheel's wire format: chat, responses or messages; the others always speak chat")
	flag.StringVar(&o.aetheel, "aetheel", "", "measure this binary, and not a build of the checkout")
	tasks := flag.Int("tasks", 0, "subagents, in place of each workload's number")
	turns := flag.Int("turns", -1, "file reads by each subagent, in place of each workload's number")
	flag.Usage = func() {
		log.Print("usage: go run . [cold|fanout|held|long|paced]... [flags]")
		flag.PrintDefaults()
	}
	for flag.Parse(); flag.NArg() > 0; _ = flag.CommandLine.Parse(flag.Args()[1:]) { // a bad flag exits
		i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == flag.Arg(0) })
		if i < 0 {
			return o, fmt.Errorf("there is no workload %q: see --help", flag.Arg(0))
		}
		o.workloads = append(o.workloads, workloads[i])
	}
	switch {
	case !slices.Contains([]string{"chat", "responses", "messages"}, o.api):
		return o, errors.New("--api is chat, responses or messages")
	case o.runs < 1 || *tasks < 0 || *turns < -1:
		return o, errors.New("--runs and --tasks must be positive, and --turns not negative")
	case o.workloads == nil:
		o.workloads = slices.Clone(workloads)
	}
	for i := range o.workloads {
		if *tasks > 0 {
			o.workloads[i].tasks = *tasks
		}
		if *turns >= 0 {
			o.workloads[i].turns = *turns
		}
	}
	return o, nil
}

func compare(ctx context.Context, o options) error {
	binaries, err := os.MkdirTemp("", "aetheel-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(binaries)
	r, names := rig{binaries, o.api}, slices.Concat([]string{aetheel, floor}, peers)
	if err := r.build(ctx, o.aetheel, names[1:]...); err != nil {
		return err
	}

	var verdicts []string
	short := false
	for _, w := range o.workloads {
		runs := map[string][]cost{}
		for range o.runs { // in turn, so that a busy spell falls on all alike
			for _, name := range names {
				c, err := r.measure(ctx, name, w)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", w.name, name, err)
				}
				runs[name] = append(runs[name], c)
			}
		}
		for _, name := range names {
			of := runs[name]
			fmt.Printf("%-7s%-9s%8.3f s CPU%7.0f MiB%8.2f s wall\n", w.name, name, cpu.median(of), rss.median(of), wall.median(of))
		}
		for _, b := range w.bars {
			ratio := b.ratio(runs, aetheel)
			short = short || ratio < b.least
			verdicts = append(verdicts, fmt.Sprintf("%s %s %.1fx (bar %gx, floor %.1fx)", w.name, b.figure, ratio, b.least, b.ratio(runs, floor)))
		}
	}
	fmt.Println("\n" + strings.Join(verdicts, "\n"))
	if short {
		return errors.New("a ratio is under its bar")
	}
	return nil
}
