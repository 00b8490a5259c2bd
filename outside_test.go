package aetheel_test

import (
	"bufio"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/aetheel/aetheel"

// outsideModule makes a module that needs this one, and nothing that has not been fetched.
func outsideModule(t *testing.T) string {
	dir, root := t.TempDir(), must[string](t)(os.Getwd())
	mod := strings.Replace(string(must[[]byte](t)(os.ReadFile("go.mod"))), module, "example.com/outside", 1)
	mod += fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", module, root)
	for name, data := range map[string][]byte{"go.mod": []byte(mod), "go.sum": must[[]byte](t)(os.ReadFile("go.sum"))} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func goIn(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestAnotherModulesKindSurvivesAKill(t *testing.T) {
	dir := outsideModule(t)
	if err := os.CopyFS(dir, os.DirFS("testdata/outside")); err != nil {
		t.Fatal(err)
	}
	goIn(t, dir, "build", "-ldflags=-s -w", "-o", "outside")
	program := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "outside"), args...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{}, os.Stderr
		return cmd
	}

	first := program("stall")
	lines := bufio.NewScanner(must[io.ReadCloser](t)(first.StdoutPipe()))
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	for lines.Scan() && lines.Text() != "stalled" {
		t.Log(lines.Text())
	}
	_ = first.Process.Kill()
	_ = first.Wait()

	for _, want := range []string{"step 3\nstep 4\nstep 5\n12345 <nil>\n", "12345 <nil>\n"} {
		if got := string(must[[]byte](t)(program().Output())); got != want {
			t.Errorf("it printed %q, want %q", got, want)
		}
	}
}

func TestNoExportedNameNeedsAnInternalType(t *testing.T) {
	sources := string(must[[]byte](t)(exec.Command("go", "list", "-f", "{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}\n{{end}}", "./...").Output()))
	var checked int
	for line := range strings.Lines(sources) {
		pkg, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == "" || strings.Contains(pkg, "/internal") {
			continue
		}
		file := must[*ast.File](t)(parser.ParseFile(token.NewFileSet(), name, nil, 0))
		internal := map[string]bool{}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			internal[path.Base(imported)] = strings.Contains(imported, "/internal/")
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.BlockStmt:
				return false
			case *ast.SelectorExpr:
				if x, ok := n.X.(*ast.Ident); ok && internal[x.Name] {
					t.Errorf("%s exports %s.%s", name, x.Name, n.Sel)
				}
				checked++
			}
			return true
		})
	}
	if checked == 0 {
		t.Error("nothing was checked")
	}
}
