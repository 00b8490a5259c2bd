//go:build unix

package sandbox_test

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
)

// A cue is a command's output, which tells when the first of it has come.
type cue struct {
	text strings.Builder
	give func()
}

func (c *cue) Write(p []byte) (int, error) {
	c.give()
	return c.text.Write(p)
}

// meanwhile has the user run one line once a command has started, and only then lets the command go on to its own.
func (w *world) meanwhile(f actors.Files, user, line string) (output string, err error) {
	started, ended := make(chan struct{}), make(chan struct{})
	out := &cue{give: sync.OnceFunc(func() { close(started) })}
	input, goOn := io.Pipe()
	defer goOn.Close()
	go func() {
		defer close(ended)
		_, err = w.box.Run(w.Context(), w.env(f), sandbox.Command{Line: "echo; read -r _; " + line, Input: input, Output: out, Timeout: time.Minute})
	}()
	select {
	case <-started:
		w.host(user)
		goOn.Close()
	case <-ended:
	}
	<-ended
	return out.text.String(), err
}

func TestLinkTargetsOfHiddenNamesAreHidden(t *testing.T) {
	for name, newWorld := range map[string]func(*testing.T) *world{
		"overlay":   confinedWorld,
		"copy":      func(t *testing.T) *world { w := confinedWorld(t); w.replaceBwrap(oldBwrap); return w },
		"container": func(t *testing.T) *world { return containedWorld(t) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			names := []string{"conf/live", "vault/a", "further", ".env~", "~/data/live", "~/data/keys/a"}
			for _, name := range names {
				w.write(name, secret)
			}
			w.write("~/data/plain", "shown")
			w.write("~/.aetheel/mounts.allow", "~/data:ro")
			w.cfg.Sandbox.Mounts = []string{"~/data:ro"}
			w.host(`mkdir web; ln -s conf/live step; ln -s ../step web/.env; ln -s vault .env.d; ln -s ../further vault/b
				ln -s ~/data/live .env; ln -s ../data/keys a.key; ln -s .. up.key`)
			f := w.fork(config.CopyOnWrite)
			words := []string{"cat a.txt step .env ../data/plain"}
			for _, name := range names {
				words = append(words, "'"+w.path(name)+"'")
				if strings.HasPrefix(name, "~/") {
					if _, files, rel := w.box.Dependency(w.cfg.Sandbox, w.path(name)); files != nil {
						_, err := fs.ReadFile(files, rel)
						w.refuses(err, "permission")
					}
				} else if _, err := fs.ReadFile(f, name); !errors.Is(err, fs.ErrPermission) {
					t.Errorf("reading %s: %v", name, err)
				}
			}
			w.run(f, strings.Join(words, " ")+"; true", "one", "shown")
			w.unchanged(f)
		})
	}
}

func TestUsualHiddenFilesStayHiddenWhenSavedUnderACommand(t *testing.T) {
	for _, strategy := range []config.Strategy{config.ReadOnly, config.CopyOnWrite} {
		w := confinedWorld(t)
		w.write("web/odd.key", "old")
		w.host("chmod 751 web; ln -s nowhere linked.env")
		f := w.fork(strategy)
		out, err := w.meanwhile(f, "for f in .env web/.env web/odd.key~ linked.env~; do echo "+secret+" > $f; done; mv web/odd.key~ web/odd.key; mv linked.env~ linked.env",
			"cat .env linked.env web/.env web/odd.key; grep -r . .; stat -c %a web; ls -A web")
		if err != nil || strings.Contains(out, secret) || !strings.HasSuffix(out, "a.txt:one\n751\nodd.key\n") {
			t.Errorf("%s: %v\n%s", strategy, err, out)
		}
		w.unchanged(f)
	}
}

func TestShieldedFolderCanBeRemovedAndFilled(t *testing.T) {
	w := confinedWorld(t)
	w.write("web/a", "")
	f := w.fork(config.CopyOnWrite)
	w.run(f, "rm -r web && mkdir .env && echo made > .env/a")
	w.run(f, "cat .env/a && rm -r .env && test ! -e web", "made")
	if merge, err := f.Merge(t.Context(), actors.MergeOptions{}); err != nil || len(merge.LeftOut) > 0 || w.host("ls -A") != "a.txt\n" {
		t.Errorf("%+v, %v", merge, err)
	}
}

func TestOtherNewHiddenFilesStopACommand(t *testing.T) {
	for name, user := range map[string]string{
		"odd.key":       "echo " + secret + " > odd.key",
		"brief.key":     "echo > brief.key; rm brief.key",
		"new/deep/.env": "mkdir -p new/deep; echo " + secret + " > new/deep/.env",
		"a.txt":         "ln -s a.txt .env",
		"data/live":     "echo " + secret + " > ~/data/next; mv ~/data/next ~/data/live",
	} {
		t.Run(name, func(t *testing.T) {
			w := confinedWorld(t)
			w.write("~/data/live", secret)
			w.host("ln -s ~/data/live .envrc")
			w.cfg.Sandbox.Mounts = []string{"~/data:ro"}
			f := w.fork(config.CopyOnWrite)
			_, err := w.meanwhile(f, user, "sleep 600")
			if exposed, ok := errors.AsType[*sandbox.ExposedError](err); !ok || !strings.HasSuffix(exposed.Name, name) {
				t.Fatalf("got %v", err)
			}
			w.run(f, "grep -r . . ~/data; true")
		})
	}
}
