package permit

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// verbatim is a whole command line, to the letter: Bash(=make && ./run > log).
type verbatim string

func verbatimEntry(line string) string { return "Bash(=" + line + ")" }

func (v verbatim) covers(a act) bool       { return string(v) == a.line }
func (v verbatim) catches(a act) certainty { return certain(v.covers(a)) }

// A commandPattern is one simple command. A word that is * stands for any words, and * in a word for any text.
type commandPattern command

func parseCommandPattern(text string) (pattern, error) {
	if line, ok := strings.CutPrefix(text, "="); ok {
		return verbatim(line), nil
	}
	text, open := strings.CutSuffix(strings.TrimSpace(text), ":*")
	c, ok := soleCommand(text)
	if !ok || len(c.words) == 0 || slices.ContainsFunc(slices.Concat(c.assigns, c.words), isUnknown) {
		return nil, errors.New("write one plain command for each pattern, such as Bash(go test:*), or Bash(=LINE) for a whole line to the letter")
	}
	if open {
		c.words = append(c.words, "*")
	}
	return commandPattern(c), nil
}

func soleCommand(text string) (command, bool) {
	file, ok := parseShell(text)
	if !ok || len(file.Stmts) != 1 {
		return command{}, false
	}
	stmt := file.Stmts[0]
	if len(stmt.Redirs) > 0 || stmt.Background || stmt.Negated || len(stmt.Comments) > 0 {
		return command{}, false
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return callOf(cmd, true), true
	case *syntax.DeclClause:
		return declarationOf(cmd, true), true
	}
	return command{}, false
}

// covers wants the same variables and the program spelled the same way: ./go is not go.
func (p commandPattern) covers(a act) bool {
	c := a.command
	return len(c.words) > 0 && matchWords(p.assigns, c.assigns) && matchWords(p.words, c.words)
}

func (p commandPattern) catches(a act) certainty {
	c := a.command
	switch {
	case c.opaque:
		return maybe
	case len(c.words) == 0 || !hasAll(p.assigns, c.assigns):
		return no
	case matchWords(p.words, c.words):
		return yes
	case !matchText(program(p.words[0]), program(c.words[0])):
		return no
	}
	want, args := p.words[1:], c.words[1:]
	switch {
	case matchWords(want, args):
		return yes
	case len(want) > 0 && len(args) > 0 && otherSubcommand(program(c.words[0]), want[0], args[0]):
		return no
	case slices.ContainsFunc(args, isUnknown), (slices.Contains(want, "*") || len(args) == len(want)) && hasAll(want, args):
		return maybe
	}
	return no
}

// otherSubcommand tells that git commit is not git push, whatever follows.
func otherSubcommand(name, want, got string) bool {
	return routine(name) != "" && !hasPrefix(want, "-") && !hasPrefix(got, "-", "+") && !isUnknown(got) && !matchText(want, got)
}

// hasAll looks for the words in any order, and for -rf as -fr or -r -f too.
func hasAll(want, args []string) bool {
	var letters strings.Builder
	for _, arg := range args {
		if isShortOption(arg) {
			letters.WriteString(arg)
		}
	}
	return !slices.ContainsFunc(want, func(word string) bool {
		return word != "*" && !slices.ContainsFunc(args, func(arg string) bool { return matchText(word, arg) }) &&
			(!isShortOption(word) || strings.Trim(word, letters.String()) != "")
	})
}

func isShortOption(word string) bool { return hasPrefix(word, "-") && !hasPrefix(word, "--") }

func matchWords(pattern, words []string) bool { return wildcard(pattern, words, "*", matchText) }

func matchText(pattern, word string) bool {
	if !strings.Contains(pattern, "*") {
		return pattern == word
	}
	return wildcard([]byte(pattern), []byte(word), '*', func(a, b byte) bool { return a == b })
}

// wildcard matches items against a pattern in which star stands for any run of them.
func wildcard[T comparable](pattern, items []T, star T, match func(T, T) bool) bool {
	p, afterStar, resume := 0, -1, 0
	for i := 0; i < len(items); {
		switch {
		case p < len(pattern) && pattern[p] == star:
			p++
			afterStar, resume = p, i
		case p < len(pattern) && match(pattern[p], items[i]):
			p, i = p+1, i+1
		case afterStar >= 0:
			resume++
			p, i = afterStar, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(item T) bool { return item != star })
}
