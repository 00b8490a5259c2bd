package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var errRelativeHome = errors.New("the sandbox needs an absolute path for Aetheel's home")

// cache makes a folder under the cache in Aetheel's home.
func (s *Sandbox) cache(name string) (string, error) {
	if !filepath.IsAbs(s.cfg.Home) {
		return "", errRelativeHome
	}
	dir := filepath.Join(s.cfg.Home, "cache", name)
	return dir, os.MkdirAll(dir, 0o700)
}

// scratch makes an empty folder, for the caller to remove.
func (s *Sandbox) scratch() (string, error) {
	parent, err := s.cache("scratch")
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "")
}

func (s *Sandbox) buildCache(kind, project string) (string, error) {
	if s.cfg.Walled() { // it may share its project with the owner, whose builds it must not read or poison
		project += "\x00" + s.cfg.Group
	}
	key := sha256.Sum256([]byte(project))
	return s.cache(fmt.Sprintf("%s/%x", kind, key[:8]))
}

// cacheVariables keep what tools cache out of the fork, where it would conflict with another fork's.
func cacheVariables(dir string) []string {
	env := []string{"PYTHONDONTWRITEBYTECODE=1", fmt.Sprintf("PYTEST_ADDOPTS=-o %q", "cache_dir="+dir+"/pytest")}
	for name := range strings.FieldsSeq("GOCACHE GOLANGCI_LINT_CACHE npm_config_cache PIP_CACHE_DIR UV_CACHE_DIR CCACHE_DIR") {
		env = append(env, name+"="+dir+"/"+strings.ToLower(name))
	}
	return env
}
