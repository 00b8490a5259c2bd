package bash

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/actors"
)

// noteNamedFiles tells the fork of the files that a command names. Agents read with cat and sed as well as with Read,
// and the fork can guard against a rewrite from memory only if it knows which version may have been read.
func noteNamedFiles(env actors.Env, command string) {
	const maxFiles, maxSize = 100, 1 << 20
	names := namesIn(env, command)
	for _, name := range names[:min(len(names), maxFiles)] {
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

// namesIn lists what a command's words and patterns name, from the project's folder and from each that it changes to.
// The matches of patterns come last, since there may be too many to note.
func namesIn(env actors.Env, command string) (names []string) {
	const maxWords = 100
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`;|&<>()=", r) })
	dirs := []string{"."}
	var matches []string
	for i, word := range words[:min(len(words), maxWords)] {
		word, absolute := strings.CutPrefix(word, env.Project+"/")
		if i > 0 && words[i-1] == "cd" {
			if !absolute {
				dirs = append(dirs, path.Join(dirs[len(dirs)-1], word))
			}
			dirs = append(dirs, path.Clean(word))
			continue
		}
		for _, dir := range dirs {
			name := path.Join(dir, word)
			if _, err := fs.Stat(env.Files, name); err == nil {
				names = append(names, name)
			} else if strings.ContainsAny(word, "*?[") {
				found, _ := fs.Glob(env.Files, name) // A word that is no pattern names nothing.
				matches = append(matches, found...)
			}
		}
	}
	listed := map[string]bool{}
	return slices.DeleteFunc(append(names, matches...), func(name string) bool {
		repeated := listed[name]
		listed[name] = true
		return repeated
	})
}
