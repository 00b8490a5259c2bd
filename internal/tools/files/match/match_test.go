package match

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func expression(t *rapid.T, depth int) string {
	atoms := []string{"a", "b", "ab", "Kb", "task", "é", "Ⅷ", "世", " ", "_", "1", ".", `\w`, `\s`, `\d`, `[^a]`, `\pL`,
		"^", "$", `\b`, `\B`, `\A`, `\z`, `\n`, `\r`, `\x{FFFD}`, "(?s:.)", "(?m:^)", "", `[^\x00-\x{10FFFF}]`}
	if depth == 0 {
		return rapid.SampledFrom(atoms).Draw(t, "atom")
	}
	forms := []string{"X", "XY", "XY", "(X|Y)", "(?:X)*", "(X)+", "(?:X)?Y", "(?:X){2,3}", "(?i:XY)"}
	form := rapid.SampledFrom(forms).Draw(t, "form")
	return strings.NewReplacer("X", expression(t, depth-1), "Y", expression(t, depth-1)).Replace(form)
}

func agree(t rapid.TB, expression string, m *Matcher, text string) {
	var want, got []string
	re := regexp.MustCompile(expression)
	for line := range strings.Lines(text) {
		if re.MatchString(strings.TrimSuffix(strings.ReplaceAll(line, "\r\n", "\n"), "\n")) {
			want = append(want, strings.TrimSuffix(line, "\n"))
		}
	}
	for line := range m.Lines([]byte(text)) {
		got = append(got, text[line.Start:line.End])
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %q: got %q, want %q", expression, text, got, want)
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "b", "A", "B", "ab", "k", "K", "\u212A", "task", "TAſK", "é", "É", "Ⅷ", "ⅷ", "世",
		" ", "_", "1", "\n", "\n", "\r\n", "\r", "\xff", "\xe4\xb8", "\uFFFD"})
	rapid.Check(t, func(t *rapid.T) {
		source := expression(t, rapid.IntRange(0, 3).Draw(t, "depth"))
		pattern, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		m := pattern.Matcher()
		for range 20 {
			agree(t, source, m, strings.Join(rapid.SliceOfN(piece, 0, 40).Draw(t, "text"), ""))
		}
	})
}

func TestMemoryIsBoundedWhenStatesMultiply(t *testing.T) {
	const source = `a[ab]{14}$`
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, 50_000)
	for i := range text {
		text[i] = "ab"[random.IntN(2)]
		if i%100 == 99 {
			text[i] = '\n'
		}
	}
	pattern, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	m := pattern.Matcher()
	agree(t, source, m, string(text))
	if n := len(m.dfa.positions); n > maxStates {
		t.Errorf("%d states are held", n)
	}
}

func TestRefusesBadPatterns(t *testing.T) {
	for _, source := range []string{"(", `(?=a)`, strings.Repeat("[ab]{1000}", 6)} {
		if _, err := Compile(source); err == nil {
			t.Errorf("%q compiled", source)
		}
	}
}
