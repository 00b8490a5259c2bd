package aetheel

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

func schemaOf[T any]() (*jsonschema.Schema, error) {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[json.RawMessage](): {},
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time", Pattern: `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$`},
	}})
	if err == nil {
		spellOut(schema, reflect.TypeFor[T](), false)
	}
	return schema, err
}

// spellOut corrects a schema where JSON has a string that the Go type does not show: for a type that is read from
// text, such as an IP address, and for a field whose tag has it quoted.
func spellOut(s *jsonschema.Schema, t reflect.Type, quoted bool) {
	switch p := reflect.PointerTo(t); {
	case s == nil || p.Implements(reflect.TypeFor[json.Unmarshaler]()):
	case t.Kind() == reflect.Pointer:
		if spellOut(s, t.Elem(), quoted); s.Type == "string" {
			s.Type, s.Types = "", []string{"null", "string"}
		}
	case p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), quoted && t.Kind() <= reflect.Float64:
		*s = jsonschema.Schema{Type: "string", Description: s.Description}
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		spellOut(s.Items, t.Elem(), false)
	case t.Kind() == reflect.Map:
		spellOut(s.AdditionalProperties, t.Elem(), false)
	case t.Kind() == reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if tag := strings.Split(field.Tag.Get("json"), ","); field.IsExported() {
				spellOut(s.Properties[cmp.Or(tag[0], field.Name)], field.Type, slices.Contains(tag[1:], "string"))
			}
		}
	}
}

// mustSchema panics on a type that a schema cannot describe, which is a fault in the program and not in its input.
func mustSchema[T any]() *jsonschema.Schema {
	schema, err := schemaOf[T]()
	if err != nil {
		panic("aetheel: " + err.Error())
	}
	return schema
}

func encode(schema *jsonschema.Schema) json.RawMessage {
	data, _ := json.Marshal(schema) // made by schemaOf
	return data
}
