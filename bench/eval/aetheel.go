package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
)

type aetheel struct{}

const aetheelSettings = `[model]
default = "eval/model"
idle_timeout_seconds = %d

[tools]
deny = ["WebFetch"]

[providers.eval]
base_url = %q
api = "chat"

[providers.eval.models.model]
context_window = %d
max_output_tokens = %d
`

// launch does not confine Aetheel, which puts its commands in a sandbox of its own.
func (aetheel) launch(executable string, j job) launch {
	args := []string{executable, "run"}
	if j.workspace.unconfined {
		args = append(args, "--yes")
	}
	settings := fmt.Sprintf(aetheelSettings, int(j.timeout.Seconds())+1, j.baseURL, j.window, j.replyTokens)
	return launch{args: append(args, "--", j.prompt), home: files{".aetheel/aetheel.toml": settings}}
}

// journalEvent has the fields of the three events that concern tool calls.
type journalEvent struct {
	// Of "replied".
	Message struct{ Calls []struct{ ID string } }
	// Of "returned". Call counts an agent's calls from zero, and is negative for one that a tool made.
	Call   int
	Failed bool
	Text   string
}

// read takes the outcomes from the journal, which has the subagents' as well.
func (aetheel) read(w workspace, stdout []byte) (record, error) {
	r := record{answer: strings.TrimSpace(string(stdout))}
	callIDs := map[string][]string{}
	thinkers := map[string]bool{}
	const query = `SELECT actor, type, payload FROM events WHERE type IN ('replied', 'use', 'returned') ORDER BY seq`
	err := eachRow(filepath.Join(w.home(), ".aetheel", "aetheel.db"), query, func(rows *sql.Rows) error {
		var actor, kind string
		var payload []byte
		if err := rows.Scan(&actor, &kind, &payload); err != nil {
			return err
		}
		var event journalEvent
		if err := json.Unmarshal(payload, &event); err != nil {
			return err
		}
		switch {
		case kind == "replied":
			thinkers[actor] = true
			for _, call := range event.Message.Calls {
				callIDs[actor] = append(callIDs[actor], call.ID)
			}
		case kind == "use":
			// The runtime made this call and not the model, but it takes a number too.
			callIDs[actor] = append(callIDs[actor], "")
		case event.Call >= len(callIDs[actor]):
			return fmt.Errorf("the journal has a result for call %d of %q, but not the call", event.Call, actor)
		case event.Call >= 0:
			r.outcomes = append(r.outcomes, outcome{callID: callIDs[actor][event.Call], failed: event.Failed, text: event.Text})
		}
		return nil
	})
	r.subagents = max(len(thinkers)-1, 0)
	return r, err
}
