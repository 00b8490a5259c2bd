package ipc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxRequest = 256 << 10

var errUnfinished = errors.New("the request ends before its JSON object does")

// A request is a call of one of the agent's tools.
type request struct {
	tool string
	args json.RawMessage
}

// A form is what one type of request may hold.
type form struct {
	tool               string
	required, optional []string
}

const sendTool = "SendMessage"

var forms = map[string]form{
	"send":     {sendTool, []string{"to", "message"}, nil},
	"ask":      {"Ask", []string{"to", "message"}, nil},
	"delegate": {"Delegate", []string{"task"}, []string{"agent", "background", "fork", "integration", "continue"}},
	"schedule": {"Schedule", []string{"prompt"}, []string{"cron", "at", "timezone"}},
}

// parse writes the arguments anew, so that the rules and the tool cannot read them in two ways.
func parse(content []byte) (request, error) {
	fields, err := object(content)
	if err != nil {
		return request{}, err
	}
	kind, _ := text(fields["type"])
	f, known := forms[kind]
	if !known {
		return request{}, fmt.Errorf("type must be one of %q", slices.Sorted(maps.Keys(forms)))
	}
	delete(fields, "type")
	if err := f.check(fields); err != nil {
		return request{}, fmt.Errorf("%s: %w", kind, err)
	}
	args, err := json.Marshal(fields)
	return request{f.tool, args}, err
}

func object(content []byte) (fields map[string]json.RawMessage, err error) {
	const bom = "\uFEFF"
	if len(content) > maxRequest {
		return nil, fmt.Errorf("a request is at most %d KiB", maxRequest>>10)
	}
	if bytes.HasPrefix([]byte(bom), content) {
		return nil, errUnfinished
	}
	content = bytes.TrimPrefix(content, []byte(bom))
	decoder := json.NewDecoder(bytes.NewReader(content))
	switch err := decoder.Decode(&fields); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errUnfinished
	case !json.Valid(content) && err != nil:
		return nil, fmt.Errorf("the request is not JSON: %w", err)
	case !json.Valid(content), err != nil:
		return nil, errors.New("a request is one JSON object")
	case !utf8.Valid(content):
		return nil, errors.New("the request is not UTF-8")
	}
	return fields, nil
}

func (f form) check(fields map[string]json.RawMessage) error {
	allowed := slices.Concat(f.required, f.optional)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		_, isText := text(fields[name])
		switch value := string(fields[name]); {
		case !slices.Contains(allowed, name):
			return fmt.Errorf("there is no field %.40q, only %q", name, allowed)
		case name == "background" && value != "true" && value != "false":
			return errors.New("background must be true or false")
		case name != "background" && !isText:
			return fmt.Errorf("%s must be a string", name)
		}
	}
	for _, name := range f.required {
		if value, _ := text(fields[name]); strings.TrimSpace(value) == "" {
			return fmt.Errorf("%s is required", name)
		}
	}
	return nil
}

func text(raw json.RawMessage) (value string, ok bool) {
	ok = json.Unmarshal(raw, &value) == nil && raw[0] == '"'
	return value, ok
}
