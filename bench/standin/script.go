package main

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxFanout = 100_000
	// fileSize is the least that a whole read returns.
	fileSize = 4096
)

var (
	fanoutOrder = regexp.MustCompile(`FANOUT n=(\d+) turns=(\d+)`)
	workOrder   = regexp.MustCompile(`WORK turns=(\d+) id=(\d+)`)
	// A report is prose and two more tokens, 200 in all. wholeReport is its text up to the worker's id.
	prose       = makeProse(198)
	wholeReport = []byte(strings.Join(prose, "") + " DONE id=")
)

func makeProse(n int) []string {
	words := strings.Fields("the file was read and each line looks fine so no more work is left here")
	tokens := []string{"Report"}
	for i := 1; i < n; i++ {
		tokens = append(tokens, " "+words[i%len(words)])
	}
	return tokens
}

// A transcript is what matters of a request: the first user message, the tool results and the tools' names.
type transcript struct {
	order          value
	results, tools []value
}

// A reply has either tokens or calls. All its text is ASCII, so %q makes JSON of it.
type reply struct {
	tokens []string
	calls  []call
	input  int
}

type call struct{ id, name, args string }

func (r reply) output() int { return len(r.tokens) + 20*len(r.calls) }

// A script decides each reply from the request alone.
//
//	FANOUT n=N turns=T   N delegations at once, then "RESULT ok=" and the count of whole reports
//	WORK turns=T id=I    T reads, then a report, unless a read came back short
type script struct{ delegate, read tool }

type tool struct{ name, argument string }

func (t tool) call(id, text string) call {
	return call{id, t.name, fmt.Sprintf(`{%q:%q}`, t.argument, text)}
}

func (s script) decide(t transcript) (r reply, err error) {
	if m := fanoutOrder.FindSubmatch(t.order); m != nil && number(m[1]) <= maxFanout {
		r = s.lead(number(m[1]), number(m[2]), t.results)
	} else if m := workOrder.FindSubmatch(t.order); m != nil {
		r = s.work(number(m[1]), number(m[2]), t.results)
	} else {
		return r, errors.New("the first user message has no WORK order, and no FANOUT of up to 100,000")
	}
	if len(r.calls) > 0 && !slices.ContainsFunc(t.tools, func(name value) bool { return name.is(r.calls[0].name) }) {
		return r, fmt.Errorf("the tool %s is not offered", r.calls[0].name)
	}
	return r, nil
}

func (s script) lead(workers, turns int, results []value) (r reply) {
	if len(results) == 0 && workers > 0 {
		for id := range workers {
			r.calls = append(r.calls, s.delegate.call(fmt.Sprint("call_d", id), fmt.Sprintf("WORK turns=%d id=%d", turns, id)))
		}
		return r
	}
	reported := map[int]bool{}
	for _, result := range results {
		for _, rest := range bytes.Split(result, wholeReport)[1:] {
			digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
			if id := number(digits); len(digits) > 0 && id < workers {
				reported[id] = true
			}
		}
	}
	return reply{tokens: []string{"RESULT", fmt.Sprint(" ok=", len(reported))}}
}

func (s script) work(turns, id int, results []value) reply {
	switch {
	case slices.ContainsFunc(results, func(result value) bool { return len(result) < fileSize }):
		return reply{tokens: []string{"FAILED", fmt.Sprint(" id=", id)}}
	case len(results) < turns:
		return reply{calls: []call{s.read.call(fmt.Sprintf("call_w%d_%d", id, len(results)), "sample.txt")}}
	}
	return reply{tokens: append(slices.Clip(prose), " DONE", fmt.Sprint(" id=", id))}
}

func number(digits []byte) int {
	n, _ := strconv.Atoi(string(digits))
	return n
}
