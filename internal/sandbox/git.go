package sandbox

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// gitConfigFile is read by git in place of the machine's settings.
const gitConfigFile = ownDir + "/gitconfig"

// A hidden file is covered by blank lines of the same size, with the sticky bit set. For such a file, this filter
// hands git what the index holds, so git neither reports a change, shows the old text in a diff, nor commits the blank.
const gitConfig = `[core]
	attributesFile = ` + ownDir + `/gitattributes
[filter "hidden"]
	clean = "test -k %f && git cat-file blob :0:%f 2>/dev/null || cat"
[safe]
	directory = *
[user]
	name = Aetheel
	email = aetheel@localhost
`

func (s *Sandbox) configureGit(v *view, masked []string) error {
	var attributes []byte
	for _, name := range masked {
		attributes = fmt.Appendf(attributes, "%s filter=hidden\n", attributePattern(path.Base(name)))
	}
	return errors.Join(s.show(v, gitConfigFile, []byte(gitConfig), 0o444), s.show(v, ownDir+"/gitattributes", attributes, 0o444))
}

// attributePattern needs no quoting. It may match other files too, which the filter passes through.
func attributePattern(base string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`"#![\`, r) {
			return '?'
		}
		return r
	}, base)
}
