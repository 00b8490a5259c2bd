package team

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/aetheel/aetheel/actors/agent"
)

const reviewTask = `%s

That task was given to %s. Do not do it yourself: review their work, and check it against the files. Begin your answer with the word ACCEPT if it may be merged as it is. Otherwise begin with REVISE, and say exactly what must change.

Their report:

%s`

// supervise has one member work and the first agent review, until the work is accepted or the rounds are used up.
// The member's changes are held back meanwhile, and stay kept if they are never accepted.
func (p *play) supervise(member int, name string) result {
	attempt := delegation{Agent: name, Task: p.Task, Fork: p.Fork, Hold: true}
	for round := 1; ; round++ {
		label := fmt.Sprintf("%d/%d/", member, round)
		work := p.step(label+"work", "Delegate", attempt)
		if !work.ok {
			return work
		}
		review := p.step(label+"review", "Delegate", delegation{
			Agent: p.Agents[0], Review: work.task, Task: fmt.Sprintf(reviewTask, p.Task, name, work.report),
		})
		switch {
		case !review.known:
			return review
		case !review.ok:
			return result{known: true, report: work.report + "\n\nIt could not be reviewed:\n" + review.report}
		case accepts(review.said):
			merge := p.step(label+"merge", "Merge", delegation{Task: work.task})
			merge.report = fmt.Sprintf("[Task %s (%s): accepted by %s] %s\n%s", work.task, name, p.Agents[0], merge.said, work.said)
			return merge
		case round >= p.Rounds:
			return result{known: true, report: fmt.Sprintf("%s\n\nNot accepted after %d reviews (subagents.review_rounds). The last:\n%s", work.report, round, review.said)}
		}
		attempt.Continue = work.task
		attempt.Task = fmt.Sprintf("%s has sent your work back. Deal with these notes, then report in full again:\n\n%s", p.Agents[0], review.said)
	}
}

// accepts looks for the verdict where models put it: at the start, or alone on the last line. A review with no
// clear verdict does not accept.
func accepts(review string) bool {
	earlier, final, joined := strings.Cut(review, agent.AfterLastCall)
	if joined {
		return accepts(final) || agent.IsSignOff(final) && accepts(earlier)
	}
	lines := strings.Split(strings.ToLower(strings.TrimSpace(review)), "\n")
	first, last := verdictWords(lines[0]), verdictWords(lines[len(lines)-1])
	says := func(words []string, verdicts ...string) bool {
		return len(words) > 0 && slices.Contains(verdicts, words[0])
	}
	yes := []string{"accept", "accepted", "approve", "approved", "lgtm"}
	conditional := len(first) > 1 && says(first[1:], "only", "if", "once", "after", "when", "unless")
	return says(first, yes...) && !conditional || !says(first, "revise", "reject", "rejected") && len(last) == 1 && says(last, yes...)
}

func verdictWords(line string) []string {
	words := strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) > 1 && words[0] == "verdict" {
		return words[1:]
	}
	return words
}
