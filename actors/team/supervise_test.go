package team

import (
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
)

func TestOnlyAClearVerdictAccepts(t *testing.T) {
	for review, want := range map[string]bool{
		"ACCEPT":                      true,
		"**Accepted.** Good work.":    true,
		"Checked it.\nVerdict: LGTM":  true,
		"REVISE: then I will\naccept": false,
		"REJECTED: it drops a table.\n\nApprove only after a fix.": false,
		"Approve once it is fixed":                                 false,
		"I cannot accept this":                                     false,
		"Acceptance tests fail":                                    false,
		"":                                                         false,
	} {
		if accepts(review) != want {
			t.Errorf("accepts(%q) is %t", review, !want)
		}
	}
}

func TestEarlierVerdictStandsOnlyBeforeASignOff(t *testing.T) {
	for final, want := range map[string]bool{"Done.": true, "The tests fail. Do not merge this.": false} {
		if got := accepts("Accept. It looks right." + agent.AfterLastCall + final); got != want {
			t.Errorf("%s: got %v", final, got)
		}
	}
}
