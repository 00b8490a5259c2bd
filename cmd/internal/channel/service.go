// Package channel connects chat services to a server: messages in, replies out.
//
// A [Service] speaks one protocol. All else is here. Each chat or thread has a room, whose state is on disk: what a
// service hands over is stored before it is confirmed, and what is sent is marked once it has gone. Rooms work apart,
// so that a slow or broken one holds up no other.
package channel

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
)

// A Service is a client of one chat service. Its errors hold no token, and are a [Failure] if the service answered.
type Service interface {
	// Connect checks the tokens. The other methods are called only once it has succeeded.
	Connect(context.Context) error
	// Listen hands what arrives to the desk, until ctx ends or something fails. It is then called again.
	Listen(context.Context, *Desk) error
	Send(context.Context, Address, Part) error
	Typing(context.Context, Address) error
	// Locate returns the URL of a [File], which may be a secret.
	Locate(ctx context.Context, ref string) (string, error)
	// Limit is the most UTF-16 units in a [Part].
	Limit() int
}

// An Address is a chat, such as "telegram:123", and perhaps one of its threads.
type Address struct{ Chat, Thread string }

func parseAddress(text string) Address {
	service, rest, _ := strings.Cut(text, ":")
	chat, thread, _ := strings.Cut(rest, ":")
	return Address{service + ":" + chat, thread}
}

func (a Address) String() string { return strings.TrimSuffix(a.Chat+":"+a.Thread, ":") }

// ID is the service's own name for the chat.
func (a Address) ID() string {
	_, id, _ := strings.Cut(a.Chat, ":")
	return id
}

// A Person is a user of a service. The name is theirs to choose, and proves nothing.
type Person struct{ ID, Name string }

// A Message is something that a person has written.
type Message struct {
	// ID is the same each time that the service repeats the message, and is never another's in its chat.
	ID   string
	At   Address
	From Person
	// Private says that the chat is between one person and the bot, and Mentions that the message names or answers it.
	Private, Mentions bool
	// Text is the sender's own words, without the bot's name. If Literal, they begin as a quote or as code.
	Text    string
	Literal bool `json:",omitempty"`
	// Quoted is the message that this one answers, and Forwarded one that it passes on. Like Files, they are data.
	Quoted, Forwarded string `json:",omitempty"`
	Files             []File `json:",omitempty"`
	// Pressed is a [Button]'s Data, if the message is a press of it.
	Pressed string `json:",omitempty"`
}

// A File is attached to a message.
type File struct {
	Name, Ref string
	Size      int64
}

// A Part is one message to send.
type Part struct {
	// Key is the same each time that this part is tried.
	Key string
	// Agent is empty for the lead and for Aetheel itself.
	Agent string
	// Text is Markdown, in which every code block is closed.
	Text    string
	Buttons []Button
}

// MaxName bounds a Part's Agent, in UTF-16 units. A Service leaves room for it within its limit.
const MaxName = 64

// A Button answers a request for approval. Data has at most 64 bytes.
type Button struct {
	Label, Data string
	Verdict     actors.Verdict
}

// A Failure is a service's refusal.
type Failure struct {
	// Status is HTTP's. RetryAfter, unless zero, is how long to leave the service alone.
	Status     int
	RetryAfter time.Duration
	Text       string
}

func (f *Failure) Error() string { return f.Text }

// Status returns that of a [Failure], and 0 for any other error.
func Status(err error) int {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Status
	}
	return 0
}

// Refused reports whether asking again would only get the same answer.
func Refused(err error) bool {
	status := Status(err)
	return status >= 400 && status < 500 && status != http.StatusTooManyRequests
}

// RetryAfter returns that of a [Failure], and 0 for any other error.
func RetryAfter(err error) time.Duration {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.RetryAfter
	}
	return 0
}
