package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// The types of JSON Schema.
const (
	objectType  = "object"
	arrayType   = "array"
	stringType  = "string"
	numberType  = "number"
	integerType = "integer"
	booleanType = "boolean"
	nullType    = "null"
)

// typeOf tells a valid value's type from its first byte.
func typeOf(value json.RawMessage) string {
	switch value[0] {
	case '{':
		return objectType
	case '[':
		return arrayType
	case '"':
		return stringType
	case 't', 'f':
		return booleanType
	case 'n':
		return nullType
	}
	return numberType
}

// parse returns the JSON value in text, without the white space or the code block around it.
func parse(text string) (json.RawMessage, error) {
	value := []byte(strings.TrimSpace(text))
	if json.Valid(value) {
		return value, nil
	}
	for _, candidate := range []string{text, unfence(text)} {
		value = escapeLineBreaks(strings.TrimSpace(candidate))
		if json.Valid(value) {
			return value, nil
		}
	}
	err := json.Unmarshal(value, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && len(value) > 0 {
		before := strings.ToValidUTF8(string(value[max(0, syntax.Offset-30):syntax.Offset]), "")
		return nil, fmt.Errorf("it is not valid JSON: it goes wrong at the end of %#q", before)
	}
	return nil, errors.New("it is not valid JSON")
}

// unfence takes JSON out of the code block that models like to put it in.
func unfence(text string) string {
	start, end := strings.Index(text, "```"), strings.LastIndex(text, "```")
	if start == end {
		return text
	}
	return strings.TrimPrefix(text[min(start+3, end):end], "json")
}

// escapeLineBreaks mends strings that hold a line break or a tab as it is, where JSON wants \n or \t.
func escapeLineBreaks(text string) []byte {
	mended := make([]byte, 0, len(text))
	var inString, escaped bool
	for _, c := range []byte(text) {
		if i := strings.IndexByte("\n\r\t", c); i >= 0 && inString && !escaped {
			mended = append(mended, '\\', "nrt"[i])
			continue
		}
		if c == '"' && !escaped {
			inString = !inString
		}
		escaped = c == '\\' && !escaped
		mended = append(mended, c)
	}
	return mended
}

type member struct {
	name  string
	value json.RawMessage
}

// membersOf lists a valid object's members in the order written, repeated ones included.
func membersOf(object json.RawMessage) []member {
	var members []member
	decoder := json.NewDecoder(bytes.NewReader(object))
	_, _ = decoder.Token() // the opening brace
	for decoder.More() {
		var m member
		name, _ := decoder.Token()
		m.name, _ = name.(string)
		_ = decoder.Decode(&m.value)
		members = append(members, m)
	}
	return members
}

func encodeObject(members []member) json.RawMessage {
	object := []byte{'{'}
	for i, m := range members {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(object, quote(m.name)...)
		object = append(object, ':')
		object = append(object, m.value...)
	}
	return append(object, '}')
}

func encodeArray(items []json.RawMessage) json.RawMessage {
	array := []byte{'['}
	for i, item := range items {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, item...)
	}
	return append(array, ']')
}

// quote leaves <, > and & as they are, since people read arguments when they approve them.
func quote(text string) json.RawMessage {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return bytes.TrimSpace(quoted.Bytes())
}

// unquote returns the text of a value that is a string.
func unquote(value json.RawMessage) (text string) {
	_ = json.Unmarshal(value, &text)
	return text
}
