package schema

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const search = `{"type":"object","required":["file_path"],"properties":{
	"file_path":{"type":"string"}, "limit":{"type":"integer","minimum":1}, "ratio":{"type":"number"}, "all":{"type":"boolean"},
	"mode":{"type":"string","enum":["read_only","full_copy"]}, "tags":{"type":"array","items":{"type":"integer"}},
	"at":{"$ref":"#/$defs/place"}, "labels":{"type":"object","additionalProperties":{"type":"boolean"}},
	"id":{"anyOf":[{"type":"integer"},{"type":"string"}]}, "count":{"anyOf":[{"type":"integer"},{"type":"null"}]},
	"level":{"enum":[1,-1]}, "any":{}},
	"$defs":{"place":{"type":"object","additionalProperties":false,"required":["line"],
		"properties":{"line":{"type":"integer"},"next":{"$ref":"#/$defs/place"}}}}}`

func searchSchema() *Schema {
	return ForTool([]byte(search), Extras{Aliases: map[string]string{"path": "file_path"}, Properties: []byte(`{"timeout":{"type":"integer"}}`)})
}

func TestPlainMeaningsAreTaken(t *testing.T) {
	for given, want := range map[string]string{
		`"limit":"5"`:                  `"limit":5`,
		`"limit":5.0`:                  `"limit":5`,
		`"limit":" 1e2 "`:              `"limit":100`,
		`"limit":12345678901234567890`: `"limit":12345678901234567890`,
		`"ratio":"0.5"`:                `"ratio":0.5`,
		`"all":"False"`:                `"all":false`,
		`"mode":"Full-Copy"`:           `"mode":"full_copy"`,
		`"tags":"[1, \"2\"]"`:          `"tags":[1,2]`,
		`"at":"{\"Line\":\"3\"}"`:      `"at":{"line":3}`,
		`"labels":{"X y":"true"}`:      `"labels":{"X y":true}`,
		`"id":"7"`:                     `"id":"7"`,
		`"count":"7"`:                  `"count":7`,
		`"count":null`:                 `"count":null`,
		`"level":"-1"`:                 `"level":-1`,
		`"any":[ "5" ]`:                `"any":[ "5" ]`,
		`"timeout":"9"`:                `"timeout":9`,
		`"limit":null,"all":true`:      `"all":true`,
		`"limit":"","mode":"","id":1`:  `"id":1`,
		`"path":"a","id":1`:            `"id":1`,
	} {
		got, err := searchSchema().Decode(`{"file_path":"a",` + given + `}`)
		if want = `{"file_path":"a",` + want + `}`; err != nil || string(got.JSON) != want || got.Unknown != nil {
			t.Errorf("%s: got %s, %q, %v; want %s", given, got.JSON, got.Unknown, err, want)
		}
	}
}

func TestWholeValuesAreUnwrapped(t *testing.T) {
	for given, want := range map[string]string{
		`"{\"file_path\":\"a\"}"`:                   "a",
		`"\"{\\\"file_path\\\":\\\"a\\\"}\""`:       "a",
		"```json\n{\"filePath\":\"a\"}\n```":        "a",
		"{\"path\":\"a\n\t```b```\"}":               "a\n\t```b```",
		`{"file_path":7}`:                           "7",
		`{"file_path":{"z": 1.0, "a": ["<", 2e3]}}`: `{"z": 1.0, "a": ["<", 2e3]}`,
	} {
		got, err := searchSchema().Decode(given)
		var args map[string]string
		if err != nil || json.Unmarshal(got.JSON, &args) != nil || args["file_path"] != want {
			t.Errorf("%s: got %s, %v; want %q", given, got.JSON, err, want)
		}
	}
}

