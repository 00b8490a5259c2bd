package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A Podman is the real program with storage of its own, which goes with the test.
type Podman struct {
	// Path is a value for PATH on which this podman comes first.
	Path string
	// Image has busybox, and no bash.
	Image string

	t   testing.TB
	dir string
}

// The limits on files and processes are ones that a machine which is itself a container can still grant.
// The network is one that changes nothing in the machine's own.
const containersConf = `[containers]
netns = "slirp4netns"
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
`

// NewPodman makes the image from this machine's files, and pulls nothing. Each of programs, an absolute path, is
// copied in at its own place, with the shared libraries that it needs. "/bin/bash" thus adds the C library too.
func NewPodman(t testing.TB, programs ...string) *Podman {
	t.Helper()
	podman, busybox := Need(t, "podman"), Need(t, "busybox")
	// The folder of t.TempDir has too long a name for Podman's sockets.
	dir, err := os.MkdirTemp("/tmp", "podman") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	p := &Podman{Path: dir + "/bin:/usr/bin:/bin", Image: "localhost/test:1", t: t, dir: dir}
	t.Cleanup(p.remove)
	p.write("containers.conf", containersConf)
	p.write("bin/podman", fmt.Sprintf(`#!/bin/sh
export HOME=%[1]s XDG_RUNTIME_DIR=%[1]s/run CONTAINERS_CONF=%[1]s/containers.conf PATH=%[2]s:/usr/sbin:/usr/bin:/sbin:/bin
exec %[3]s --root %[1]s/storage --runroot %[1]s/run/c --tmpdir %[1]s/run/t --storage-driver vfs "$@"
`, dir, filepath.Dir(Need(t, "runc")), podman))

	p.shell(`mkdir -p run root/bin root/tmp; chmod 700 run; chmod 1777 root/tmp; cp "$1" root/bin/busybox
		for applet in $("$1" --list); do [ -e "root/bin/$applet" ] || ln -s busybox "root/bin/$applet"; done`, busybox)
	for _, program := range append(programs, busybox) {
		libraries, _ := exec.Command("ldd", program).Output() // A static program has none.
		p.shell(`cp -L --parents --remove-destination "$@" root`, append(regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1), program)...)
	}
	p.shell("tar --owner=0 --group=0 -C root -cf image.tar .")
	for _, args := range [][]string{{"import", dir + "/image.tar", p.Image}, {"run", "--rm", "--pull=never", "--network=none", p.Image, "true"}} {
		if out, err := p.command(args...).CombinedOutput(); err != nil {
			Missing(t, fmt.Sprintf("podman does not work here: %v: %s", err, out))
		}
	}
	return p
}

// Run returns the output of a podman command that must succeed.
func (p *Podman) Run(args ...string) string {
	p.t.Helper()
	var complaint strings.Builder
	cmd := p.command(args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("podman %q: %v: %s", args, err, &complaint)
	}
	return string(out)
}

// Containers lists the ids of all that exist, running or not.
func (p *Podman) Containers() []string {
	p.t.Helper()
	return strings.Fields(p.Run("ps", "--all", "--quiet"))
}

func (p *Podman) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.dir+"/bin/podman", args...)
	cmd.Env = []string{}
	return cmd
}

func (p *Podman) write(name, content string) {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.t.Fatal(err)
	}
	// A child writes it: had this process the file open while another test forks, it could not be run.
	p.shell(`printf %s "$2" > "$1"; chmod 700 "$1"`, path, content)
}

func (p *Podman) shell(script string, args ...string) {
	cmd := exec.Command("/bin/sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v: %s", script, err, out)
	}
}

// remove also ends the process with which a rootless Podman holds its namespace.
func (p *Podman) remove() {
	ids, _ := p.command("ps", "--all", "--quiet").Output() // It may not work at all.
	for id := range strings.FieldsSeq(string(ids)) {
		p.t.Errorf("the container %s was left behind", id)
		_ = p.command("rm", "--force", "--time=0", id).Run()
	}
	_ = p.command("rmi", "--force", p.Image).Run()
	p.shell(`for file in $(find run -name pause.pid); do kill "$(cat "$file")" || :; done; chmod -R u+rwX . || :`)
	_ = os.RemoveAll(p.dir) // Podman may still be tidying up after a container.
}
