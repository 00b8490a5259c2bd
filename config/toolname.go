package config

import (
	"slices"
	"strings"
)

// workTools are the built-in tools that a definition grants or withholds by name.
var workTools = []string{"Read", "Glob", "Grep", "Write", "Edit", "Bash", "WebFetch", "WebSearch", "Delegate", "Remember"}

// builtInTools adds those that come with Delegate, with the bus or with the program.
var builtInTools = append([]string{"Join", "Cancel", "Team", "Agents", "SendMessage", "Ask", "Broadcast", "Schedule"}, workTools...)

// toolAliases are other programs' names for the built-in tools, folded.
var toolAliases = map[string]string{
	"readfile":  "Read",
	"writefile": "Write",
	"editfile":  "Edit", "multiedit": "Edit", "patch": "Edit", "applypatch": "Edit", "strreplace": "Edit",
	"shell": "Bash", "runcommand": "Bash", "runshellcommand": "Bash", "executecommand": "Bash",
	"task": "Delegate", "agent": "Delegate", "subagent": "Delegate",
}

// ToolNames are the names of the tools that a program has registered. Calls, definitions and rules all find their
// tool with [ToolNames.Resolve], so a denial holds under every spelling.
type ToolNames []string

// Resolve returns the name of the tool that is meant. Letter case, _ and - do not count, and a registered tool goes
// before an alias. A name that it does not know stays as it is.
func (registered ToolNames) Resolve(name string) string {
	name = strings.TrimPrefix(strings.TrimSpace(name), "functions.") // how OpenAI's models see their tools
	if slices.Contains(registered, name) || slices.Contains(builtInTools, name) {
		return name
	}
	folded := fold(name)
	for _, tool := range slices.Concat(registered, builtInTools) {
		if fold(tool) == folded {
			return tool
		}
	}
	if tool, ok := toolAliases[folded]; ok {
		return tool
	}
	return name
}

// entry resolves the tool in an entry of a definition, which may have a pattern.
func (registered ToolNames) entry(entry string) string {
	name, pattern, hasPattern := strings.Cut(entry, "(")
	name = registered.Resolve(name)
	if server, all := strings.CutSuffix(name, "_*"); all && !strings.HasPrefix(name, "mcp__") {
		name = "mcp__" + server // OpenCode's way to name a whole server
	}
	if hasPattern {
		return name + "(" + pattern
	}
	return name
}

// entries keeps the difference between nil, which is every tool, and an empty list.
func (registered ToolNames) entries(entries []string) []string {
	if entries == nil {
		return nil
	}
	names := []string{}
	for _, entry := range entries {
		words := []string{entry}
		if !slices.Contains(workTools, registered.entry(entry)) { // such as "Web Fetch"
			words, _ = splitOutsideParentheses(strings.ReplaceAll(entry, " (", "("), " \t")
		}
		for _, word := range words {
			if name := registered.entry(word); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
