package sandbox

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// entrypoint is a container's first process. It takes its variables and its command from the first line of standard
// input, where nobody can inspect them, and leaves the rest to the command. It stays, to collect orphaned processes.
const entrypoint = `newline='
'
IFS= read -r script && eval "$script" || exit 125
unset script
exec 4>&2 2>/dev/null
trap : HUP INT TERM
(exec "$@" 2>&4 4>&-)
exit $?`

// anyShell runs the line in $1 with bash, if the image has it.
const anyShell = `command -v bash >/dev/null && exec bash -c -- "$1"; exec sh -c -- "$1"`

// containerDefaults stand in for the home and the git settings that the user has none of in an image.
const containerDefaults = `HOME=/tmp GIT_CONFIG_COUNT=3 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0=*
	GIT_CONFIG_KEY_1=user.name GIT_CONFIG_VALUE_1=Aetheel GIT_CONFIG_KEY_2=user.email GIT_CONFIG_VALUE_2=aetheel@localhost`

// script returns a job's standard input, led by the line that [entrypoint] reads.
func (s *Sandbox) script(j job) (io.Reader, error) {
	env := slices.Concat(strings.Fields(plainOutput+" "+containerDefaults), cacheVariables("/tmp/.cache"), s.passed(j.env.Sandbox.Env), j.variables(ipcDir))
	shellName := regexp.MustCompile(`^[A-Za-z_]\w*$`)
	for _, entry := range env {
		if name, _, _ := strings.Cut(entry, "="); !shellName.MatchString(name) {
			return nil, fmt.Errorf("[sandbox] env: a container's shell cannot set a variable named %q", name)
		}
	}
	args := j.Args
	if args == nil {
		args = []string{"sh", "-c", anyShell, "sh", j.Line}
	}
	line := fmt.Sprintf("set -- %s; export %s", quote(args), quote(env))
	if j.Errors == nil {
		line += "; exec 2>&1" // A runtime does not keep the order between two streams.
	}
	if strings.Contains(line, "\x00") {
		return nil, errors.New("a command cannot hold a NUL byte")
	}
	if j.Input == nil {
		return strings.NewReader(line + "\n"), nil
	}
	return io.MultiReader(strings.NewReader(line+"\n"), j.Input), nil
}

// quote writes words for [entrypoint], on one line.
func quote(words []string) string {
	escape := strings.NewReplacer("'", `'\''`, "\n", `'"$newline"'`)
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + escape.Replace(word) + "'"
	}
	return strings.Join(quoted, " ")
}
