package model

import (
	"regexp"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// replayed has a provider's model give one reply for each stream, and returns the request that sends them all back.
func replayed(t *testing.T, provider string, streams ...string) string {
	t.Helper()
	r, server := taped(t, config.ChatAPI, "")
	r.model.Provider = provider
	history := []agent.Message{user("hello")}
	for _, stream := range streams {
		server.play(func(string) (int, string) { return 200, stream })
		history = answered(history, r.ask(t, history...).Message)
	}
	r.ask(t, history...)
	return server.last()
}

func TestModelGetsItsOwnCallIDsBackEvenIfTheyRepeat(t *testing.T) {
	turn := whole(callPart(`"id":"functions.Read:0",`, "Read", "{}"))
	body := replayed(t, "moonshot", turn, turn)
	equal(t, strings.Count(body, `"id":"functions.Read:0"`), 2)
	equal(t, strings.Count(body, `"tool_call_id":"functions.Read:0"`), 2)
}

func TestInventedCallIDsFitTheStrictestProvider(t *testing.T) {
	turn := whole(callPart(`"id":"",`, "Read", "{}"), callPart("", "Read", "{}"))
	uses := map[string]int{}
	for _, id := range regexp.MustCompile(`"(?:tool_call_)?id":"([a-zA-Z0-9]{9})"`).FindAllStringSubmatch(replayed(t, "mistral", turn, turn), -1) {
		uses[id[1]]++
	}
	equal(t, len(uses), 4)
	for _, n := range uses {
		equal(t, n, 2) // in a call, and in its result
	}
}

func TestEmptyReasoningGoesBackEmpty(t *testing.T) {
	call := callPart(`"id":"a",`, "Read", "{}")
	for _, provider := range []string{"deepseek", "moonshot"} {
		body := replayed(t, provider, whole(part(`"reasoning_content":"hm"`), call), whole(part(`"reasoning_content":""`), call), whole(call))
		equal(t, regexp.MustCompile(`"reasoning_content":"\w*"`).FindAllString(body, -1),
			[]string{`"reasoning_content":"hm"`, `"reasoning_content":""`, `"reasoning_content":""`})
	}
}

func TestSignatureStaysOnTheFirstOfParallelCalls(t *testing.T) {
	const signature = `"extra_content":{"google":{"thought_signature":"s"}}`
	first, second := `{"name":"Read","arguments":"{\"x\":1}"}`, `{"name":"Read","arguments":"{\"y\":2}"}`
	for _, turn := range []string{
		whole(callPart(signature+",", "Read", `{"x":1}`), callPart("", "Read", `{"y":2}`)),
		whole(callPart("", "Read", `{"x":1}`), part(`"tool_calls":[{`+signature+`}]`), callPart("", "Read", `{"y":2}`)),
	} {
		holds(t, replayed(t, "gemini", turn), first+","+signature+"}", second+"}]", "!skip_thought_signature_validator")
	}
}
