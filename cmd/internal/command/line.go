package command

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/aetheel/aetheel/actors"
)

// Recognize finds the command that a chat line begins with, and returns the rest of the line. A slash may be left
// out before "team ..." and "usage", and before "delegate" if a known agent follows. Other lines without one are messages.
func (s *Session) Recognize(line string) (command Command, rest string, ok bool) {
	line, slash := strings.CutPrefix(strings.TrimSpace(line), "/")
	first, afterFirst := nextWord(line)
	second, afterSecond := nextWord(afterFirst)
	for _, c := range Table() {
		if strings.EqualFold(c.Name, first+" "+second) {
			command, rest, ok = c, afterSecond, true
		} else if strings.EqualFold(c.Name, first) && !ok {
			command, rest, ok = c, afterFirst, true
		}
	}
	if ok && !slash && command.Name == "delegate" {
		_, err := s.Config().Library().Find(second)
		return command, rest, err == nil
	}
	if ok && !slash && command.Name == "usage" { // but not a sentence that begins with the word
		return command, rest, rest == "" || strings.HasPrefix(rest, "--")
	}
	return command, rest, ok && (slash || strings.HasPrefix(command.Name, "team "))
}

// CallLine runs the command on what followed its name in a chat. A task is taken as it was typed, quotes and all.
func (c Command) CallLine(ctx context.Context, s *Session, line string) (Output, error) {
	var args []string
	flags, asJSON := map[string]string{}, false
	for line = strings.TrimSpace(line); line != ""; {
		if c.takesRest() && len(args) == len(strings.Fields(c.Args))-1 && (c.Starts || line[0] != '-') {
			args = append(args, line)
			break
		}
		var word string
		word, line = nextWord(line)
		for strings.HasSuffix(word, ",") && line != "" { // a list goes on
			more, rest := nextWord(line)
			word, line = word+more, rest
		}
		name, isFlag := strings.CutPrefix(word, "--")
		name, value, hasValue := strings.Cut(name, "=")
		switch i := slices.IndexFunc(c.Flags, func(f Flag) bool { return f.Name == name }); {
		case !isFlag:
			args = append(args, word)
		case name == "json" && c.Reports:
			asJSON = true
		case i < 0:
			return Output{}, actors.Misuse("%s has no flag --%s", c.Name, name)
		case hasValue || c.Flags[i].Switch:
			flags[name] = value
		case line == "" || strings.HasPrefix(line, "--"):
			return Output{}, actors.Misuse("--%s needs a value", name)
		default:
			flags[name], line = nextWord(line)
		}
	}
	out, err := c.Call(ctx, s, args, flags)
	if err == nil && asJSON {
		var text []byte
		text, err = json.MarshalIndent(out.Report, "", "  ")
		out.Text = string(text)
	}
	return out, err
}

// nextWord splits off one word, in which double quotes may enclose spaces.
func nextWord(line string) (word, rest string) {
	quoted := false
	end := strings.IndexFunc(line+" ", func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && unicode.IsSpace(r)
	})
	if end < 0 {
		end = len(line)
	}
	return strings.ReplaceAll(line[:end], `"`, ""), strings.TrimSpace(line[end:])
}
