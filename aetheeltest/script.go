package aetheeltest

import (
	"net/http"
	"strings"
	"time"
)

// A Step answers one request. It is a [Reply] or a [Func].
type Step interface{ reply(Request) Reply }

// A Func decides a reply from the request. Calls may overlap. To hold a reply back, set [Reply.After] rather than
// block: [Server.Close] waits for a Func to return.
type Func func(Request) Reply

func (f Func) reply(r Request) Reply { return f(r) }

// A Reply is what the model says, and how it arrives.
type Reply struct {
	Text  string
	Calls []Call
	// Usage is estimated at four bytes a token if left out.
	Usage Usage

	// After holds the reply until it is closed, and Delay then holds it longer. With Hang it never comes.
	After <-chan struct{}
	Delay time.Duration
	Hang  bool

	// ChunkSize is the runes of Text in each chunk; zero sends it whole. ChunkDelay comes before each chunk.
	ChunkSize  int
	ChunkDelay time.Duration

	// Status, unless 0 or 200, makes the reply an error with Text as its message.
	Status int
	Header http.Header
	// Raw is a whole response body, sent in place of the one that Text, Calls and Usage would make.
	Raw string
}

func (r Reply) reply(Request) Reply { return r }

// A Call asks for one run of a tool.
type Call struct {
	Name string
	Args Args
}

// Args are a call's arguments, sent as a JSON object.
type Args map[string]any

// Usage counts the tokens that a reply reports.
type Usage struct{ Input, Output int }

// Say answers with text.
func Say(text string) Reply { return Reply{Text: text} }

// Use calls one tool.
func Use(tool string, args Args) Reply { return Reply{Calls: []Call{{tool, args}}} }

// Delegate hands each task to a subagent, all in one reply.
func Delegate(tasks ...string) Reply {
	var r Reply
	for _, task := range tasks {
		r.Calls = append(r.Calls, Call{"Delegate", Args{"task": task}})
	}
	return r
}

// Fail answers with an HTTP error.
func Fail(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Echo says "SAW " and every tool result so far, joined by " | ", so that a test can see what an agent was told.
var Echo Func = func(r Request) Reply { return Say("SAW " + strings.Join(r.Results, " | ")) }

// Hang is a reply that never comes.
var Hang = Reply{Hang: true}
