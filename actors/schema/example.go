package schema

import (
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// exampleDepth is how many levels of a schema an example shows.
const exampleDepth = 5

// Example shows the shape of a right value. It has the required members, and those others that the text of a
// wrong one has.
func (s *Schema) Example(wrong string) string {
	root := *s.root
	root.Required = slices.Clone(root.Required)
	if value, err := parse(wrong); err == nil && typeOf(value) == objectType {
		for _, m := range membersOf(value) {
			if slices.Contains(s.listed, m.name) && !slices.Contains(root.Required, m.name) {
				root.Required = append(root.Required, m.name)
			}
		}
	}
	return string(s.example(&root, 0))
}

func (s *Schema) example(of *jsonschema.Schema, depth int) json.RawMessage {
	if of == nil || depth > exampleDepth {
		return quote("...")
	}
	alternatives := slices.Concat(of.AnyOf, of.OneOf, of.AllOf)
	switch {
	case len(of.Enum) > 0:
		first, _ := json.Marshal(of.Enum[0]) // it was read from JSON
		return first
	case of.Properties != nil:
	case of.Ref != "":
		return s.example(s.follow(of.Ref), depth+1)
	case len(alternatives) > 0:
		return s.example(alternatives[0], depth+1)
	}
	switch types := typesOf(of); {
	case slices.Contains(types, objectType):
		var members []member
		for _, name := range of.Required {
			members = append(members, member{name, s.example(of.Properties[name], depth+1)})
		}
		return encodeObject(members)
	case slices.Contains(types, arrayType):
		return encodeArray([]json.RawMessage{s.example(of.Items, depth+1)})
	case slices.Contains(types, integerType), slices.Contains(types, numberType):
		return json.RawMessage("1")
	case slices.Contains(types, booleanType):
		return json.RawMessage("true")
	}
	return quote("...")
}
