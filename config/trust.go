package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
)

// A Setting is something in a project that takes effect only with the user's trust.
type Setting struct {
	// Key is a key of aetheel.toml, or a definition's file and its key.
	Key   string `json:"key"`
	Value string `json:"value"`
	// Bundle, unless empty, names the settings that are trusted only together.
	Bundle string `json:"bundle,omitempty"`
}

func (s Setting) String() string { return s.Key + " = " + s.Value }

// A TrustReview compares what a project asks for with what the user last trusted.
type TrustReview struct {
	// Kept and Added are the settings that need trust now. A setting with a new value is in both Added and Removed.
	Kept, Added, Removed []Setting

	path   string
	record trustRecord
}

// ReviewTrust covers the project's aetheel.toml as it was loaded, and its definitions in library.
func (c *Config) ReviewTrust(library *Library) TrustReview {
	before := c.readTrust()
	record := trustRecord{Project: c.Project, Settings: c.needingTrust}
	if c.File != "" { // the project's own file has not been read
		record.Settings = before.Settings
	}
	for _, d := range c.agentsNeedingTrust(library) {
		record.Agents = append(record.Agents, c.engineSetting(d))
	}
	review := TrustReview{path: c.trustPath(), record: record}
	then, now := slices.Concat(before.Settings, before.Agents), slices.Concat(record.Settings, record.Agents)
	review.Added, review.Removed = without(now, then), without(then, now)
	review.Kept = without(now, review.Added)
	return review
}

func without(settings, others []Setting) []Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return slices.Contains(others, s) })
}

// Accept trusts exactly the settings in Kept and Added, from the next [Load] on.
func (r TrustReview) Accept() error { return r.record.save(r.path) }

// Trust accepts a [Config.ReviewTrust] of the project as it is.
func (c *Config) Trust() error { return c.ReviewTrust(c.Library()).Accept() }

// Untrusted names what has no effect for want of trust: [Config.Withheld], and keys of the definitions in library.
func (c *Config) Untrusted(library *Library) []string {
	keys := slices.Clone(c.Withheld)
	for _, d := range c.agentsNeedingTrust(library) {
		if !c.TrustsEngine(d) {
			keys = append(keys, c.engineSetting(d).Key)
		}
	}
	return keys
}

// TrustsEngine reports whether a definition's engine was chosen by the user, or shown to them when they gave their trust.
func (c *Config) TrustsEngine(d *Definition) bool {
	if !c.projectChoosesEngine(d) {
		return true
	}
	record := c.readTrust()
	return record.coversFile(d.Source) || slices.Contains(record.Agents, c.engineSetting(d))
}

func (c *Config) projectChoosesEngine(d *Definition) bool {
	for name, t := range c.Subagents.Types {
		if t.Engine != "" && SameName(name, d.Name) {
			return false
		}
	}
	return within(c.Project, d.Source) && !within(c.agentsDir(), d.Source)
}

func (c *Config) agentsNeedingTrust(library *Library) []*Definition {
	return library.filter(func(d *Definition) bool {
		return strings.EqualFold(d.Engine, ClaudeEngine) && c.projectChoosesEngine(d)
	})
}

func (c *Config) engineSetting(d *Definition) Setting {
	file, _ := filepath.Rel(c.Project, d.Source) // the definition is in the project
	return Setting{Key: fmt.Sprintf("%q: engine", filepath.ToSlash(file)), Value: strconv.Quote(strings.ToLower(d.Engine))}
}

// overlayProject is overlay for the project's file. It leaves out the settings that need trust and do not have it.
func (c *Config) overlayProject() error {
	file, err := readSettings(openFolder(c.Project).pathOf(FileName))
	if err != nil {
		return err
	}
	needed := c.keysNeedingTrust(file)
	if len(needed) == 0 {
		return c.apply(file)
	}
	c.needingTrust = file.settings(needed)
	record := c.readTrust()
	if record.coversFile(file.path) {
		return c.apply(file)
	}
	untrusted := record.lacking(c.needingTrust)
	var kept []fileKey
	for _, key := range file.keys {
		name := key.String()
		if !needed[name] || !slices.ContainsFunc(untrusted, func(s Setting) bool { return s.Key == name }) {
			kept = append(kept, key)
			continue
		}
		c.Withheld = append(c.Withheld, name)
		wasTrusted := slices.ContainsFunc(record.Settings, func(s Setting) bool { return s.Key == name })
		if wasTrusted && key.Key[0] == "providers" && key.Key[2] == "base_url" {
			c.movedProviders = append(c.movedProviders, key.Key[1])
		}
		if list := file.grants(name); list != nil {
			*list = slices.DeleteFunc(*list, func(entry string) bool { return slices.Contains(untrusted, grant(name, entry)) })
			if len(*list) > 0 {
				kept = append(kept, key)
			}
		}
	}
	file.keys = kept
	return c.apply(file)
}

// settings returns those with the needed keys, and all others that share a bundle with one.
func (f settingsFile) settings(needed map[string]bool) []Setting {
	bundles := map[string]bool{}
	for _, key := range f.keys {
		if bundle := bundleOf(key.Key); bundle != "" && needed[key.String()] {
			bundles[bundle] = true
		}
	}
	var settings []Setting
	for _, key := range f.keys {
		name, bundle := key.String(), bundleOf(key.Key)
		switch list := f.grants(name); {
		case !needed[name] && !bundles[bundle]:
		case list != nil:
			for _, entry := range *list {
				settings = append(settings, grant(name, entry))
			}
		case key.table:
			settings = append(settings, Setting{name, "{}", bundle})
		default:
			settings = append(settings, Setting{name, spell(valueAt(reflect.ValueOf(f.values).Elem(), key.Key)), bundle})
		}
	}
	return settings
}

// grants returns the list at key if each of its entries is trusted by itself, and otherwise nil.
func (f settingsFile) grants(key string) *[]string {
	switch key {
	case "tools.allow":
		return &f.values.Tools.Allow
	case "sandbox.hosts":
		return &f.values.Sandbox.Hosts
	}
	return nil
}

func grant(key, entry string) Setting { return Setting{Key: key, Value: strconv.Quote(entry)} }

func valueAt(value reflect.Value, key toml.Key) reflect.Value {
	for _, part := range key {
		if value.Kind() == reflect.Map {
			value = value.MapIndex(reflect.ValueOf(part))
		} else {
			value = value.Field(slices.Index(keysOf(value.Type()), part))
		}
	}
	return reflect.Indirect(value)
}

// spell writes a value whole and on one line, with any character that a terminal would not show escaped.
func spell(value reflect.Value) string {
	switch value.Kind() {
	case reflect.String:
		return strconv.Quote(value.String())
	case reflect.Slice:
		items := make([]string, value.Len())
		for i := range items {
			items[i] = spell(value.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return fmt.Sprint(value)
	}
}
