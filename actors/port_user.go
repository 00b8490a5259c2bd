package actors

import "context"

// A User puts a question to a person, and gives up when ctx ends. A conversation asks one at a time.
type User func(ctx context.Context, q Question) (Response, error)

// MergeTool is the Tool of a question about a merge, whose Text is a diff.
const MergeTool = "Merge"

// A Question asks for approval of a tool call or a merge or, if Tool is empty, for an answer in words.
type Question struct {
	// ID is what [Runtime.Answer] takes.
	ID           int64  `json:"question"`
	Conversation string `json:"-"`
	Task         string `json:"task"`
	Agent        string `json:"agent"`
	Tool         string `json:"tool,omitempty"`
	// Text is the question, or what is to be approved.
	Text string `json:"text"`
	// Reason says why approval is needed.
	Reason string `json:"reason,omitempty"`
	// Always holds the patterns that [Always] allows for the rest of the conversation. If empty, do not offer it.
	Always []string `json:"always,omitempty"`
	// Host, unless empty, is a host that the user has not allowed yet. [Always] allows it for the whole project.
	Host string `json:"host,omitempty"`
	// Doubtful calls might break a denial. Only a person who has read the Text should approve one.
	Doubtful bool `json:"doubtful,omitempty"`
}

// A Response has a Verdict if approval was asked for, and otherwise a Text.
type Response struct {
	Verdict Verdict `json:"verdict"`
	Text    string  `json:"text,omitempty"`
	// By says who answered, where several could.
	By string `json:"by,omitempty"`
}

// Verdict is what became of a question.
type Verdict string

// A user gives one of the first three. The runtime records the others.
const (
	Once       Verdict = "once"
	Always     Verdict = "always"
	No         Verdict = "no"
	Expired    Verdict = "expired"
	Unattended Verdict = "unattended"
)
