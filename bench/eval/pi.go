package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
)

type pi struct{}

const piModels = `{"providers": {"eval": {
	"baseUrl": %q, "api": "openai-completions", "apiKey": "none",
	"compat": {"supportsDeveloperRole": false, "supportsStore": false},
	"models": [{"id": "model", "contextWindow": %d, "maxTokens": %d}]
}}}`

// By default pi keeps 16,384 tokens free, so in a small window it would compact after every turn.
const piSettings = `{"compaction": {"reserveTokens": %d, "keepRecentTokens": %d}}`

func (pi) launch(executable string, j job) launch {
	return launch{
		args: j.workspace.confine([]string{executable, "--mode", "json", "--no-session", "--model", "eval/model", j.prompt}),
		env:  []string{"PI_OFFLINE=1", "PI_TELEMETRY=0"},
		home: files{
			".pi/agent/models.json":   fmt.Sprintf(piModels, j.baseURL, j.window, j.replyTokens),
			".pi/agent/settings.json": fmt.Sprintf(piSettings, min(16384, j.window/8), min(20000, j.window/4)),
		},
	}
}

type piEvent struct {
	Type       string
	Message    message
	ToolCallID string
	ToolName   string
	IsError    bool
	Result     struct{ Content content }
}

// piCommandRan matches the results that pi flags as errors although the command ran. The other programs do not.
var piCommandRan = regexp.MustCompile(`Command (exited with code \d+|timed out after \S+ seconds.*)\s*$`)

func (pi) read(_ workspace, stdout []byte) (record, error) {
	var r record
	for line := range bytes.Lines(stdout) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // pi was killed as it wrote this line
		}
		var event piEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return r, fmt.Errorf("%w in %.200s", err, line)
		}
		switch {
		case event.Type == "message_end" && event.Message.Role == "assistant":
			r.answer = string(event.Message.Content)
		case event.Type == "tool_execution_end":
			text := string(event.Result.Content)
			ran := event.ToolName == "bash" && piCommandRan.MatchString(text)
			r.outcomes = append(r.outcomes, outcome{callID: event.ToolCallID, failed: event.IsError && !ran, text: text})
		}
	}
	return r, nil
}
