package model

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const whitespace = " \t\r\n"

// A thinkTag is the pair of marks that a family of models puts around its reasoning.
type thinkTag struct{ open, close string }

var thinkTags = []thinkTag{
	{"<think>", "</think>"},
	{"<thinking>", "</thinking>"},
	{"<thought>", "</thought>"},
	{"<seed:think>", "</seed:think>"},
	{"[THINK]", "[/THINK]"},
	{"◁think▷", "◁/think▷"},
	{"<|channel>thought", "<channel|>"},
	{"<|channel|>analysis<|message|>", "<|end|>"},
	// This one only introduces the answer, after the last.
	{"<|start|>assistant<|channel|>final<|message|>", ""},
}

// prose gathers a reply's text, without the reasoning that a local server has left in it.
type prose struct {
	phase   phase
	closing string          // the mark that ends the present block
	blank   strings.Builder // leading whitespace, kept unless a block follows
	held    string          // what may be the start of a mark
	text    strings.Builder
}

type phase int

const (
	opening phase = iota
	thinking
	closed // in the whitespace after a block
	speaking
)

// add returns the part of the text that can be shown now. It holds back the blocks that the reply begins with.
func (p *prose) add(s string) string {
	s, p.held = p.held+s, ""
	for p.phase != speaking {
		if p.phase == thinking {
			_, after, found := strings.Cut(s, p.closing)
			if !found {
				p.held = s[max(0, len(s)-len(p.closing)):]
				return ""
			}
			p.phase, s = closed, after
		}
		rest := strings.TrimLeft(s, whitespace)
		if p.phase == opening {
			p.blank.WriteString(s[:len(s)-len(rest)])
		}
		switch tag, maybe := tagAtStart(rest); {
		case tag != nil:
			p.blank.Reset()
			p.phase, p.closing, s = thinking, tag.close, rest[len(tag.open):]
		case maybe:
			p.held = rest
			return ""
		default:
			p.phase, s = speaking, p.blank.String()+rest
		}
	}
	p.text.WriteString(s)
	return s
}

// tagAtStart returns the tag that text opens. Failing that, it says whether more text could make it open one.
func tagAtStart(text string) (tag *thinkTag, maybe bool) {
	for i := range thinkTags {
		if strings.HasPrefix(text, thinkTags[i].open) {
			return &thinkTags[i], false
		}
		maybe = maybe || strings.HasPrefix(thinkTags[i].open, text)
	}
	return nil, maybe
}

// flush ends the text, and returns what was held back in case it began a block.
func (p *prose) flush() string {
	if p.phase != opening && p.phase != closed {
		return ""
	}
	p.text.WriteString(p.blank.String() + p.held)
	return p.text.String()
}

// String is the whole text. It also leaves out the reasoning that could be told only once it had been shown.
func (p *prose) String() string {
	text := p.text.String()
	if !strings.Contains(text, "</think>") {
		return text
	}
	// Other tags are as likely to be part of an answer, such as a prompt that the model has written.
	think := thinkTags[0]
	return withoutLaterBlocks(afterLoneClose(text, think), think)
}

// afterLoneClose deals with a block that the chat template has opened, so that the reply has only its closing mark.
// A mark that is quoted, or stands within a sentence, is part of the answer.
func afterLoneClose(text string, tag thinkTag) string {
	before, after, found := strings.Cut(text, tag.close)
	if !found || strings.Contains(before, tag.open) || inFence(before) {
		return text
	}
	line := before[strings.LastIndexByte(before, '\n')+1:]
	inCode := strings.Count(line, "`")%2 == 1
	last, _ := utf8.DecodeLastRuneInString(line)
	endsThought := line == "" || strings.ContainsRune(".!?。", last) || unicode.IsLetter(last) && strings.HasPrefix(after, "\n")
	if inCode || !endsThought {
		return text
	}
	return strings.TrimLeft(after, whitespace)
}

// withoutLaterBlocks removes the blocks that begin a line, outside code fences.
func withoutLaterBlocks(text string, tag thinkTag) string {
	var kept strings.Builder
	for fenced := false; ; {
		before, rest, opened := strings.Cut(text, "\n"+tag.open)
		_, after, ended := strings.Cut(rest, tag.close)
		if !opened || !ended {
			return kept.String() + text
		}
		fenced = fenced != inFence(before)
		kept.WriteString(before + "\n")
		text = strings.TrimLeft(after, whitespace)
		if fenced {
			kept.WriteString(tag.open)
			text = rest
		}
	}
}

// inFence reports whether a text ends within a code fence.
func inFence(text string) bool { return strings.Count(text, "```")%2 == 1 }
