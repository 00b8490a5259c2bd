package bash

import (
	"fmt"
	"strings"
)

// The journal keeps this much of a command's output, for the model to page through. More is kept of the end, where
// builds and tests give their verdict.
const headSize, tailSize = 1 << 20, 2 << 20

// output keeps the start and the end of what is written to it, in bounded memory.
type output struct {
	head, tail []byte
	total      int64
}

func (o *output) add(p []byte) {
	o.total += int64(len(p))
	n := min(len(p), headSize-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[n:]...)
	if len(o.tail) > 2*tailSize {
		o.trim()
	}
}

func (o *output) trim() {
	o.tail = append(o.tail[:0], o.tail[max(0, len(o.tail)-tailSize):]...)
}

// String is valid UTF-8, and is empty or ends a line.
func (o *output) String() string {
	o.trim()
	gap := ""
	if n := o.total - int64(len(o.head)+len(o.tail)); n > 0 {
		gap = fmt.Sprintf("\n[%d bytes were not kept, as output is limited to 3 MiB; filter it to see them]\n", n)
	}
	text := strings.ToValidUTF8(string(o.head)+gap+string(o.tail), "?")
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
