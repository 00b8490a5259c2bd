package model

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	fastjson "github.com/goccy/go-json"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// A wire is one API's format. In each, a request is sent in these parts, of which only the first is made anew for a call:
//
//	{"model":"m","stream":true    settings
//	,"tools":[...]                tools
//	,"messages":[{system}         opening
//	,{user} ,{assistant} ...      heard and said, by turns
//	]}
type wire interface {
	settings(m config.Model, d *config.Dialect, without features) ([]byte, error)
	tool(spec agent.ToolSpec) []byte
	opening(system string) []byte
	// heard encodes all that comes between two replies: tool results, then user messages.
	heard(t *transcript, results, users []agent.Message) []byte
	said(t *transcript, m agent.Message) []byte
	// keepsID reports whether a model may be sent a call id of its own as it is. repeated says that an earlier call had it.
	keepsID(id string, repeated bool) bool
	// marks reports whether the server caches a prompt only where it is marked. What heard returns then ends in "}]}".
	marks() bool

	// post addresses a request, and hands it to do.
	post(ctx context.Context, baseURL string, do doer) error
	decoder(d *draft) decoder
}

// A decoder adds the events of one stream to a draft.
type decoder interface {
	decode(event []byte) error
}

func wireOf(m config.Model, d *config.Dialect) wire {
	switch m.API {
	case config.ResponsesAPI:
		return responsesWire{}
	case config.MessagesAPI:
		return messagesWire{}
	}
	return chatWire{marked: hasPrefix(m.ID, d.CacheMarks)}
}

func hasPrefix(id string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(id, prefix) })
}

// cacheMark closes the last block of the last message of a prefix that is worth caching.
const cacheMark = `,"cache_control":{"type":"ephemeral"}}]}`

// unmarked is such a message without the brackets that cacheMark replaces.
func unmarked(message []byte) []byte { return message[:len(message)-len("}]}")] }

// unclosed encodes the settings that a request begins with.
func unclosed[T any](settings T) ([]byte, error) {
	b, err := json.Marshal(settings)
	return bytes.TrimSuffix(b, []byte("}")), err
}

// add appends a comma and v, which holds only strings and JSON that was checked.
func add[T any](b []byte, v T) []byte {
	out := &list{b}
	fast := fastjson.NewEncoder(out)
	fast.SetEscapeHTML(false)
	err := fast.Encode(&v)
	if err != nil { // it refuses a little that is valid, such as a huge number
		err = json.NewEncoder(out).Encode(&v)
	}
	if err != nil {
		panic(err)
	}
	return out.items
}

// A list takes each of an encoder's lines as one more item.
type list struct{ items []byte }

func (l *list) Write(line []byte) (int, error) {
	l.items = append(append(slices.Grow(l.items, len(line)), ','), bytes.TrimSuffix(line, []byte("\n"))...)
	return len(line), nil
}

func dataURL(image agent.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func isObject(s string) bool { return opensObject(s) && json.Valid([]byte(s)) }

func opensObject(s string) bool { return strings.HasPrefix(strings.TrimSpace(s), "{") }

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }
