package command

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/aetheel/aetheel/cmd/internal/group"
)

func groupCommands() []Command {
	return []Command{
		{
			Name: "group add", Args: "NAME CHAT", Summary: "Put a chat, such as telegram:123, in a new or existing group", Run: addGroup,
			Flags: []Flag{{Name: "project", Usage: "the folder that the group works in, in place of its own"}},
		},
		{Name: "group list", Summary: "List the groups and their chats", Reports: true, Run: listGroups},
		{Name: "group remove", Args: "NAME", Summary: "Stop listening to a group's chats, and cancel its work", Run: func(ctx context.Context, c *Call) (Output, error) {
			name := strings.ToLower(c.Args[0])
			return says("Removed %s. Its files and memory stay in %s.", name, c.Config().GroupDir(name)), group.Remove(ctx, c.Runtime, name)
		}},
	}
}

func addGroup(ctx context.Context, c *Call) (Output, error) {
	project := c.Flags["project"]
	if project != "" && !filepath.IsAbs(project) {
		project = filepath.Join(c.Config().Project, project)
	}
	g, err := group.Add(ctx, c.Runtime, c.Args[0], c.Args[1], project)
	return says("%s is in the group %s, which works in %s.", c.Args[1], g.Name, c.folderOf(g)), err
}

func listGroups(ctx context.Context, c *Call) (Output, error) {
	groups, err := group.List(ctx, c.Runtime)
	var rows [][]string
	for _, g := range groups {
		var chats []string
		for _, chat := range g.Chats {
			chats = append(chats, g.Now(chat))
		}
		rows = append(rows, []string{g.Name, cmp.Or(strings.Join(chats, ", "), "none"), c.folderOf(g)})
	}
	return Output{Report: groups, Text: c.columns("", []string{"GROUP", "CHATS", "PROJECT"}, rows)}, err
}

func (c *Call) folderOf(g group.Group) string { return cmp.Or(g.Project, c.Config().GroupDir(g.Name)) }
