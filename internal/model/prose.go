package model

import "strings"

const (
	thinkOpen, thinkClose = "<think>", "</think>"
	whitespace            = " \t\r\n"
)

// prose gathers a reply's text, without the <think> block that local models put at its start.
type prose struct {
	phase phase
	blank strings.Builder // leading whitespace, kept unless a block follows
	held  string          // what may be the start of a tag
	text  strings.Builder
}

type phase int

const (
	opening phase = iota
	thinking
	closed // in the whitespace after the block
	speaking
)

// add returns the part of the text that can be shown now.
func (p *prose) add(s string) string {
	s, p.held = p.held+s, ""
	if p.phase == opening {
		rest := strings.TrimLeft(s, whitespace)
		p.blank.WriteString(s[:len(s)-len(rest)])
		switch {
		case strings.HasPrefix(rest, thinkOpen):
			p.phase, s = thinking, rest
		case strings.HasPrefix(thinkOpen, rest):
			p.held = rest
			return ""
		default:
			p.phase, s = speaking, p.blank.String()+rest
		}
	}
	if p.phase == thinking {
		_, after, found := strings.Cut(s, thinkClose)
		if !found {
			p.held = s[max(0, len(s)-len(thinkClose)):]
			return ""
		}
		p.phase, s = closed, after
	}
	if p.phase == closed {
		if s = strings.TrimLeft(s, whitespace); s != "" {
			p.phase = speaking
		}
	}
	p.text.WriteString(s)
	return s
}

// flush ends the text, and returns what was held back in case it began a block.
func (p *prose) flush() string {
	if p.phase != opening {
		return ""
	}
	p.text.WriteString(p.blank.String() + p.held)
	return p.text.String()
}

// String is the whole text. Where a chat template opened the block, the reply has only the closing tag, on a line of
// its own. What came before it has been shown by then, but is left out here.
func (p *prose) String() string {
	text := p.text.String()
	before, after, found := strings.Cut(text, "\n"+thinkClose+"\n")
	if found && !strings.Contains(before, thinkOpen) && !strings.Contains(before, "```") {
		return strings.TrimLeft(after, whitespace)
	}
	return text
}
