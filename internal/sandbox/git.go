package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"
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

// excuse marks the absent files as left out on purpose, in a copy of the index if that is read-only.
const excuse = `{ index=$(git rev-parse --git-path index)
[ -w "$index" ] || { cp -p "$index" /tmp/.git-index && export GIT_INDEX_FILE=/tmp/.git-index; }
git update-index --skip-worktree -z --stdin; } <` + ownDir + `/absent >/dev/null 2>&1
exec "$@"`

// excuseAbsent is for a fork that is a copy, which lacks the hidden files. Git would take the tracked ones for deleted,
// and print them in every diff.
func (s *Sandbox) excuseAbsent(ctx context.Context, v *view, l launch) (prelude []string, err error) {
	var deleted strings.Builder
	if _, err := l.run(ctx, Command{Line: "git ls-files -z --deleted 2>/dev/null", Timeout: time.Minute, Output: &deleted}); err != nil {
		return nil, fmt.Errorf("list the deleted files: %w", err)
	}
	var absent []byte
	for name := range strings.SplitSeq(deleted.String(), "\x00") {
		if name != "" && s.policy.Hidden(name) {
			absent = append(append(absent, name...), 0)
		}
	}
	if len(absent) == 0 {
		return nil, nil
	}
	return []string{"/bin/sh", "-c", excuse, "sh"}, s.show(v, ownDir+"/absent", absent, 0o444)
}
