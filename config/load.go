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
		return c, c.overlay(src.File, true)
	}
	for _, dir := range slices.Compact([]string{c.Home, c.Project}) {
		if dir != c.Home {
			c.homes = c.Clone()
		}
		err := c.overlay(openFolder(dir).pathOf(FileName), dir == c.Home || c.trusted())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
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

// overlay sets each key that a file gives, and leaves the others as they are.
func (c *Config) overlay(path string, trusted bool) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	layer := Default()
	meta, err := toml.Decode(text, layer)
	if err != nil {
		return fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	for name, hook := range layer.Webhooks {
		if hook.Schema != "" && !filepath.IsAbs(hook.Schema) {
			hook.Schema = filepath.Join(filepath.Dir(path), hook.Schema)
			layer.Webhooks[name] = hook
		}
	}
	spelt := spellings{}
	for _, written := range meta.Keys() { // all of them first, as one may spoil what was decoded for another
		if _, err := spelt.canonical(written, meta.Type(written...) == "Hash"); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	for _, written := range meta.Keys() {
		key, _ := spelt.canonical(written, meta.Type(written...) == "Hash")
		layer := c.rename(key, layer)
		switch table := meta.Type(written...) == "Hash"; {
		case table && trusted:
			c.switchOn(key)
		case table:
		case !trusted && c.needsTrust(key, layer):
			c.Withheld = append(c.Withheld, key.String())
		default:
			c.switchOn(key)
			if c.homes != nil {
				c.ownKeys = append(c.ownKeys, key)
			}
			assign(reflect.ValueOf(c).Elem(), reflect.ValueOf(layer).Elem(), key)
		}
	}
	if err := c.validate(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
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

// assign copies the value at key. The lists of rules add up, so that no layer lifts another's denial.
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
		to, from = to.Field(i), from.Field(i)
		if slices.Contains([]string{"allow", "approve", "deny", "disallowed_tools"}, key[0]) {
			from = reflect.AppendSlice(to, from)
		}
		assign(to, from, key[1:])
	}
}
