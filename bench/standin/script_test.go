package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyWholeWorkCounts(t *testing.T) {
	s := script{tool{"delegate", "task"}, tool{"read", "path"}}
	file, report := strings.Repeat(`\"`, fileSize), string(wholeReport)
	for _, c := range []struct {
		order   string
		results []string
		want    string
	}{
		{"FANOUT n=3 turns=1", []string{report + "0", report + "1 " + report + "2"}, "ok=3"},
		{"FANOUT n=3 turns=1", []string{report + "0", report + "0", report[1:] + "1", report + "3"}, "ok=1"},
		{"WORK turns=2 id=7", []string{file}, `{"path":"sample.txt"}`},
		{"WORK turns=2 id=7", []string{file, file}, "DONE  id=7"},
		{"WORK turns=2 id=7", []string{file, "no such file"}, "FAILED"},
		{"FANOUT n=3 turns=1", nil, "delegate is not offered"},
		{"hello", nil, "no WORK order"},
	} {
		body := fmt.Appendf(nil, `{"tools": [{"function": {"name": "read"}}], "messages": [{"role": "user", "content": %q}`, c.order)
		for _, result := range c.results {
			body = fmt.Appendf(body, `, {"content": %q, "role": "tool"}`, result)
		}
		if got := fmt.Sprint(s.decide(chat{}.read(value(append(body, "]}"...)).object()))); !strings.Contains(got, c.want) {
			t.Errorf("%s after %d results: %.200s, want %s", c.order, len(c.results), got, c.want)
		}
	}
}
