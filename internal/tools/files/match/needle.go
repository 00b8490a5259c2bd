package match

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// byFrequency lists the bytes that are common in source code, roughly from most to least.
const byFrequency = " et\tarinso\nlcdup,m0f()_.g/h\"=1xb:v-y2STAERICwk*{}NOLP3DM46F85;[]B'U79GV>H<&#W+zjXq\\KY`!|"

// maxCost is where looking for needles stops being faster than the DFA.
const maxCost = 1.5

// A needle is a literal, which is found by scanning for its rarest byte.
type needle struct {
	text []byte
	rare int // an index into text
	fold bool
}

// index returns where n next starts in text, or len(text).
func (n *needle) index(text []byte, from int) int {
	for i := from + n.rare; i < len(text); i++ {
		skip := bytes.IndexByte(text[i:], n.text[n.rare])
		if skip < 0 {
			break
		}
		i += skip
		found := text[i-n.rare : min(i-n.rare+len(n.text), len(text))]
		if bytes.Equal(found, n.text) || n.fold && bytes.EqualFold(found, n.text) {
			return i - n.rare
		}
	}
	return len(text)
}

// required returns needles of which every match holds at least one, or nil if there are none worth looking for.
func required(re *syntax.Regexp) []needle {
	switch re.Op {
	case syntax.OpLiteral:
		return literal(string(re.Rune), re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpConcat:
		var best []needle
		for _, sub := range re.Sub {
			best = cheaper(best, required(sub))
		}
		return best
	case syntax.OpAlternate:
		var all []needle
		for _, sub := range re.Sub {
			needles := required(sub)
			if needles == nil {
				return nil
			}
			all = append(all, needles...)
		}
		return cheaper(nil, all)
	}
	return nil
}

// literal takes the best part of text that has one spelling in bytes, ASCII case apart.
func literal(text string, fold bool) []needle {
	varies := func(r rune) bool {
		other := unicode.SimpleFold(r)
		return r == utf8.RuneError || fold && other != r && max(r, other, unicode.SimpleFold(other)) >= utf8.RuneSelf
	}
	var best []needle
	for part := range strings.FieldsFuncSeq(text, varies) {
		n := needle{text: []byte(part), fold: fold}
		if fold {
			n.text = bytes.ToLower(n.text)
		}
		for i, b := range n.text {
			if frequency(b) < frequency(n.text[n.rare]) {
				n.rare = i
			}
		}
		needles := []needle{n}
		if b := n.text[n.rare]; fold && 'a' <= b && b <= 'z' {
			n.text = slices.Clone(n.text)
			n.text[n.rare] -= 'a' - 'A'
			needles = append(needles, n)
		}
		best = cheaper(best, needles)
	}
	return best
}

// frequency estimates the share of a text that is the byte b.
func frequency(b byte) float64 {
	rank := strings.IndexByte(byFrequency, b)
	if rank < 0 {
		rank = len(byFrequency)
	}
	return 8 / float64((rank+8)*(rank+8))
}

// cost estimates the time taken to search with needles, as a share of the time that the DFA takes alone.
func cost(needles []needle) float64 {
	if needles == nil {
		return maxCost
	}
	const perScan, perStop, perLine = 0.02, 8, 60
	sum := 0.0
	for _, n := range needles {
		stops := frequency(n.text[n.rare])
		sum += perScan + stops*(perStop+perLine/float64(len(n.text)*len(n.text)))
	}
	return sum
}

func cheaper(a, b []needle) []needle {
	if cost(b) < cost(a) {
		return b
	}
	return a
}
