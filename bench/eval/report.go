package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

const rowFormat = "| %-8v | %-22v | %-5v | %5v | %4v | %5v | %5v | %9v | %10v | %9v | %13v | %7v | %-13v |\n"

func tableHead() string {
	head := fmt.Sprintf(rowFormat, "Program", "Task", "Pass", "Turns", "Lost", "Calls", "Valid",
		"Tokens in", "Tokens out", "Subagents", "Server errors", "Seconds", "Ended")
	rule := strings.Map(func(r rune) rune {
		if r == '|' || r == '\n' {
			return r
		}
		return '-'
	}, head)
	return head + rule
}

func (r result) mark() string {
	if r.Passed {
		return "pass"
	}
	return "FAIL"
}

func (r result) row(passes string) string {
	return fmt.Sprintf(rowFormat, r.Program, r.Task, passes, r.Turns, r.LostTurns, r.Calls, r.validShare(),
		r.InputTokens, r.OutputTokens, r.Subagents, r.ServerErrors, int(r.Seconds), r.Ended)
}

func (c counts) validShare() string {
	settled := c.ValidCalls + c.InvalidCalls
	if settled == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*float64(c.ValidCalls)/float64(settled))
}

// totalRow sums the results of one program.
func totalRow(program string, results []result) string {
	total := result{Program: program, Task: "total"}
	passes, tasks := 0, 0
	for _, r := range results {
		if r.Program != program {
			continue
		}
		total.add(r.counts)
		total.Subagents += r.Subagents
		total.Seconds += r.Seconds
		tasks++
		if r.Passed {
			passes++
		}
	}
	return total.row(fmt.Sprintf("%d/%d", passes, tasks))
}

// saveLatest writes the last result's transcript and renews the reports, so that an interrupted run keeps what it has.
func saveLatest(o options, results []result) error {
	var table strings.Builder
	table.WriteString(o.describe() + "\n\n" + tableHead())
	for _, r := range results {
		table.WriteString(r.row(r.mark()))
	}
	for _, program := range o.programs {
		table.WriteString(totalRow(program, results))
	}
	data, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	latest := results[len(results)-1]
	return files{
		"report.md":    table.String(),
		"results.json": string(data) + "\n",
		latest.Program + "/" + latest.Task + ".txt": latest.transcript(),
	}.write(o.out)
}
