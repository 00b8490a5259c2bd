package permit

import (
	"path"
	"slices"
	"strings"
)

// run notes a command, and what it runs in turn.
func (s *scanner) run(c command) {
	s.found = append(s.found, c)
	if len(c.words) == 0 {
		return
	}
	s.depth++
	if isUnknown(c.words[0]) || s.depth > maxNesting || !s.unwrap(program(c.words[0]), c.words[1:]) {
		s.giveUp()
	}
	s.depth--
}

// program is the name that a command goes by, wherever it is installed.
func program(word string) string { return strings.ToLower(path.Base(word)) }

// unwrap notes what a program would run for these arguments, and reports whether that could be told.
func (s *scanner) unwrap(name string, args []string) bool {
	switch name {
	case "sh", "bash", "dash", "ash", "source", ".":
		return s.shell(args)
	case "eval":
		s.script(strings.Join(args, " "))
	case "trap":
		if len(args) > 0 {
			s.script(args[0])
			return !strings.HasPrefix(args[0], "-")
		}
	case "find":
		return s.find(args)
	case "printf":
		return len(args) == 0 || !isUnknown(args[0]) && !strings.HasPrefix(args[0], "-v")
	case "test", "[":
		return !slices.Contains(args, "-v") && !slices.ContainsFunc(args, hasSubscript)
	case "read", "unset", "wait", "getopts", "export", "declare", "typeset", "local", "readonly":
		// These take names of variables, and bash runs what is in a name's subscript.
		return !slices.ContainsFunc(args, func(arg string) bool {
			variable, _, _ := strings.Cut(arg, "=")
			return isUnknown(variable) || strings.Contains(variable, "[") || hasSubscript(arg) ||
				strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, "in")
		})
	case "alias", "hash", "enable", "let", "mapfile", "readarray", "compgen", "fc", "zsh", "ksh", "fish", "csh", "tcsh", "su", "runuser",
		"watch", "parallel", "flock", "chroot", "taskset", "chrt", "script", "strace", "unshare", "nsenter", "setpriv", "prlimit":
		return false
	default:
		if w, ok := wrapperNamed(name); ok {
			return s.wrapped(name, w, args)
		}
	}
	return true
}

func hasSubscript(arg string) bool { return strings.Contains(arg, "[") && containsAny(arg, "$(", "`") }

// shell reads the script after -c. A script in a file is a program like any other: its name is all there is to see.
func (s *scanner) shell(args []string) bool {
	switch {
	case len(args) == 0 || isUnknown(args[0]):
		return false
	case !hasPrefix(args[0], "-", "+"):
		return !containsAny(path.Clean(args[0]), "dev/", "proc/")
	case len(args) > 1 && strings.Trim(args[0], "-elux") == "c" && !hasPrefix(args[1], "-", "+"):
		s.script(args[1])
		return true
	}
	return false
}

func (s *scanner) find(args []string) bool {
	for len(args) > 0 {
		action := slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[0])
		if isUnknown(args[0]) {
			return false
		}
		if args = args[1:]; !action {
			continue
		}
		end := 0
		for end < len(args) && args[end] != ";" && (args[end] != "+" || end == 0 || args[end-1] != "{}") {
			end++
		}
		s.run(command{words: replaced(args[:end], "{}")})
		if slices.ContainsFunc(args[:end], isUnknown) {
			return false
		}
		args = args[end:]
	}
	return true
}

func replaced(words []string, placeholder string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		words[i] = strings.ReplaceAll(word, placeholder, unknown)
	}
	return words
}

// A wrapper is a program that runs the rest of its arguments. Any option not listed makes it unreadable.
type wrapper struct {
	// plain and valued are its one-letter options, without and with a value.
	plain, valued string
	// operands come before the command.
	operands int
}

func wrapperNamed(name string) (wrapper, bool) {
	switch name {
	case "env":
		return wrapper{plain: "i0v", valued: "uC"}, true
	case "xargs":
		return wrapper{plain: "0rtx", valued: "adEILnPs"}, true
	case "sudo", "doas":
		return wrapper{plain: "EHn", valued: "ug"}, true
	case "timeout":
		return wrapper{plain: "v", valued: "ks", operands: 1}, true
	case "command":
		return wrapper{plain: "p", valued: "vV"}, true
	case "nice", "ionice":
		return wrapper{valued: "cn"}, true
	case "stdbuf":
		return wrapper{valued: "ioe"}, true
	case "exec", "builtin", "time", "nohup", "setsid", "busybox":
		return wrapper{}, true
	}
	return wrapper{}, false
}

func (s *scanner) wrapped(name string, w wrapper, args []string) bool {
	rest, placeholder, ok := w.skipOptions(args)
	if !ok || len(rest) < w.operands || slices.ContainsFunc(args[:len(args)-len(rest)+w.operands], isUnknown) {
		return false
	}
	inner := command{words: rest[w.operands:]}
	for (name == "env" || name == "sudo") && len(inner.words) > 0 && strings.Contains(inner.words[0], "=") {
		inner.assigns, inner.words = append(inner.assigns, inner.words[0]), inner.words[1:]
	}
	switch {
	case len(inner.words) == 0:
		return !slices.ContainsFunc(inner.assigns, isUnknown)
	case placeholder != "":
		inner.words = replaced(inner.words, placeholder)
	}
	if name == "xargs" {
		inner.words = append(slices.Clip(inner.words), unknown)
	}
	s.run(inner)
	return !slices.ContainsFunc(inner.assigns, isUnknown)
}

// skipOptions returns the arguments after the options, and the value of xargs's -I.
func (w wrapper) skipOptions(args []string) (rest []string, placeholder string, ok bool) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		if args = args[1:]; option == "--" {
			break
		}
		letters := strings.TrimLeft(option[1:], w.plain)
		if letters == "" {
			continue
		}
		value := letters[1:]
		if !strings.Contains(w.valued, letters[:1]) || value == "" && len(args) == 0 {
			return nil, "", false
		}
		if value == "" {
			value, args = args[0], args[1:]
		}
		if letters[0] == 'I' {
			placeholder = value
		}
	}
	return args, placeholder, true
}
