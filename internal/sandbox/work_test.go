//go:build unix

package sandbox_test

import (
	"archive/zip"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/testenv"
)

// install copies a file or folder into the scratch home. Links would lead out of it.
func (w *world) install(from, to string) {
	w.host(`mkdir -p "$(dirname "$2")"; cp -RL "$1" "$2"`, from, w.path(to))
}

func (w *world) works(line string, texts ...string) {
	w.Helper()
	for _, strategy := range []config.Strategy{config.CopyOnWrite, config.ReadOnly} {
		w.run(w.fork(strategy), line, texts...)
	}
}

func TestGoTest(t *testing.T) {
	w := confinedWorld(t)
	root, err := exec.Command(testenv.Need(t, "go"), "env", "GOROOT").Output()
	w.must(err)
	goroot := strings.TrimSpace(string(root))
	w.install(goroot+"/bin/go", "~/sdk/go/bin/go")
	w.host(`for part in VERSION go.env lib pkg src; do ln -s "$1/$part" ~/sdk/go; done`, goroot)
	w.onPath("~/sdk/go/bin")
	w.vars["PATH"] += ":" + goroot + "/bin"

	const versions, goMod = "~/proxy/example.com/answer/@v/", "module example.com/answer\n"
	var archive strings.Builder
	zipper := zip.NewWriter(&archive)
	source, err := zipper.Create("example.com/answer@v1.0.0/answer.go")
	w.must(err)
	_, err = io.WriteString(source, "package answer\n\nconst Is = 42\n")
	w.must(errors.Join(err, zipper.Close()))
	w.write(versions+"v1.0.0.zip", archive.String())
	w.write(versions+"v1.0.0.mod", goMod)
	w.write("go.mod", "module app\n\ngo 1.21\n\nrequire example.com/answer v1.0.0\n")
	w.write("app_test.go", `package app
import ("testing"; "example.com/answer")
func TestAnswer(t *testing.T) { if answer.Is != 42 { t.Fail() } }`)
	w.host("go telemetry off; GOPROXY=file://$HOME/proxy GOSUMDB=off go mod tidy")
	w.works("command -v go; go test ./...", w.path("~/sdk/go/bin/go"), "ok  \tapp")
}

func TestNpmTest(t *testing.T) {
	w := confinedWorld(t)
	const prefix = "~/.nvm/versions/node/current"
	cli, err := filepath.EvalSymlinks(testenv.Need(t, "npm"))
	w.must(err)
	w.install(testenv.Need(t, "node"), prefix+"/bin/node")
	w.install(filepath.Dir(filepath.Dir(cli)), prefix+"/lib/node_modules/npm")
	w.host(`ln -s ../lib/node_modules/npm/bin/npm-cli.js "$1"`, w.path(prefix+"/bin/npm"))
	w.onPath(prefix + "/bin")
	w.write("package.json", `{"scripts": {"test": "node --test"}}`)
	w.write("node_modules/answer/index.js", `require("fs").mkdirSync(__dirname + "/../.cache"); module.exports = 42`)
	w.write("app.test.js", `require("node:test")("answer", () => require("assert").equal(require("answer"), 42))`)
	w.works("command -v npm; npm test", w.path(prefix+"/bin/npm"), "pass 1")
	w.replaceBwrap(oldBwrap)
	w.box = sandbox.New(w.cfg, w)
	w.works("npm test", "pass 1")
	w.host("test ! -e node_modules/.cache")
}

// systemPytest needs nothing from the real home, as a version manager's shim on the PATH would.
const systemPytest = "/usr/bin/pytest"

func TestPytest(t *testing.T) {
	for name, setUp := range map[string]string{
		"user packages": `site=$(python3 -m site --user-site || true)`,
		"project's venv": `python3 -m venv --without-pip --system-site-packages .venv; site=$(echo .venv/lib/*/site-packages)
			printf '#!/bin/sh\nexec "${0%%/*}/python" -m pytest' > .venv/bin/pytest; chmod +x .venv/bin/pytest`,
	} {
		t.Run(name, func(t *testing.T) {
			w := confinedWorld(t)
			w.vars["PATH"] = filepath.Dir(testenv.Need(t, systemPytest)) + ":" + w.vars["PATH"]
			w.host(setUp + `; mkdir -p "$site"; echo 'IS = 42' > "$site/answer.py"`)
			w.write("test_app.py", "import answer\ndef test_answer(tmp_path): assert answer.IS == 42\n")
			w.works("pytest", "1 passed")
		})
	}
}

func TestPytestLeavesNothingToConflictOn(t *testing.T) {
	for _, kind := range []string{"bubblewrap", "none"} {
		t.Run(kind, func(t *testing.T) {
			w := confinedWorld(t)
			w.vars["PATH"] = filepath.Dir(testenv.Need(t, systemPytest)) + ":" + w.vars["PATH"]
			w.cfg.Sandbox.Kind, w.cfg.Home = kind, w.path("~/my home")
			w.write("test_app.py", "def test_nothing(): pass\n")
			f := w.fork(config.CopyOnWrite)
			w.run(f, "pytest", "1 passed")
			w.unchanged(f)
		})
	}
}
