package team

import "testing"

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
