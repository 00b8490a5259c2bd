// Package group keeps the list of chat groups, which every process on the store shares.
package group

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/subpath"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

// A Group is a folder, a memory and the chats that share them. main always exists.
type Group struct {
	Name string `json:"name"`
	// Project is empty if the group works in its own folder.
	Project string `json:"project,omitempty"`
	// Chats are written "service:id".
	Chats []string `json:"chats"`
	// Moved gives the present id of each chat that its service has renumbered. It keeps its first in all addresses.
	Moved map[string]string `json:"moved,omitempty"`
	// ID tells it from an earlier group of the same name, whose conversations and schedules are not its own.
	ID string `json:"id"`
}

var chatForm = regexp.MustCompile(`^(telegram:-?|discord:)(0|[1-9][0-9]{0,19})$`)

func shelf(rt *aetheel.Runtime) persistence.Shelf[Group] {
	return persistence.ShelfOf[Group](rt.Store(), "groups")
}

// removed keeps the last group of each name, since its folder, conversations and forks outlive it under that name.
func removed(rt *aetheel.Runtime) persistence.Shelf[Group] {
	return persistence.ShelfOf[Group](rt.Store(), "removed-groups")
}

// lock keeps every other change to the list waiting, in any process, since a change rewrites a whole group.
func lock(ctx context.Context, rt *aetheel.Runtime) (persistence.Lock, error) {
	for {
		if held, err := rt.Store().TryLock("groups"); held != nil || err != nil {
			return held, err
		}
		if !supervision.Sleep(ctx, 20*time.Millisecond) {
			return nil, context.Cause(ctx)
		}
	}
}

// List returns all groups, by name.
func List(ctx context.Context, rt *aetheel.Runtime) ([]Group, error) {
	all, err := shelf(rt).All(ctx)
	if _, ok := all[config.MainGroup]; !ok {
		all[config.MainGroup] = Group{Name: config.MainGroup, Chats: []string{}}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Group) int { return strings.Compare(a.Name, b.Name) }), err
}

func first(ctx context.Context, rt *aetheel.Runtime, match func(Group) bool) (Group, bool, error) {
	all, err := List(ctx, rt)
	if i := slices.IndexFunc(all, match); i >= 0 && err == nil {
		return all[i], true, nil
	}
	return Group{}, false, err
}

// Find returns the group of that name.
func Find(ctx context.Context, rt *aetheel.Runtime, name string) (Group, error) {
	g, found, err := first(ctx, rt, func(g Group) bool { return strings.EqualFold(g.Name, name) })
	if !found && err == nil {
		err = actors.Misuse("there is no group %.40q: add it with: aetheel group add NAME CHAT", name)
	}
	return g, err
}

// Unbound warns of each [groups.NAME] section whose limits bind nobody, as when its name is misspelt.
func Unbound(ctx context.Context, rt *aetheel.Runtime) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(rt.Config().Groups)) {
		if _, err := Find(ctx, rt, name); err != nil {
			warnings = append(warnings, fmt.Sprintf("[groups.%s] binds nobody: %v", name, err))
		}
	}
	return warnings
}

// OfChat returns the group that a chat belongs to, and false for a chat that is not listed.
func OfChat(ctx context.Context, rt *aetheel.Runtime, chat string) (Group, bool, error) {
	return first(ctx, rt, func(g Group) bool { return g.has(chat) })
}

func (g Group) has(chat string) bool { return slices.Contains(g.Chats, g.First(chat)) }

// First returns the id under which a chat was listed.
func (g Group) First(chat string) string {
	for first, now := range g.Moved {
		if now == chat {
			return first
		}
	}
	return chat
}

// Now returns the id that a listed chat has at present.
func (g Group) Now(chat string) string { return cmp.Or(g.Moved[chat], chat) }

// Move records that a chat has a new id. An id that is already listed stays as it is.
func Move(ctx context.Context, rt *aetheel.Runtime, from, to string) error {
	held, err := lock(ctx, rt)
	if err != nil {
		return err
	}
	defer held.Release()
	g, listed, err := OfChat(ctx, rt, from)
	if !listed {
		return err
	}
	if _, taken, err := OfChat(ctx, rt, to); taken || err != nil {
		return err
	}
	if g.Moved == nil {
		g.Moved = map[string]string{}
	}
	g.Moved[g.First(from)] = to
	return shelf(rt).Put(g.Name, g)
}

