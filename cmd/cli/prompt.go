package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// takesText annotates the commands whose arguments are a user's own words.
const takesText = "takes-text"

// shieldText lets those words begin with a dash, as a list or "--force is ignored" does. It returns the command line
// with the command's flags first, and all else after a "--".
func shieldText(root *cobra.Command, args []string) []string {
	cmd, rest, err := root.Find(args)
	if err != nil || cmd.Annotations[takesText] == "" {
		return args
	}
	var flags, words []string
	for i := 0; i < len(rest); i++ {
		switch arg := rest[i]; {
		case arg == "--":
			words = append(words, rest[i+1:]...)
			i = len(rest)
		case !looksLikeFlag(cmd, arg):
			words = append(words, arg)
		case needsValue(cmd, arg) && i+1 < len(rest):
			flags = append(flags, arg, rest[i+1])
			i++
		case needsValue(cmd, arg):
			return args // cobra says what is missing
		default:
			flags = append(flags, arg)
		}
	}
	// "--model=x fails" is the text if nothing else is.
	if i := slices.IndexFunc(flags, isSentenceAboutFlag); len(words) == 0 && i >= 0 {
		words = []string{flags[i]}
		flags = slices.Delete(flags, i, i+1)
	}
	return slices.Concat(strings.Fields(cmd.CommandPath())[1:], flags, []string{"--"}, words)
}

func isSentenceAboutFlag(arg string) bool {
	return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, " \n")
}

// looksLikeFlag is true of a misspelt flag too, which must not be sent to a model unnoticed.
func looksLikeFlag(cmd *cobra.Command, arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	if isSentenceAboutFlag(arg) {
		return strings.HasPrefix(name, "--") && cmd.Flag(name[2:]) != nil
	}
	return regexp.MustCompile(`^--?[A-Za-z]`).MatchString(arg)
}

func needsValue(cmd *cobra.Command, arg string) bool {
	if name, long := strings.CutPrefix(arg, "--"); long {
		flag := cmd.Flag(name)
		return flag != nil && flag.NoOptDefVal == ""
	}
	cmd.Flags().AddFlagSet(cmd.InheritedFlags())
	for i := 1; i < len(arg); i++ { // in a run of letters, the first that takes a value takes the rest
		if flag := cmd.Flags().ShorthandLookup(arg[i : i+1]); flag != nil && flag.NoOptDefVal == "" {
			return i == len(arg)-1
		}
	}
	return false
}
