package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ApprovedHosts returns the hosts that the user has answered "always" to, in this project and group.
func (c *Config) ApprovedHosts() ([]string, error) {
	text, err := readText(c.approvedHostsPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for line := range strings.Lines(text) {
		name, _, _ := strings.Cut(line, "#")
		names = append(names, strings.Fields(name)...)
	}
	return names, err
}

// ApproveHost adds to [Config.ApprovedHosts], and returns once that is on disk.
func (c *Config) ApproveHost(name string) error {
	// The first newline keeps the entry apart from a last line that an editor has left open.
	return writeSynced(c.approvedHostsPath(), os.O_APPEND, fmt.Sprintf("\n%s # in %q\n", name, c.Project))
}

func (c *Config) approvedHostsPath() string {
	return filepath.Join(c.Home, "hosts", fmt.Sprintf("%x", sha256.Sum256([]byte(c.Project+"\x00"+c.Group))))
}
