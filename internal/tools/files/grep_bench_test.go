//go:build unix

package files

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aetheel/aetheel/internal/testenv"
)

// BenchmarkGrep runs Grep and ripgrep in turn on 20,000 files of 4 KB, cut from Go's own source. It reports the
// ratios of their median times.
func BenchmarkGrep(b *testing.B) {
	rg, p := testenv.Need(b, "rg"), newProject(b, sourceTree(b, 20_000))
	p.must(b, "Write", args{"file_path": "notes.txt", "content": "The fork has a layer of its own.\n"})
	for _, c := range []struct{ name, pattern string }{
		{"literal", "ErrUnexpectedEOF"},
		{"any case", "(?i)deadline exceeded"},
		{"alternation", "FIXME|Frobnicate|deadlocked|Goodbye"},
		{"regex", `func \(\w+ \*\w+\) Close\(`},
		{"no literal", `[0-9]{4}[/-][0-9]{2}[/-][0-9]{2}[ ,.][a-z]`},
	} {
		b.Run(c.name, func(b *testing.B) {
			var wall, cpu, rgWall, rgCPU []time.Duration
			for b.Loop() {
				start, spent := time.Now(), cpuTime()
				ours := p.must(b, "Grep", args{"pattern": c.pattern})
				wall, cpu = append(wall, time.Since(start)), append(cpu, cpuTime()-spent)

				cmd := exec.Command(rg, "--no-config", "--no-require-git", "--line-number", c.pattern)
				cmd.Dir, start = p.Project, time.Now()
				theirs, err := cmd.Output()
				rgWall, rgCPU = append(rgWall, time.Since(start)), append(rgCPU, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
				if got, want := strings.Count(ours, "\n")+1, strings.Count(string(theirs), "\n"); err != nil || got != want {
					b.Fatalf("Grep found %d lines and ripgrep %d: %v", got, want, err)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(wall), "ms")
			b.ReportMetric(median(rgWall), "rg-ms")
			b.ReportMetric(median(wall)/median(rgWall), "wall/rg")
			b.ReportMetric(median(cpu)/median(rgCPU), "cpu/rg")
		})
	}
}

func sourceTree(b *testing.B, size int) tree {
	root, err := exec.Command(testenv.Need(b, "go"), "env", "GOROOT").Output()
	check(b, err)
	files, source := tree{".gitignore": "*.o\n*.log\n/build/\nnode_modules/\n"}, os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	check(b, fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || len(files) > size || entry.IsDir() || filepath.Ext(name) != ".go" {
			return err
		}
		content, err := fs.ReadFile(source, name)
		for ; len(content) >= 4096 && len(files) <= size; content = content[4096:] {
			n := len(files)
			files[fmt.Sprintf("%d/%d/%d.go", n/1000, n/25, n)] = string(content[:4096])
		}
		return err
	}))
	// Copies make up what the source lacks.
	for name, content := range maps.Clone(files) {
		if len(files) <= size {
			files["copy/"+name] = content
		}
	}
	return files
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}
