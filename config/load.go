package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// FileName is the name of the settings file, in the home and in a project.
const FileName = "aetheel.toml"

// Source says where [Load] looks.
type Source struct {
	// Project is the folder to work in; empty means the current one.
	Project string
	// File, unless empty, is read in place of the home's and the project's files.
	File string
	// Getenv finds the home ($AETHEEL_HOME, else ~/.aetheel) and, later, keys.
	Getenv func(string) string
}

// Load lays the project's aetheel.toml over the home's, and that over the defaults. Neither need exist.
func Load(src Source) (*Config, error) {
	c := Default()
	c.Getenv = src.Getenv
	if c.Home = src.Getenv("AETHEEL_HOME"); c.Home == "" && c.userHome() != "" {
		c.Home = filepath.Join(c.userHome(), ".aetheel")
	}
	c.Project = cmp.Or(src.Project, ".")
	if err := c.locate(); err != nil {
		return nil, err
	}
	if src.File != "" {
		c.File, _ = realPath(src.File) // reading it says what is wrong
		return c, c.overlay(src.File)
	}
	if err := c.overlay(openFolder(c.Home).pathOf(FileName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if c.Project == c.Home {
		return c, nil
	}
	c.homes = c.Clone()
	if err := c.overlayProject(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := c.upgradeTrust(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) userHome() string { return cmp.Or(c.Getenv("HOME"), c.Getenv("USERPROFILE")) }

// locate makes Home and Project absolute.
func (c *Config) locate() (err error) {
	if c.Home == "" {
		return errors.New("there is no home for the journal: set AETHEEL_HOME or HOME")
	}
	if c.Home, err = filepath.Abs(c.Home); err != nil {
		return err
	}
	if c.Project, err = realPath(cmp.Or(c.Project, ".")); err != nil {
		return fmt.Errorf("project: %w", err)
	}
	if info, err := os.Stat(c.Project); err != nil || !info.IsDir() {
		return fmt.Errorf("project %s is not a folder", c.Project)
	}
	return nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// A settingsFile is an aetheel.toml that has been read.
type settingsFile struct {
	path   string
	values *Config
	// keys are those that it sets, in its order and their canonical spelling.
	keys []fileKey
}

type fileKey struct {
	toml.Key
	// table marks the heading of a section, which has no value.
	table bool
}

func readSettings(path string) (settingsFile, error) {
	file := settingsFile{path: path, values: Default()}
	text, err := readText(path)
	if err != nil {
		return file, err
	}
	meta, err := toml.Decode(text, file.values)
	if err != nil {
		return file, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	for name, hook := range file.values.Webhooks {
		if hook.Schema != "" && !filepath.IsAbs(hook.Schema) {
			hook.Schema = filepath.Join(filepath.Dir(path), hook.Schema)
			file.values.Webhooks[name] = hook
		}
	}
	spelt := spellings{}
	for _, written := range meta.Keys() {
		table := meta.Type(written...) == "Hash"
		key, err := spelt.canonical(written, table)
		if err != nil {
			return file, fmt.Errorf("%s: %w", path, err)
		}
		if !table || switchesOn(key) {
			file.keys = append(file.keys, fileKey{key, table})
		}
	}
	return file, nil
}

// switchesOn reports whether a section's heading has an effect even with no key under it.
func switchesOn(heading toml.Key) bool {
	return heading[0] == "cluster" || heading[0] == "channels" && len(heading) > 1
}

// overlay sets each key that one of the user's own files gives, and leaves the others as they are.
func (c *Config) overlay(path string) error {
	file, err := readSettings(path)
	if err != nil {
		return err
	}
	return c.apply(file)
}

func (c *Config) apply(file settingsFile) error {
	for _, key := range file.keys {
		c.set(key, file.values)
	}
	if err := c.validate(); err != nil {
		return fmt.Errorf("%s: %w", file.path, err)
	}
	return nil
}

// set gives one key the value that it has in layer.
func (c *Config) set(k fileKey, layer *Config) {
	c.switchOn(k.Key)
	if k.table {
		return
	}
	key := slices.Clone(k.Key)
	layer = c.rename(key, layer)
	if c.homes != nil {
		c.ownKeys = append(c.ownKeys, key)
	}
	assign(reflect.ValueOf(c).Elem(), reflect.ValueOf(layer).Elem(), key)
}

// rename gives the type that key is about the name under which it has settings already, so that they add up. It returns
// a layer that has it under that name.
func (c *Config) rename(key toml.Key, layer *Config) *Config {
	if !isType(key) {
		return layer
	}
	for name := range c.Subagents.Types {
		if SameName(name, key[2]) {
			layer = new(*layer)
			layer.Subagents.Types, key[2] = map[string]Type{name: layer.Subagents.Types[key[2]]}, name
			break
		}
	}
	return layer
}

func isType(key toml.Key) bool { return len(key) > 2 && key[0] == "subagents" && key[1] == "types" }

// keysOf lists a section's keys by field index.
func keysOf(section reflect.Type) []string {
	keys := make([]string, section.NumField())
	for i := range keys {
		keys[i] = section.Field(i).Tag.Get("toml")
	}
	return keys
}

// spellings holds how a file has written the path of each named section, by its canonical form.
type spellings map[string]string

// canonical spells a key in lower case, or names the valid key that is nearest to it.
func (s spellings) canonical(written toml.Key, isTable bool) (toml.Key, error) {
	key, t := slices.Clone(written), reflect.TypeFor[Config]()
	for depth, part := range written {
		if t.Kind() == reflect.Map {
			section, now := key[:depth+1].String(), written[:depth+1].String()
			if s[section] = cmp.Or(s[section], now); s[section] != now { // the decoder would keep only one
				return nil, fmt.Errorf("[%s] is also written [%s]: use one spelling", s[section], now)
			}
			t = t.Elem()
			continue
		}
		if t.Kind() != reflect.Struct {
			return nil, fmt.Errorf("%s takes a value, not a table", written[:depth])
		}
		keys := keysOf(t)
		key[depth] = strings.ToLower(part)
		i := slices.Index(keys, key[depth])
		if i < 0 || part == "-" {
			return nil, fmt.Errorf("unknown key %s: %s", written[:depth+1], suggest(part, keys))
		}
		t = t.Field(i).Type
	}
	switch {
	case t.Kind() == reflect.Map && !isTable:
		return nil, fmt.Errorf("%s must be a table, as in [%[1]s.NAME]", written)
	case t.Kind() == reflect.Struct && !isTable:
		return nil, fmt.Errorf("%s must be a table, as in [%[1]s]", written)
	}
	return key, nil
}

func suggest(part string, keys []string) string {
	for field := range reflect.TypeFor[Config]().Fields() {
		if section := field.Tag.Get("toml"); field.Type.Kind() == reflect.Struct && slices.Contains(keysOf(field.Type), part) {
			return fmt.Sprintf("it belongs under [%s]", section)
		}
	}
	return fmt.Sprintf("did you mean %s?", nearest(part, slices.DeleteFunc(keys, func(k string) bool { return k == "-" })))
}

// assign copies the value at key. The lists of rules add up, so that no layer lifts another's denial. So do
// the hosts of [sandbox], which a type's or a group's replace.
func assign(to, from reflect.Value, key toml.Key) {
	switch {
	case len(key) == 0:
		to.Set(from)
	case to.Kind() == reflect.Map:
		name, entry := reflect.ValueOf(key[0]), reflect.New(to.Type().Elem()).Elem()
		if to.IsNil() {
			to.Set(reflect.MakeMap(to.Type()))
		}
		if old := to.MapIndex(name); old.IsValid() {
			entry.Set(old)
		}
		assign(entry, from.MapIndex(name), key[1:])
		to.SetMapIndex(name, entry)
	default:
		i := slices.Index(keysOf(to.Type()), key[0])
		addsUp := slices.Contains([]string{"allow", "approve", "deny", "disallowed_tools"}, key[0]) ||
			key[0] == "hosts" && to.Type() == reflect.TypeFor[Sandbox]()
		to, from = to.Field(i), from.Field(i)
		if addsUp {
			from = reflect.AppendSlice(to, from)
		}
		assign(to, from, key[1:])
	}
}
