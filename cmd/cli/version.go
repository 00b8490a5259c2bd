package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// stamp is "version,commit,date". make dist sets it, since Go records no commit in some checkouts.
var stamp string

// A release says what a binary was built from. date is the commit's, so that builds can be repeated.
type release struct{ version, commit, date string }

func thisBuild() (r release) {
	if fields := strings.Split(stamp+",,", ","); stamp != "" {
		return release{fields[0], fields[1], fields[2]}
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return r
	}
	r.version = info.Main.Version
	// go install keeps no history, but names an untagged commit by its time and hash, as in v0.0.0-20270102030405-0123456789ab.
	if parts := strings.FieldsFunc(r.version, func(c rune) bool { return c == '-' || c == '.' }); len(parts) > 2 {
		if date, err := time.Parse("20060102150405", parts[len(parts)-2]); err == nil {
			r.commit, r.date = parts[len(parts)-1], date.Format(time.RFC3339)
		}
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			r.commit = setting.Value
		case "vcs.time":
			r.date = setting.Value
		}
	}
	return r
}

func (r release) String() string {
	text := cmp.Or(r.version, "(devel)")
	if r.commit != "" {
		text += fmt.Sprintf(" (commit %.12s, %s)", r.commit, r.date)
	}
	return fmt.Sprintf("%s %s %s/%s", text, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version, the commit and its date", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Println("aetheel version", cmd.Root().Version) }, // as --version does
	}
}
