package main

import "testing"

func TestAetheelDoesTheWorkInEachWireFormat(t *testing.T) {
	r := rig{binaries: t.TempDir()}
	if err := r.build(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	for _, r.api = range []string{"chat", "responses", "messages"} {
		if c, err := r.measure(t.Context(), aetheel, workload{tasks: 5, turns: 2}); err != nil || c[cpu] <= 0 || c[rss] < 1 {
			t.Errorf("%s: %v, %v", r.api, c, err)
		}
	}
}

func TestARatioIsAgainstTheBestPeersMedian(t *testing.T) {
	runs := map[string][]cost{
		aetheel:   {{cpu: 9}, {cpu: 1}, {cpu: 2}},
		"fantasy": {{cpu: 1}, {cpu: 20}, {cpu: 20}},
		"eino":    {{cpu: 6}, {cpu: 10}},
	}
	if ratio := (bar{figure: cpu}).ratio(runs, aetheel); ratio != 4 {
		t.Errorf("the ratio is %v", ratio)
	}
}
