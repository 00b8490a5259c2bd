package bash

import (
	"io/fs"
	"path"
	"strings"

	"github.com/aetheel/aetheel/actors"
)

// noteNamedFiles tells the fork of the files that a command names. Agents read with cat and sed as well as with Read,
// and the fork can guard against a rewrite from memory only if it knows which version may have been read.
func noteNamedFiles(env actors.Env, command string) {
	const maxWords, maxSize = 100, 256 << 10
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`;|&<>()=", r) })
	for _, word := range words[:min(len(words), maxWords)] {
		name := path.Clean(strings.TrimPrefix(word, env.Project+"/"))
		info, err := fs.Stat(env.Files, name)
		if err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
			continue
		}
		if content, err := fs.ReadFile(env.Files, name); err == nil {
			// No line counts as shown. If the note cannot be stored, the command cannot run either, and says why.
			_ = env.Files.Seen(name, actors.Sight{Content: content, First: 1, Next: 1})
		}
	}
}
