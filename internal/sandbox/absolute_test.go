//go:build unix

package sandbox_test

import (
	"testing"

	"github.com/aetheel/aetheel/config"
)

func TestAbsolutePathInACommandMeansTheFork(t *testing.T) {
	for _, strategy := range []config.Strategy{config.CopyOnWrite, config.FullCopy, config.NamedBranch} {
		for name, overlays := range map[string]bool{"with overlays": true, "without": false} {
			t.Run(string(strategy)+" "+name, func(t *testing.T) {
				w := confinedWorld(t)
				w.write("b.txt", "two\n")
				w.commit()
				if !overlays {
					w.replaceBwrap(oldBwrap)
				}
				f := w.fork(strategy)
				w.run(f, `p='`+w.cfg.Project+`'; cd /; echo changed > "$p/a.txt" && echo made > "$p/c.txt" && rm "$p/b.txt"`)
				w.run(f, "cat a.txt c.txt; test ! -e b.txt", "changed\nmade\n")
				if got := w.host("cat *.txt"); got != "one\ntwo\n" {
					t.Errorf("the project holds %q", got)
				}
			})
		}
	}
}