func TestErrorsNameTheFault(t *testing.T) {
	for given, want := range map[string]string{
		`{}`:                                   `file_path is required`,
		`{"file":"a"}`:                         `file_path is required, and there is no "file"`,
		`{"file_path":null}`:                   `file_path must be text, not null`,
		`{"file_path":["a","b"]}`:              `file_path must be text, not ["a","b"]`,
		`{"file_path":"a","FILE_PATH":"b"}`:    `file_path is given twice, as "a" and as "b"`,
		`{"file_path":"a","limit":1.5}`:        `limit must be a whole number, not 1.5`,
		`{"file_path":"a","limit":1e300}`:      `limit must be a whole number, not 1e300`,
		`{"file_path":"a","limit":0}`:          `limit must satisfy "minimum": 1`,
		`{"file_path":"a","all":"maybe"}`:      `all must be true or false, not "maybe"`,
		`{"file_path":"a","mode":"x"}`:         `mode must be one of ["read_only","full_copy"], not "x"`,
		`{"file_path":"a","tags":[1,"x"]}`:     `tags[1] must be a whole number, not "x"`,
		`{"path":"a","at":{"line":1,"col":2}}`: `there is no "at.col"`,
		`[1]`:                                  `it must be a JSON object, not [1]`,
		`{"file_path":'a'}`:                    "it is not valid JSON: it goes wrong at the end of `{\"file_path\":'`",
		`{"path":"a","at":` + strings.Repeat(`{"line":1,"next":`, 200) + `{}` + strings.Repeat(`}`, 201): `it is nested too deeply`,
	} {
		if _, err := searchSchema().Decode(given); err == nil || err.Error() != want {
			t.Errorf("%.80s: got %v; want %s", given, err, want)
		}
	}
}

func TestUnknownNamesAreLeftOutAndNamed(t *testing.T) {
	got, err := searchSchema().Decode(`{"fuzzy":true,"file_path":"a"}`)
	if err != nil || string(got.JSON) != `{"file_path":"a"}` || !slices.Equal(got.Unknown, []string{"fuzzy"}) {
		t.Errorf("got %s, %q, %v", got.JSON, got.Unknown, err)
	}
}

func TestToolWithNoUsableSchemaGetsItsArguments(t *testing.T) {
	for _, text := range []string{``, `{"type":"object"}`, `{"properties":{"a":{"required":true}}}`, `{"properties":{"a":{"pattern":"(?=x)"}}}`} {
		if got, err := ForTool([]byte(text), Extras{}).Decode(`{"a":"5"}`); err != nil || string(got.JSON) != `{"a":"5"}` {
			t.Errorf("%s: got %s, %v", text, got.JSON, err)
		}
	}
}

func TestAlternativesKeepTheMostMembers(t *testing.T) {
	s := ForTool([]byte(`{"anyOf":[{"properties":{"a":{}}},{"properties":{"a":{},"b":{"type":"integer"}}}]}`), Extras{})
	if got, err := s.Decode(`{"a":1,"b":"2"}`); err != nil || string(got.JSON) != `{"a":1,"b":2}` {
		t.Errorf("got %s, %v", got.JSON, err)
	}
}

func TestResultKeepsWhatItsSchemaAllows(t *testing.T) {
	s, err := ForResult([]byte(`{"properties":{"n":{"type":"integer"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := s.Decode(`{"n":1.0,"more":"2"}`); err != nil || string(got.JSON) != `{"n":1,"more":"2"}` {
		t.Errorf("got %s, %v", got.JSON, err)
	}
	if _, err := ForResult([]byte(`{"$ref":"#/$defs/none"}`)); err == nil {
		t.Error("a reference to nothing was accepted")
	}
}

func TestExampleShowsWhatWasTried(t *testing.T) {
	want := `{"file_path":"...","tags":[1],"at":{"line":1},"mode":"read_only"}`
	if got := searchSchema().Example(`{"tags":"x","at":0,"mode":0,"timeout":"x","other":1}`); got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

// What has been decoded is right already, so decoding it again changes nothing.
func FuzzDecode(f *testing.F) {
	f.Add(`{"path":"a","limit":"5.0","at":"{\"line\":1}","tags":"[1]","id":1.5}`)
	f.Add("```json\n{\"file_path\":\"a\nb\"}```")
	s := searchSchema()
	f.Fuzz(func(t *testing.T, text string) {
		if example := s.Example(text); !json.Valid([]byte(example)) {
			t.Fatalf("the example is %s", example)
		}
		once, err := s.Decode(text)
		if err != nil {
			return
		}
		if twice, err := s.Decode(string(once.JSON)); err != nil || string(twice.JSON) != string(once.JSON) {
			t.Fatalf("%s became %s, %v", once.JSON, twice.JSON, err)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	s := ForTool([]byte(`{"properties":{"file_path":{"type":"string"},"limit":{"type":"integer"}}}`), Extras{})
	for b.Loop() {
		if _, err := s.Decode(`{"file_path":"src/a.go"}`); err != nil {
			b.Fatal(err)
		}
	}
}
