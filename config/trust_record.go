package config

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A trustRecord holds what the user was shown when they last trusted a project.
type trustRecord struct {
	Project string `json:"project"`
	// Settings are from aetheel.toml, and Agents from definitions.
	Settings []Setting `json:"settings"`
	Agents   []Setting `json:"agents"`

	// folderTrusted is set only for a record in the first format, which names a folder and no settings. It is when
	// that record was written.
	folderTrusted time.Time
}

func (c *Config) trustPath() string {
	return filepath.Join(c.Home, "trusted", fmt.Sprintf("%x", sha256.Sum256([]byte(c.Project))))
}

// readTrust returns an empty record in place of one that is missing or unreadable, so that the user is asked again.
func (c *Config) readTrust() trustRecord {
	info, err := os.Stat(c.trustPath())
	if err != nil {
		return trustRecord{}
	}
	data, err := os.ReadFile(c.trustPath())
	if string(data) == c.Project+"\n" {
		return trustRecord{folderTrusted: info.ModTime()}
	}
	var record trustRecord
	if err != nil || json.Unmarshal(data, &record) != nil {
		return trustRecord{}
	}
	return record
}

// save replaces the record in one step, since other processes may be reading it.
func (r trustRecord) save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	defer os.Remove(draft)
	if err := writeSynced(draft, os.O_EXCL, string(data)+"\n"); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// lacking returns the settings that the record does not cover: new ones, and all of a bundle in which any has been
// added, changed or removed.
func (r trustRecord) lacking(settings []Setting) []Setting {
	added := without(settings, r.Settings)
	changed := map[string]bool{}
	for _, s := range slices.Concat(added, without(r.Settings, settings)) {
		changed[s.Bundle] = s.Bundle != ""
	}
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return !changed[s.Bundle] && !slices.Contains(added, s) })
}

// coversFile reports whether a record in the first format is newer than the file, and than any link in its place.
func (r trustRecord) coversFile(path string) bool {
	if r.folderTrusted.IsZero() {
		return false
	}
	for _, stat := range []func(string) (os.FileInfo, error){os.Lstat, os.Stat} {
		if info, err := stat(path); err != nil || info.ModTime().After(r.folderTrusted) {
			return false
		}
	}
	return true
}

// upgradeTrust rewrites a record in the first format as the settings that it covers now. From then on, the times of
// files play no part.
func (c *Config) upgradeTrust() error {
	if c.readTrust().folderTrusted.IsZero() {
		return nil
	}
	record := trustRecord{Project: c.Project}
	if len(c.Withheld) == 0 {
		record.Settings = c.needingTrust
	}
	for _, d := range c.agentsNeedingTrust(c.Library()) {
		if c.TrustsEngine(d) {
			record.Agents = append(record.Agents, c.engineSetting(d))
		}
	}
	if err := record.save(c.trustPath()); err != nil {
		return fmt.Errorf("upgrade the record of trust: %w", err)
	}
	return nil
}