// Add puts a chat in a group, and makes the group if it is new. An empty project leaves the group's as it is.
func Add(ctx context.Context, rt *aetheel.Runtime, name, chat, project string) (Group, error) {
	name, chat = strings.ToLower(name), strings.ToLower(chat)
	if err := config.CheckGroupName(name); err != nil {
		return Group{}, &actors.UsageError{Err: err}
	}
	if !chatForm.MatchString(chat) {
		return Group{}, actors.Misuse("%.40q is not a chat: write telegram:ID or discord:ID, as the server's log shows it", chat)
	}
	held, err := lock(ctx, rt)
	if err != nil {
		return Group{}, err
	}
	defer held.Release()
	if other, taken, err := OfChat(ctx, rt, chat); err != nil || taken && other.Name != name {
		return Group{}, cmp.Or(err, actors.Misuse("%s belongs to the group %s", chat, other.Name))
	}
	g, found, err := first(ctx, rt, func(g Group) bool { return g.Name == name })
	if err != nil {
		return g, err
	}
	if !found {
		if err := checkHeir(ctx, rt, name, chat); err != nil {
			return g, err
		}
		g = Group{Name: name, ID: newID()}
	}
	if !g.has(chat) {
		g.Chats = append(g.Chats, chat)
	}
	view, err := rt.In(project, name)
	if err != nil {
		return g, err
	}
	if err := view.Config().CheckProject(); err != nil {
		return g, &actors.UsageError{Err: err}
	}
	if view.Config().Walled() && project != "" && inHome(view.Config()) {
		return g, actors.Misuse("%s is in Aetheel's home, which a group must not see: choose another project", project)
	}
	if project != "" && view.Config().Project != g.Project { // a conversation keeps its project, so the chats need new ones
		g.Project, g.ID = view.Config().Project, newID()
	}
	return g, shelf(rt).Put(name, g)
}

// checkHeir keeps what a removed group has left from a chat that was never in it.
func checkHeir(ctx context.Context, rt *aetheel.Runtime, name, chat string) error {
	former, found, err := removed(rt).Get(ctx, name)
	if !found || former.has(chat) {
		return err
	}
	return actors.Misuse("%s would see the files and conversations of the removed group %s: choose another name, or first add back %s",
		chat, name, former.Now(former.Chats[0]))
}

func inHome(cfg *config.Config) bool {
	home, _ := filepath.EvalSymlinks(cfg.Home)
	rel, inside := subpath.Of(home, cfg.Project)
	return inside && filepath.Join(cfg.Home, rel) != cfg.GroupDir(cfg.Group)
}

func newID() string { return strings.ToLower(rand.Text()[:4]) }

// Remove takes a group off the list, and then cancels its work. Its folder stays. main only loses its chats and its project.
func Remove(ctx context.Context, rt *aetheel.Runtime, name string) error {
	g, err := unlist(ctx, rt, name)
	if err != nil || g.Name == config.MainGroup {
		return err
	}
	open, err := rt.Select(ctx, persistence.Selection{Group: g.Name, Open: true})
	for _, c := range open {
		if _, failure := rt.Cancel(ctx, c.Name); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s is removed, but its conversation %s could not be cancelled: %w", g.Name, c.Name, failure))
		}
	}
	return err
}

func unlist(ctx context.Context, rt *aetheel.Runtime, name string) (Group, error) {
	held, err := lock(ctx, rt)
	if err != nil {
		return Group{}, err
	}
	defer held.Release()
	g, err := Find(ctx, rt, name)
	if err == nil && g.Name != config.MainGroup {
		err = removed(rt).Put(g.Name, g)
	}
	if err == nil {
		_, err = shelf(rt).Delete(g.Name)
	}
	return g, err
}

// Runtime returns the runtime as the group sees it.
func (g Group) Runtime(rt *aetheel.Runtime) (*aetheel.Runtime, error) {
	return rt.In(g.Project, g.Name)
}

// Conversation names the group's conversation with a chat or a thread, or for anything else that is unique to it.
func (g Group) Conversation(with string) string {
	return strings.TrimSuffix(g.Name+"."+g.ID, ".") + "@" + with
}
