package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

func (f *fitter) fitObject(s *jsonschema.Schema, object json.RawMessage, at place) (json.RawMessage, error) {
	members, unknown, err := f.name(s, membersOf(object), at)
	if err != nil {
		return nil, err
	}
	fitted := members[:0]
	for _, m := range members {
		property, declared := s.Properties[m.name]
		if !declared && s.PatternProperties == nil {
			property = s.AdditionalProperties
		}
		value, err := f.fit(property, m.value, at.member(m.name))
		switch {
		case err == nil:
			fitted = append(fitted, member{m.name, value})
		case !isBlank(m.value) || slices.Contains(s.Required, m.name):
			return nil, err
		}
	}
	var problems []string
	for _, name := range s.Required {
		if !slices.ContainsFunc(fitted, func(m member) bool { return m.name == name }) {
			problems = append(problems, at.member(name).path+" is required")
		}
	}
	if len(unknown) > 0 && (len(problems) > 0 || isClosed(s)) {
		problems = append(problems, "there is no "+Names(unknown))
	}
	if len(problems) > 0 {
		return nil, errors.New(strings.Join(problems, ", and "))
	}
	f.unknown = append(f.unknown, unknown...)
	return encodeObject(fitted), nil
}

// isBlank reports whether a value is how some models leave an argument out.
func isBlank(value json.RawMessage) bool {
	return typeOf(value) == nullType || string(value) == `""` || string(value) == `"null"`
}

// name gives members the names that the schema has for them, each once, and sets apart those that it has none for.
func (f *fitter) name(s *jsonschema.Schema, given []member, at place) (known []member, unknown []string, err error) {
	index := map[string]int{}
	for _, m := range given {
		name, ok := f.propertyFor(s, m.name)
		if !ok && isBlank(m.value) {
			continue
		}
		if !ok {
			unknown = append(unknown, at.member(m.name).path)
			continue
		}
		switch i, repeated := index[name]; {
		case !repeated:
			index[name] = len(known)
			known = append(known, member{name, m.value})
		case isBlank(known[i].value):
			known[i].value = m.value
		case !isBlank(m.value) && !bytes.Equal(known[i].value, m.value):
			return nil, nil, fmt.Errorf("%s is given twice, as %s and as %s", at.member(name), brief(known[i].value), brief(m.value))
		}
	}
	return known, unknown, nil
}

// propertyFor returns the property that a name stands for.
func (f *fitter) propertyFor(s *jsonschema.Schema, name string) (property string, ok bool) {
	if _, declared := s.Properties[name]; declared || slices.Contains(s.Required, name) || takesAnyName(s) {
		return name, true
	}
	folded := fold(name)
	var alike []string
	for property := range s.Properties {
		if fold(property) == folded {
			alike = append(alike, property)
		}
	}
	if len(alike) == 1 {
		return alike[0], true
	}
	if !f.schema.isTool && !isClosed(s) {
		return name, true
	}
	property, ok = f.schema.aliases[folded]
	return property, ok && s == f.schema.root
}

// takesAnyName reports whether an object is meant to have members besides its properties, as a map is.
func takesAnyName(s *jsonschema.Schema) bool {
	if isClosed(s) {
		return s.PatternProperties != nil
	}
	definedElsewhere := s.Ref != "" || s.AllOf != nil || s.AnyOf != nil || s.OneOf != nil || s.If != nil || s.DependentSchemas != nil
	return len(s.Properties) == 0 || s.AdditionalProperties != nil || s.PatternProperties != nil || definedElsewhere
}

// isClosed reports whether the schema says "additionalProperties": false, which the library reads as {"not": {}}.
func isClosed(s *jsonschema.Schema) bool {
	more := s.AdditionalProperties
	return more != nil && more.Not != nil && reflect.ValueOf(*more.Not).IsZero()
}

// Names words a list of names that a model gave, however many and long they are.
func Names(names []string) string {
	const most = 10
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, brief(quote(name)))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("%d more", len(names)-most))
	}
	return strings.Join(quoted, " or ")
}
