//go:build unix

package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Postgres is a PostgreSQL server that lasts as long as its test.
type Postgres struct {
	// Port is on loopback, and on the hosts that it was started with.
	Port int

	t         testing.TB
	bin, dir  string
	hosts     string
	owner     *syscall.Credential
	server    *exec.Cmd
	databases atomic.Int32
}

// NewPostgres starts a server that trusts whoever connects, or gives the test up as [Missing] does. It flushes to
// disk only for a benchmark: a restart of the server alone does not show the difference.
func NewPostgres(t testing.TB, hosts ...string) *Postgres {
	t.Helper()
	p := &Postgres{Port: FreePort(t), t: t, hosts: strings.Join(append(hosts, "127.0.0.1"), ",")}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if initdb, err := exec.LookPath("initdb"); err == nil {
		found = append(found, initdb)
	}
	if len(found) == 0 {
		Missing(t, "PostgreSQL is not installed")
	}
	initdb, err := filepath.EvalSymlinks(found[len(found)-1])
	p.must(err)
	p.bin = filepath.Dir(initdb)
	p.dir, err = os.MkdirTemp("", "aetheel-postgres-") //nolint:usetesting // another user must be able to enter it
	p.must(err)
	t.Cleanup(func() {
		p.Stop()
		_ = os.RemoveAll(p.dir)
	})
	if os.Geteuid() == 0 { // it refuses to run as root
		nobody, err := user.Lookup("nobody")
		p.must(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		p.must(os.Chown(p.dir, uid, gid))
	}
	p.run("initdb", "-D", "data", "-U", "postgres", "-E", "UTF8", "-A", "trust", "--no-locale", "--no-sync")
	const access = "host all postgres all trust\nhost all all all scram-sha-256\n"
	p.must(os.WriteFile(filepath.Join(p.dir, "data", "pg_hba.conf"), []byte(access), 0o600))
	p.Start()
	return p
}

func (p *Postgres) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal("PostgreSQL:", err)
	}
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	cmd.Env = []string{"LC_ALL=C", "PGHOST=127.0.0.1", "PGPORT=" + strconv.Itoa(p.Port), "PGUSER=postgres"}
	return cmd
}

func (p *Postgres) run(program string, args ...string) string {
	p.t.Helper()
	out, err := p.command(program, args...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v: %s", program, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Start returns once the server answers.
func (p *Postgres) Start() {
	p.t.Helper()
	log, err := os.OpenFile(filepath.Join(p.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	p.must(err)
	defer log.Close()
	_, measured := p.t.(*testing.B)
	p.server = p.command("postgres", "-D", "data", "-h", p.hosts, "-k", "", "-c", "shared_buffers=32MB", "-c", fmt.Sprint("fsync=", measured))
	p.server.Stderr = log
	p.must(p.server.Start())
	for began := time.Now(); p.command("pg_isready").Run() != nil; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			text, _ := os.ReadFile(log.Name())
			p.t.Fatalf("PostgreSQL did not start: %s", text)
		}
	}
}

// Stop ends the server as a crash would, so that it recovers from its log at the next Start.
func (p *Postgres) Stop() {
	if p.server != nil && p.server.Process != nil {
		_ = p.server.Process.Signal(syscall.SIGQUIT)
		_ = p.server.Wait()
	}
	p.server = nil
}

// SQL runs a statement as the superuser, and returns what it prints.
func (p *Postgres) SQL(statement string) string {
	p.t.Helper()
	return p.run("psql", "-XAtc", statement)
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase() string {
	p.t.Helper()
	name := fmt.Sprint("test", p.databases.Add(1))
	p.SQL("CREATE DATABASE " + name)
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", p.Port, name)
}

var ports atomic.Int32

// FreePort returns a loopback port that nothing listens on. It lies below those that the system hands to clients, so
// none of them takes it while its server is down.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := 10000 + (os.Getpid()*211+int(ports.Add(1)))%20000
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}
