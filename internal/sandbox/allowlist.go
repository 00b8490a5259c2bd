package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/internal/subpath"
)

// keyStores hold keys and credentials wherever they are, as in the copy of a home.
const keyStores = ".ssh .gnupg .aws .azure .kube .password-store .netrc .git-credentials"

// knownPlaces hold keys too, or let a program out of its container, as a runtime's socket does.
const knownPlaces = `/proc /sys /dev /run /var/run /etc/ssh /etc/shadow /etc/ssl/private /var/lib/docker /var/lib/containers
	~/.aetheel ~/.claude ~/.config/gcloud ~/.config/gh ~/.cargo/credentials.toml ~/.local/share/keyrings ~/Library/Keychains
	~/.docker ~/.config/containers ~/.local/share/containers ~/.colima ~/.lima ~/.orbstack ~/.rd`

// vet says why a container may not have these mounts. It goes by where their links lead.
func (s *Sandbox) vet(mounts []share, project string) error {
	if len(mounts) == 0 {
		return nil
	}
	allowed, err := s.allowed()
	if err != nil {
		return err
	}
	for _, m := range mounts {
		if err := s.forbidden(m.source, project); err != nil {
			return fmt.Errorf("[sandbox] mounts: %s is refused, whatever the allowlist says: %w", m.dest, err)
		}
		if !slices.ContainsFunc(allowed, func(a share) bool { return subpath.Inside(a.source, m.source) && (a.writable || !m.writable) }) {
			return fmt.Errorf("[sandbox] mounts: %s is not allowed in a container; to allow it, add the line %s to %s", m.dest, m.entry(), s.cfg.AllowlistPath())
		}
	}
	return nil
}

// allowed resolves the allowlist. An entry inside a writable one is dropped: a command could have made it a link.
func (s *Sandbox) allowed() ([]share, error) {
	entries, err := s.cfg.Allowlist()
	all := s.existing(entries, "/")
	return slices.DeleteFunc(slices.Clone(all), func(a share) bool {
		_, exposed := a.exposedTo(all)
		return exposed
	}), err
}

func (m share) entry() string {
	if m.writable {
		return m.source + ":rw"
	}
	return m.source + ":ro"
}

func (s *Sandbox) forbidden(source, project string) error {
	if info, err := os.Stat(source); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return errors.New("it is neither a folder nor a regular file")
	}
	if overlaps(source, project) {
		return errors.New("it holds the project, which commands see through the fork")
	}
	for _, place := range s.guardedPlaces() {
		if overlaps(source, resolved(place)) {
			return fmt.Errorf("it would show %s", place)
		}
	}
	for name := range strings.FieldsSeq(keyStores) {
		if strings.Contains(strings.ToLower(source)+"/", "/"+name+"/") || exists(filepath.Join(source, name)) {
			return fmt.Errorf("it would show %s, a place for keys", name)
		}
	}
	if s.policy.Hidden(filepath.Base(source)) {
		return errors.New("files of that name are hidden")
	}
	return nil
}

func (s *Sandbox) guardedPlaces() []string {
	places := []string{s.cfg.Home, s.cfg.AllowlistPath()}
	for name := range strings.FieldsSeq(keyStores) {
		places = append(places, filepath.Join(s.userHome(), name))
	}
	for place := range strings.FieldsSeq(knownPlaces) {
		places = append(places, strings.Replace(place, "~", s.userHome(), 1))
	}
	for name := range strings.FieldsSeq("XDG_RUNTIME_DIR DOCKER_HOST DOCKER_CONFIG CONTAINER_HOST SSH_AUTH_SOCK GNUPGHOME") {
		if path := strings.TrimPrefix(s.cfg.Getenv(name), "unix://"); filepath.IsAbs(path) {
			places = append(places, path)
		}
	}
	return places
}

// overlaps reports whether one path is or holds the other, on a file system that ignores letter case too.
func overlaps(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	return subpath.Inside(a, b) || subpath.Inside(b, a)
}
