package permit

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// A command line past these limits counts as one that cannot be read.
const (
	maxLine    = 128 << 10
	maxNesting = 8
)

// unknown stands in a word for text that the shell works out as it runs. No command line can hold the byte.
const unknown = "\x00"

// A command is one simple command of a command line, with its quotes removed. One without words, which is
// also what a redirection to or from a file becomes, is permitted by no pattern but the whole line.
type command struct {
	// assigns are the NAME=value words before it.
	assigns, words []string
	// opaque stands for code that cannot be read before it runs.
	opaque bool
}

// commandsOf lists all that a command line would run: at least one command.
func commandsOf(line string) []command {
	var s scanner
	s.script(line)
	if len(s.found) == 0 {
		return []command{{}}
	}
	return s.found
}

type scanner struct {
	found []command
	depth int
}

func (s *scanner) giveUp() { s.found = append(s.found, command{opaque: true}) }

func parseShell(line string) (*syntax.File, bool) {
	// The parser takes a carriage return for white space, and bash does not.
	if len(line) > maxLine || strings.ContainsAny(line, unknown+"\r") {
		return nil, false
	}
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(line), "")
	return file, err == nil
}

func (s *scanner) script(line string) {
	file, ok := parseShell(line)
	if !ok {
		s.giveUp()
		return
	}
	for node := range syntax.Preorder(file) {
		if hidesCode(node, line) {
			s.giveUp()
		}
		switch n := node.(type) {
		case *syntax.CallExpr:
			s.run(callOf(n, false))
		case *syntax.DeclClause:
			s.run(declarationOf(n, false))
		case *syntax.WordIter:
			// By custom only names with capitals steer other programs, as PATH does.
			if strings.ContainsFunc(n.Name.Value, unicode.IsUpper) {
				s.run(command{assigns: []string{n.Name.Value + "=" + unknown}})
			}
		case *syntax.Redirect:
			if opensFile(n) {
				s.found = append(s.found, command{})
			}
		}
	}
}

// hidesCode finds the syntax with which bash runs what a variable holds, and that which it reads unlike the parser.
func hidesCode(node syntax.Node, line string) bool {
	switch n := node.(type) {
	case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.CStyleLoop:
		return strings.Trim(strings.TrimPrefix(sourceOf(n, line), "$"), "0123456789+-*/%()<>=! ") != ""
	case *syntax.ParamExp:
		// Inside double quotes, bash expands what single quotes in a default value seem to protect.
		return n.Excl || n.Slice != nil || n.Index != nil || n.Exp != nil && (strings.Contains(sourceOf(n, line), "'") ||
			slices.Contains([]syntax.ParExpOperator{syntax.OtherParamOps, syntax.AssignUnset, syntax.AssignUnsetOrNull}, n.Exp.Op))
	case *syntax.BinaryTest:
		return slices.Contains([]syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}, n.Op)
	case *syntax.UnaryTest:
		return n.Op == syntax.TsVarSet
	case *syntax.Assign:
		return n.Index != nil
	case *syntax.ArrayElem:
		return n.Index != nil
	case *syntax.Comment:
		return strings.HasSuffix(strings.TrimSuffix(n.Text, "\n"), `\`)
	case *syntax.LetClause, *syntax.CoprocClause, *syntax.ExtGlob:
		return true
	}
	return false
}

func sourceOf(node syntax.Node, line string) string {
	end := min(int(node.End().Offset()), len(line))
	return line[min(int(node.Pos().Offset()), end):end]
}

func opensFile(r *syntax.Redirect) bool {
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		return true
	}
	target := unquote(r.Word, false)
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		return false
	case syntax.DplIn, syntax.DplOut:
		if target == "-" || strings.Trim(target, "0123456789") == "" {
			return false
		}
	}
	return target != "/dev/null"
}

// callOf spells out a simple command. In a pattern, globs stay as they are written.
func callOf(call *syntax.CallExpr, pattern bool) command {
	c := command{assigns: assignsOf(call.Assigns, pattern)}
	for _, word := range call.Args {
		c.words = append(c.words, unquote(word, pattern))
	}
	return c
}

func declarationOf(decl *syntax.DeclClause, pattern bool) command {
	return command{words: append([]string{decl.Variant.Value}, assignsOf(decl.Args, pattern)...)}
}

func assignsOf(assigns []*syntax.Assign, pattern bool) []string {
	var words []string
	for _, a := range assigns {
		word := ""
		if a.Name != nil {
			word = a.Name.Value
		}
		switch {
		case a.Append || a.Array != nil:
			word += "=" + unknown
		case !a.Naked:
			word += "="
		}
		if a.Value != nil {
			word += unquote(a.Value, pattern)
		}
		words = append(words, word)
	}
	return words
}

// unquote returns a word as its program would get it, with [unknown] for each expansion.
func unquote(word *syntax.Word, pattern bool) string {
	var text, bare strings.Builder
	for _, part := range word.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text.WriteString(unescape(p.Value, ""))
			bare.WriteString(p.Value)
		case *syntax.SglQuoted:
			if p.Dollar && strings.Contains(p.Value, `\`) {
				text.WriteString(unknown)
			} else {
				text.WriteString(p.Value)
			}
		case *syntax.DblQuoted:
			for _, inner := range p.Parts {
				if lit, ok := inner.(*syntax.Lit); ok {
					text.WriteString(unescape(lit.Value, "$`\"\\"))
				} else {
					text.WriteString(unknown)
				}
			}
		default:
			text.WriteString(unknown)
		}
	}
	if !pattern && expands(bare.String()) {
		return unknown + text.String()
	}
	return text.String()
}

// expands reports whether the unquoted text of a word may hold a glob or a brace expansion.
func expands(bare string) bool {
	return strings.ContainsAny(bare, "*?") || strings.Contains(bare, "[") && strings.Contains(bare, "]") ||
		strings.Contains(bare, "{") && containsAny(bare, ",", "..")
}

// unescape drops the backslash before the characters in special, or before any if special is empty.
func unescape(s, special string) string {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '\\' && i+1 < len(s) && (special == "" || strings.IndexByte(special, s[i+1]) >= 0) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

func isUnknown(word string) bool { return strings.Contains(word, unknown) }
