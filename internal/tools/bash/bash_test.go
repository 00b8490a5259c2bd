//go:build unix

package bash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

func TestGuideSaysWhatTheSandboxAllows(t *testing.T) {
	for want, terms := range map[string]actors.Terms{
		"not git commits, and not files that git ignores": {},
		"The project is read-only":                        {ReadOnly: true},
		"There is no network":                             {Sandbox: config.Sandbox{Kind: "bubblewrap"}},
		"The network can be reached":                      {Sandbox: config.Sandbox{Kind: "bubblewrap", Network: true}},
		"There is no sandbox":                             {Sandbox: config.Sandbox{Kind: "none"}},
		"image alpine. They also see /data:ro":            {Sandbox: config.Sandbox{Kind: "container", Image: "alpine", Mounts: []string{"/data:ro"}}},
	} {
		if got := Tool(config.Default()).Guide(terms); !strings.Contains(got, want) {
			t.Errorf("got %q; want %q", got, want)
		}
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
		if err != nil || len(got) > headSize+tailSize+200 || !strings.HasPrefix(got, "first\n") ||
			!strings.Contains(got, fmt.Sprintf("[%d bytes were not kept", 30_000_011-headSize-tailSize)) || !strings.HasSuffix(got, "last\n[exit status 0]") {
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

func TestOutputIsWhatATerminalWouldLeave(t *testing.T) {
	long := strings.Repeat("é", maxRow)
	for written, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\r\n\n":                 "red\n\n",
		"10%\r50%\r100%\ndone":                       "100%\ndone\n",
		"a long line\r\x1b[2Kshort":                  "short\n",
		"█████ 1\r▒▒":                                "▒▒███ 1\n",
		"wait |\b/\b-":                               "wait -\n",
		"a 1\nb 1\n\x1b[2Aa 2\x1b[K\nb 2\n":          "a 2\nb 2\n",
		"keep\nx\ny\n\x1b[2F\x1b[Jz\n":               "keep\nz\n",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\a\x1b(B": "link\n",
		"\x1b]never ends\nnext":                      "\nnext\n",
		"before\n\x1b[H\x1b[2Jafter":                 "before\nafter\n",
		"spinner\x1b[1G\x1b[0K":                      "",
		long + "\n" + strings.Repeat("x\n", 1000):    long + "\n" + strings.Repeat("x\n", 1000),
	} {
		rapid.Check(t, func(t *rapid.T) {
			s := newScreen()
			for chunk := range slices.Chunk([]byte(written), rapid.IntRange(1, len(written)).Draw(t, "size")) {
				_, _ = s.Write(chunk)
			}
			if got := s.text(); got != want {
				t.Fatalf("%.60q left %.60q", written, got)
			}
		})
	}
}

func FuzzScreen(f *testing.F) {
	f.Add([]byte("é\n\x1b[3A\x1b[9C\x1b[1Kx\b\r\xff"))
	f.Fuzz(func(t *testing.T, written []byte) {
		s := newScreen()
		_, _ = s.Write(written)
		if got := s.text(); strings.ContainsAny(got, "\x1b\r\x00") || !utf8.ValidString(got) {
			t.Fatalf("got %q", got)
		}
	})
}
