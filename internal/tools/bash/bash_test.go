//go:build unix

package bash

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type runner func(context.Context, arguments) (string, error)

func inBothKinds(t *testing.T, test func(*testing.T, runner)) {
	for _, kind := range []string{"auto", "none"} {
		t.Run(kind, func(t *testing.T) {
			cfg := config.Default()
			project, err := filepath.EvalSymlinks(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			cfg.Home, cfg.Project = t.TempDir(), project
			if err := os.Mkdir(project+"/web", 0o700); err != nil {
				t.Fatal(err)
			}
			files, err := fork.New(cfg.Home, nil).Open(t.Context(), actors.ForkSpec{ID: "task", Project: project, Strategy: config.CopyOnWrite})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _, _ = files.Dissolve("done") })
			tool, env := Tool(cfg), actors.Env{Project: project, Files: files, Sandbox: config.Sandbox{Kind: kind}}
			switch risk := tool.Risk(env); {
			case kind == "auto" && risk != "":
				testenv.Missing(t, risk)
			case kind == "none" && risk == "":
				t.Fatal("an unconfined command should ask first")
			}
			test(t, func(ctx context.Context, args arguments) (string, error) {
				raw, _ := json.Marshal(args)
				return tool.Run(ctx, env, raw)
			})
		})
	}
}

func TestResultHasOutputAndStatus(t *testing.T) {
	inBothKinds(t, func(t *testing.T, run runner) {
		for command, want := range map[string]string{
			"true":                                 "[exit status 0]",
			"echo a; echo b >&2; printf c; exit 3": "a\nb\nc\n[exit status 3]",
			"cat; echo no input":                   "no input\n[exit status 0]",
			`printf 'a\377\0é'`:                    "a??é\n[exit status 0]",
			"kill -9 $$":                           "[exit status 137]",
			"-x 2>/dev/null":                       "[exit status 127]",
		} {
			if got, err := run(t.Context(), arguments{Command: command}); got != want || err != nil {
				t.Errorf("%s: got %q, %v; want %q", command, got, err, want)
			}
		}
	})
}

func TestFolderIsRenamedOrTheHintSaysHow(t *testing.T) {
	inBothKinds(t, func(t *testing.T, run runner) {
		got, err := run(t.Context(), arguments{Command: `perl -e 'rename "web", "site" or die $!'`})
		if strings.Contains(got, renameHint) {
			got, err = run(t.Context(), arguments{Command: "mv web site"})
		}
		if got != "[exit status 0]" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestDescriptionSaysWhatDoesNotMerge(t *testing.T) {
	got := Tool(config.Default()).Description
	if !strings.Contains(got, "commits are discarded") || !strings.Contains(got, "git ignores are left out") {
		t.Error(got)
	}
}

func TestBackgroundProcessNeitherHoldsUpTheCallNorOutlivesIt(t *testing.T) {
	inBothKinds(t, func(t *testing.T, run runner) {
		nap := "sleep 999." + strings.Trim(filepath.Base(filepath.Dir(t.TempDir())), "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_")
		got, err := run(t.Context(), arguments{Command: nap + " & echo left"})
		if got != "left\n[exit status 0]" || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
		processes, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range processes {
			if line, _ := os.ReadFile(path); string(line) == strings.ReplaceAll(nap+" ", " ", "\x00") {
				t.Errorf("%s is still running", path)
			}
		}
	})
}

func TestTimeoutStillShowsOutput(t *testing.T) {
	inBothKinds(t, func(t *testing.T, run runner) {
		got, err := run(t.Context(), arguments{Command: "echo so far; trap '' TERM; sleep 999", Timeout: 3})
		if !strings.HasPrefix(got, "so far\n[timed out after 3 seconds") || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestEndedContextIsAnError(t *testing.T) {
	inBothKinds(t, func(t *testing.T, run runner) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := run(ctx, arguments{Command: "sleep 999"}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestLongOutputKeepsBothEnds(t *testing.T) {
	inBothKinds(t, func(t *testing.T, run runner) {
		got, err := run(t.Context(), arguments{Command: "echo first; yes é | head -c 30000000; echo last"})
		if err != nil || len(got) > headSize+tailSize+100 || !strings.HasPrefix(got, "first\n") ||
			!strings.Contains(got, "[29970011 bytes left out") || !strings.HasSuffix(got, "last\n[exit status 0]") {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestBadArgumentsSayWhatIsWrong(t *testing.T) {
	for want, args := range map[string]arguments{
		"required": {}, "NUL": {Command: "a\x00"}, "at most 100000": {Command: strings.Repeat("a", maxCommand+1)},
		"above 0": {Command: "true", Timeout: -1}, "at most 1800": {Command: "true", Timeout: 1801},
	} {
		raw, _ := json.Marshal(args)
		if _, err := Tool(config.Default()).Run(t.Context(), actors.Env{}, raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOutputIsTheSameHoweverItIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out output
		var written strings.Builder
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 9000), 0, 8).Draw(t, "repeats") {
			chunk := strings.Repeat(rapid.SampledFrom([]string{"a", "é", "\xff", "line\n"}).Draw(t, "text"), n)
			written.WriteString(chunk)
			_, _ = out.Write([]byte(chunk))
		}
		all := written.String()
		head := all[:min(len(all), headSize)]
		if string(out.head) != head || string(out.tail) != all[max(len(head), len(all)-tailSize):] || !utf8.ValidString(out.String()) {
			t.Fatalf("of %d bytes, kept the wrong %d and %d", len(all), len(out.head), len(out.tail))
		}
	})
}
