package permit

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// grantsFor returns the entries that "always" grants for the acts of a command line that asked.
func (p *Policy) grantsFor(line string, acts []act) []string {
	var entries []string
	for _, a := range acts {
		entry := grantFor(a.command)
		if r, err := p.parseRule(entry); err != nil || !(list{r}).cover(a) {
			return []string{verbatimEntry(line)}
		}
		if !slices.Contains(entries, entry) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// grantForHost returns the entry that "always" grants for a fetch: its own host, and never another.
func grantForHost(a act) []string {
	if a.unreadable || strings.Contains(a.name, "*") {
		return nil
	}
	return []string{"WebFetch(domain:" + a.name + ")"}
}

// grantFor leaves a routine command's arguments open and spells out any other. It is empty if no pattern would do.
func grantFor(c command) string {
	words, end := c.words, ")"
	if n := routineWords(c.words); n > 0 {
		words, end = words[:n], ":*)"
	} else if !slices.ContainsFunc(words[min(1, len(words)):], isOperand) {
		return "" // With no operand, an interpreter would run whatever it is fed.
	}
	var quoted []string
	for i, word := range slices.Concat(c.assigns, words) {
		variable := ""
		if i < len(c.assigns) {
			variable, word, _ = strings.Cut(word, "=")
			variable += "="
		}
		text, err := syntax.Quote(word, syntax.LangBash)
		if err != nil || strings.Contains(word, "*") {
			return ""
		}
		quoted = append(quoted, variable+text)
	}
	return "Bash(" + strings.Join(quoted, " ") + end
}

// routineWords counts the words that make a command a routine one, such as go test. It is zero for any other.
func routineWords(words []string) int {
	if len(words) == 0 {
		return 0
	}
	switch words[0] {
	case "cat", "cd", "diff", "echo", "false", "grep", "head", "ls", "pwd", "stat", "tail", "true", "wc", "which",
		"eslint", "gofmt", "jest", "mypy", "pytest", "ruff", "tsc", "vitest":
		return 1
	}
	switch {
	case len(words) < 2 || !slices.Contains(strings.Fields(routine(words[0])), words[1]):
		return 0
	case words[1] != "run":
		return 2
	case len(words) > 2 && !hasPrefix(words[2], "-"):
		return 3
	}
	return 0
}

// routine lists the everyday subcommands of a program that has subcommands. After run comes the name of a script.
func routine(name string) string {
	switch name {
	case "go":
		return "build doc fmt list test version vet"
	case "git":
		return "add blame commit diff log ls-files rev-parse show status"
	case "cargo":
		return "bench build check clippy doc fmt test"
	case "npm", "pnpm", "yarn":
		return "ls run test"
	case "docker", "podman":
		return "images logs ps"
	}
	return ""
}

func isOperand(word string) bool { return !hasPrefix(word, "-", "/dev/") }
