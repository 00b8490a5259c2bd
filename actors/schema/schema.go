// Package schema reads what a model wrote as the JSON that a schema describes. It serves the arguments of every tool,
// and typed results.
//
// It takes whatever has one plain meaning: a quoted number or boolean, 5.0 for 5, a value that is encoded as text, an
// object where text is wanted, and a name in another letter case. Its errors are worded for a model.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Schema is safe for concurrent use.
type Schema struct {
	root *jsonschema.Schema
	// isTool leaves out the names that the schema does not have, though it may allow them.
	isTool bool
	// listed are the root's properties that a model has been told of.
	listed []string
	// aliases maps folded names to the root's properties.
	aliases map[string]string
	// rules checks the keywords that fitting does not, such as minimum. It is nil if the schema has none.
	rules func() (*jsonschema.Resolved, error)
}

// Extras are what a tool accepts without advertising it.
type Extras struct {
	// Aliases maps other names of arguments to the schema's own.
	Aliases map[string]string
	// Properties describes further arguments, as a schema's "properties" does.
	Properties json.RawMessage
}

func compile(text json.RawMessage, extras Extras) (*Schema, error) {
	s := &Schema{root: new(jsonschema.Schema), aliases: map[string]string{}}
	if err := json.Unmarshal(text, s.root); err != nil {
		return nil, err
	}
	s.listed = slices.Sorted(maps.Keys(s.root.Properties))
	if extras.Properties != nil {
		if err := json.Unmarshal(extras.Properties, &s.root.Properties); err != nil {
			return nil, err
		}
	}
	for alias, name := range extras.Aliases {
		s.aliases[fold(alias)] = name
	}
	if hasRules(s.root) {
		s.rules = sync.OnceValues(func() (*jsonschema.Resolved, error) { return s.root.Resolve(nil) })
	}
	return s, nil
}

// Object returns the schema of an object, from the JSON within its "properties" and its "required".
func Object(properties, required string) json.RawMessage {
	return json.RawMessage(`{"type":"object","properties":{` + properties + `},"required":[` + required + `]}`)
}

// ForTool compiles the schema of a tool's arguments, which are always an object. A tool whose schema cannot be read is
// left to check them itself.
func ForTool(text json.RawMessage, extras Extras) *Schema {
	s, err := compile(text, extras)
	if err != nil {
		s = &Schema{root: new(jsonschema.Schema)}
	}
	s.root.Type, s.root.Types, s.isTool = objectType, nil, true
	return s
}

// ForResult compiles the schema of a task's result. It fails if the schema cannot be enforced in full.
func ForResult(text json.RawMessage) (*Schema, error) {
	s, err := compile(text, Extras{})
	if err == nil && s.rules != nil {
		_, err = s.rules()
	}
	return s, err
}

// hasRules reports whether a schema has any keyword beyond those that fitting enforces, and the annotations.
func hasRules(s *jsonschema.Schema) bool {
	if s == nil {
		return false
	}
	rest := *s
	rest.Type, rest.Types, rest.Enum, rest.Required = "", nil, nil, nil
	rest.Properties, rest.PropertyOrder, rest.Items = nil, nil, nil
	rest.Title, rest.Description, rest.Default = "", "", nil
	if !reflect.ValueOf(rest).IsZero() {
		return true
	}
	return hasRules(s.Items) || slices.ContainsFunc(slices.Collect(maps.Values(s.Properties)), hasRules)
}

// Decoded is a value that matches its schema.
type Decoded struct {
	// JSON has no repeated names, so all who read it agree on its meaning.
	JSON json.RawMessage
	// Unknown are the arguments that a tool does not have. They have been left out.
	Unknown []string
}

// Decode reads text, which may be in a code block.
func (s *Schema) Decode(text string) (Decoded, error) {
	value, err := parse(text)
	if err != nil {
		return Decoded{}, err
	}
	f := fitter{schema: s}
	value, err = f.fit(s.root, value, place{})
	if err == nil {
		err = s.enforce(value)
	}
	return Decoded{value, f.unknown}, err
}

// Listed names the arguments that a model has been told of.
func (s *Schema) Listed() []string { return s.listed }

func (s *Schema) enforce(value json.RawMessage) error {
	if s.rules == nil {
		return nil
	}
	rules, unusable := s.rules()
	if unusable != nil { // as with a pattern in another dialect, which the tool is left to check
		return nil
	}
	var instance any
	if err := json.Unmarshal(value, &instance); err != nil {
		return errors.New("a number in it is too large")
	}
	if err := rules.Validate(instance); err != nil {
		return s.brokenRule(err)
	}
	return nil
}

// brokenRule rewords the validator's error, which prints values as Go does. That error is a chain of the form
// "validating POINTER: validating POINTER: KEYWORD: details".
func (s *Schema) brokenRule(err error) error {
	pointer, rest := "", err.Error()
	for strings.HasPrefix(rest, "validating ") {
		pointer, rest, _ = strings.Cut(strings.TrimPrefix(rest, "validating "), ": ")
	}
	pointer = strings.TrimPrefix(pointer, "root")
	subject := strings.NewReplacer("/properties/", ".", "/items", "[]", "/$defs/", ".", "/definitions/", ".").Replace(pointer)
	where := place{path: strings.TrimPrefix(subject, ".")}
	keyword, _, _ := strings.Cut(rest, ":")
	var keywords map[string]json.RawMessage
	if json.Unmarshal(s.lookUp(pointer), &keywords) != nil || keywords[keyword] == nil {
		return fmt.Errorf("%s does not match its schema", where)
	}
	return fmt.Errorf("%s must satisfy %q: %.300s", where, keyword, keywords[keyword])
}

// lookUp returns the part of the schema that a JSON pointer names, or nil.
func (s *Schema) lookUp(pointer string) json.RawMessage {
	part, _ := json.Marshal(s.root) // it was read from JSON
	for _, name := range strings.Split(pointer, "/")[1:] {
		var members map[string]json.RawMessage
		if json.Unmarshal(part, &members) != nil {
			return nil
		}
		part = members[name]
	}
	return part
}

// follow returns what a reference within the schema leads to. Any other leads to a schema that allows everything.
func (s *Schema) follow(ref string) *jsonschema.Schema {
	if ref == "#" {
		return s.root
	}
	if name, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
		return s.root.Defs[name]
	}
	return s.root.Definitions[strings.TrimPrefix(ref, "#/definitions/")]
}

// fold makes "file_path", "filePath" and "File-Path" the same.
func fold(name string) string {
	return strings.ToLower(separators.Replace(name))
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")
