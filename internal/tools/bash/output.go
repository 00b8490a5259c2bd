package bash

import (
	"fmt"
	"strings"
)

// More is kept of the end, where builds and tests give their verdict.
const headSize, tailSize = 10_000, 20_000

// output keeps the start and the end of what is written to it, in bounded memory.
type output struct {
	head, tail []byte
	total      int64
}

func (o *output) Write(p []byte) (int, error) {
	o.total += int64(len(p))
	n := min(len(p), headSize-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[max(n, len(p)-tailSize):]...)
	if extra := len(o.tail) - tailSize; extra > 0 {
		o.tail = append(o.tail[:0], o.tail[extra:]...)
	}
	return len(p), nil
}

// String is valid UTF-8 without NUL bytes, and is empty or ends a line.
func (o *output) String() string {
	gap := ""
	if n := o.total - int64(len(o.head)+len(o.tail)); n > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out; filter the output to see them]\n", n)
	}
	text := strings.ReplaceAll(strings.ToValidUTF8(string(o.head)+gap+string(o.tail), "?"), "\x00", "?")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
