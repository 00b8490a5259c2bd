package ipc

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
)

const greeting = `{"type":"send","to":"user","message":"héllo"}`

var examples = map[string]string{
	greeting:                             `SendMessage {"message":"héllo","to":"user"}`,
	"\uFEFF\r\n" + greeting + "\r\n\r\n": `SendMessage {"message":"héllo","to":"user"}`,
	`{"type":"delegate","task":"a","background":true}`:       `Delegate {"background":true,"task":"a"}`,
	`{"type":"delegate","task":"a","agent":"b","agent":"c"}`: `Delegate {"agent":"c","task":"a"}`,
	`{"type":"schedule","prompt":"a","at":"5m"}`:             `Schedule {"at":"5m","prompt":"a"}`,
	`{"type":"Bash","command":"true"}`:                       `type must be one of`,
	`{"type":"send","to":"user","message":"a","from":"b"}`:   `no field "from"`,
	`{"type":"delegate","task":"a","Agent":"b"}`:             `no field "Agent"`,
	`{"type":"delegate","task":"a","hold":true}`:             `no field "hold"`,
	`{"type":"delegate","task":"a","background":"yes"}`:      `true or false`,
	`{"type":"ask","to":null,"message":"a"}`:                 `to must be a string`,
	`{"type":"ask","to":"lead","message":" "}`:               `message is required`,
	"{\"type\":\"send\",\"to\":\"\xff\"}":                    `not UTF-8`,
	greeting + greeting:                                      `one JSON object`,
	`[]`:                                                     `one JSON object`,
	`null`:                                                   `type must be one of`,
	`{type: send}`:                                           `not JSON`,
}

func TestParse(t *testing.T) {
	for content, want := range examples {
		r, err := parse([]byte(content))
		got := r.tool + " " + string(r.args)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", content, got, want)
		}
	}
}

func TestEveryStartOfARequestIsUnfinished(t *testing.T) {
	const whole = "\uFEFF " + greeting
	for n := range len(whole) {
		if _, err := parse([]byte(whole[:n])); !errors.Is(err, errUnfinished) {
			t.Errorf("%q: %v", whole[:n], err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for content := range examples {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		r, err := parse(content)
		if err != nil {
			return
		}
		if !slices.Contains([]string{"SendMessage", "Ask", "Delegate", "Schedule"}, r.tool) {
			t.Fatalf("it reached %q", r.tool)
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(r.args, &fields); err != nil {
			t.Fatalf("%s: %v", r.args, err)
		}
		for name, value := range fields {
			if !slices.Contains(strings.Fields("to message task agent background fork integration continue prompt cron at timezone"), name) ||
				(value[0] == '"') == (name == "background") {
				t.Fatalf("it passed on %s: %s", name, value)
			}
		}
	})
}
