package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

const (
	// maxDepth bounds how far a schema that refers to itself is followed.
	maxDepth = 100
	// maxFailures bounds the alternatives that are tried in vain, which nested ones would multiply.
	maxFailures = 100_000
)

var errTooDeep = errors.New("it is nested too deeply")

// A place is where a value stands in the whole.
type place struct {
	path  string
	depth int
}

func (p place) String() string { return cmp.Or(p.path, "it") }

func (p place) member(name string) place {
	return place{strings.TrimPrefix(p.path+"."+name, "."), p.depth + 1}
}

func (p place) item(i int) place { return place{fmt.Sprintf("%s[%d]", p.path, i), p.depth + 1} }

// A fitter makes one value fit a schema.
type fitter struct {
	schema   *Schema
	unknown  []string
	failures int
}

// fit returns value as s wants it. A nil schema takes anything.
func (f *fitter) fit(s *jsonschema.Schema, value json.RawMessage, at place) (json.RawMessage, error) {
	if s == nil {
		return value, nil
	}
	if at.depth > maxDepth || f.failures > maxFailures {
		return nil, errTooDeep
	}
	value, err := convert(value, typesOf(s), at)
	if err != nil {
		return nil, err
	}
	inner := place{at.path, at.depth + 1}
	switch alternatives := slices.Concat(s.AnyOf, s.OneOf); {
	case s.Properties != nil: // whatever else it has only narrows these
	case s.Ref != "":
		return f.fit(f.schema.follow(s.Ref), value, inner)
	case len(s.AllOf) == 1:
		return f.fit(s.AllOf[0], value, inner)
	case len(alternatives) > 0:
		return f.fitOne(alternatives, value, inner)
	}
	switch {
	case s.Enum != nil:
		return choose(s.Enum, value, at)
	case s.Const != nil:
		return choose([]any{*s.Const}, value, at)
	case typeOf(value) == objectType:
		return f.fitObject(s, value, at)
	case typeOf(value) == arrayType && s.Items != nil && s.PrefixItems == nil:
		return f.fitArray(s.Items, value, at)
	}
	return value, nil
}

func typesOf(s *jsonschema.Schema) []string {
	if s.Type != "" {
		return []string{s.Type}
	}
	return s.Types
}

// fitOne takes the alternative that asks least of the value: one of the value's own type before any other, and then
// the one that leaves out the fewest of its members.
func (f *fitter) fitOne(alternatives []*jsonschema.Schema, value json.RawMessage, at place) (json.RawMessage, error) {
	var best json.RawMessage
	var bestUnknown []string
	var firstErr error
	leastCost, before := math.MaxInt, f.unknown
	for _, s := range alternatives {
		f.unknown = nil
		fitted, err := f.fit(s, value, at)
		if err != nil {
			f.failures++
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		cost := len(f.unknown)
		if typeOf(fitted) != typeOf(value) {
			cost += len(value)
		}
		if cost < leastCost {
			best, bestUnknown, leastCost = fitted, f.unknown, cost
		}
		if cost == 0 {
			break
		}
		f.failures++
	}
	f.unknown = slices.Concat(before, bestUnknown)
	if best == nil {
		return nil, firstErr
	}
	return best, nil
}

func (f *fitter) fitArray(item *jsonschema.Schema, array json.RawMessage, at place) (json.RawMessage, error) {
	var items []json.RawMessage
	_ = json.Unmarshal(array, &items) // it is a valid array
	for i := range items {
		var err error
		if items[i], err = f.fit(item, items[i], at.item(i)); err != nil {
			return nil, err
		}
	}
	return encodeArray(items), nil
}

// convert gives a value one of the types, if it has a plain meaning as one.
func convert(value json.RawMessage, types []string, at place) (json.RawMessage, error) {
	if len(types) == 0 || slices.Contains(types, typeOf(value)) {
		return value, nil
	}
	var wanted []string
	for _, want := range types {
		if converted := convertTo(want, value); converted != nil {
			return converted, nil
		}
		if want != nullType || len(types) == 1 {
			wanted = append(wanted, typeNames[want])
		}
	}
	return nil, fmt.Errorf("%s must be %s, not %s", at, strings.Join(wanted, " or "), brief(value))
}

var typeNames = map[string]string{
	objectType: "a JSON object", arrayType: "a JSON array", stringType: "text", numberType: "a number",
	integerType: "a whole number", booleanType: "true or false", nullType: "null",
}

// convertTo returns nil if the value has no plain meaning as that type.
func convertTo(want string, value json.RawMessage) json.RawMessage {
	switch have := typeOf(value); {
	case have == want:
		return value
	case want == stringType && have != arrayType && have != nullType: // an array may be meant as lines, words or JSON
		return quote(string(value))
	case want == integerType && have == numberType:
		return wholeNumber(value)
	case have != stringType || want == nullType:
		return nil
	}
	text := unquote(value)
	if want == booleanType {
		text = strings.ToLower(text)
	}
	inner, err := parse(text)
	if err != nil && want == arrayType && text != "" && !strings.ContainsAny(text, "[, \n") { // one item, and not a list in words
		return encodeArray([]json.RawMessage{value})
	}
	if err != nil {
		return nil
	}
	return convertTo(want, inner)
}

func wholeNumber(number json.RawMessage) json.RawMessage {
	if !bytes.ContainsAny(number, ".eE") {
		return number
	}
	const exact = 1 << 53 // past this, a float has lost digits
	n, err := strconv.ParseFloat(string(number), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) >= exact {
		return nil
	}
	return strconv.AppendInt(nil, int64(n), 10)
}

// choose returns the choice that a value is or, failing that, the only one that it spells in another way.
func choose(choices []any, value json.RawMessage, at place) (json.RawMessage, error) {
	var given any
	_ = json.Unmarshal(value, &given) // one that cannot be read equals no choice
	var alike []json.RawMessage
	for _, choice := range choices {
		if reflect.DeepEqual(choice, given) {
			return value, nil
		}
		encoded, _ := json.Marshal(choice) // it was read from JSON
		if spelling(encoded) == spelling(value) {
			alike = append(alike, encoded)
		}
	}
	if len(alike) == 1 {
		return alike[0], nil
	}
	all, _ := json.Marshal(choices)
	return nil, fmt.Errorf("%s must be one of %.500s, not %s", at, all, brief(value))
}

// spelling is the same for a number and its quoted form, and for a word in any letter case.
func spelling(value json.RawMessage) string {
	text := strings.Trim(string(value), `"`)
	if strings.HasPrefix(text, "-") { // a sign, as in -1 or -date
		return "-" + fold(text)
	}
	return fold(text)
}

// brief shortens a value for an error.
func brief(value json.RawMessage) string {
	const most = 60
	if len(value) <= most {
		return string(value)
	}
	return strings.ToValidUTF8(string(value[:most]), "") + "…"
}
