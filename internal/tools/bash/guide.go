package bash

import (
	"strings"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/internal/sandbox"
)

// guide tells a model exactly what its commands can do.
func guide(box *sandbox.Sandbox, terms actors.Terms) string {
	sentences := []string{"# Commands\nEach Bash call starts afresh in the project's folder, with no input: cd, variables and background processes do not last."}
	say := func(text string) { sentences = append(sentences, text) }
	settings := terms.Sandbox
	confined := box.Expected(settings)
	switch {
	case !confined:
		say("There is no sandbox: commands run in a copy of the project, so use relative paths, and may need the user's approval.")
	case settings.Kind == "container":
		say("Commands run in a container of the image " + settings.Image + ".")
	default:
		say("Commands run in a sandbox with the installed toolchains, an empty home and no secrets; /tmp is emptied after each.")
	}
	if confined && len(settings.Mounts) > 0 {
		say("They also see " + strings.Join(settings.Mounts, ", ") + ".")
	}
	if confined && !settings.Network {
		say("There is no network, so nothing can be downloaded or installed.")
	} else {
		say("The network can be reached.")
	}
	if terms.ReadOnly {
		say("The project is read-only.")
	} else {
		say("Only changes to the project's files are kept: not git commits, and not files that git ignores.")
	}
	say("For scripts that talk to agents, see $AETHEEL_IPC/README.")
	return strings.Join(sentences, " ")
}
