package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
)

type opencode struct{}

// A permission that is left at "ask" would end an unattended run. A denied one is a tool error, as in Aetheel.
const opencodeSettings = `{
	"model": "eval/model", "enabled_providers": ["eval"],
	"autoupdate": false, "share": "disabled", "lsp": false, "formatter": false,
	"permission": {"webfetch": "deny", "websearch": "deny", "external_directory": "deny", "doom_loop": "allow"},
	"provider": {"eval": {
		"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": %q},
		"models": {"model": {"limit": {"context": %d, "output": %d}}}
	}}
}`

func opencodeDatabase(w workspace) string { return filepath.Join(w.home(), "opencode.db") }

func (opencode) launch(executable string, j job) launch {
	// Without a title, opencode would spend a turn on making one. The prompt is piped, as it quotes an argument.
	args := []string{executable, "run", "--pure", "--title", "eval"}
	return launch{
		args:  j.workspace.confine(args),
		stdin: j.prompt,
		env: []string{
			"OPENCODE_DB=" + opencodeDatabase(j.workspace),
			"OPENCODE_DISABLE_AUTOUPDATE=1",
			"OPENCODE_DISABLE_MODELS_FETCH=1",
			"OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
			"OPENCODE_DISABLE_LSP_DOWNLOAD=1",
			"OPENCODE_DISABLE_CLAUDE_CODE=1",
			"OPENCODE_DISABLE_EXTERNAL_SKILLS=1",
		},
		home: files{
			".config/opencode/opencode.json": fmt.Sprintf(opencodeSettings, j.baseURL, j.window, j.replyTokens),
			// opencode downloads its plugin library at each start, unless these two say that it is installed.
			".config/opencode/node_modules/.keep": "",
			".config/opencode/package-lock.json":  `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`,
		},
	}
}

type opencodePart struct {
	Type, Text, Tool, CallID string
	State                    struct{ Status, Output, Error string }
}

const opencodeParts = `SELECT session.id, session.parent_id IS NOT NULL, json_extract(message.data, '$.role'), part.data
	FROM part JOIN message ON message.id = part.message_id JOIN session ON session.id = part.session_id
	ORDER BY part.id`

// read uses the database, since opencode's output leaves out the subagents' calls.
func (opencode) read(w workspace, _ []byte) (record, error) {
	var r record
	subagents := map[string]bool{}
	err := eachRow(opencodeDatabase(w), opencodeParts, func(rows *sql.Rows) error {
		var session, role string
		var isSubagent bool
		var data []byte
		if err := rows.Scan(&session, &isSubagent, &role, &data); err != nil {
			return err
		}
		var part opencodePart
		if err := json.Unmarshal(data, &part); err != nil {
			return err
		}
		if isSubagent && role == "assistant" {
			subagents[session] = true
		}
		switch {
		case part.Type == "text" && role == "assistant" && !isSubagent:
			r.answer = part.Text
		case part.Type == "tool" && (part.State.Status == "completed" || part.State.Status == "error"):
			// A call with an unknown name or bad arguments is handed to a tool named "invalid", which succeeds.
			failed := part.State.Status == "error" || part.Tool == "invalid"
			r.outcomes = append(r.outcomes, outcome{callID: part.CallID, failed: failed, text: part.State.Output + part.State.Error})
		}
		return nil
	})
	r.subagents = len(subagents)
	return r, err
}
