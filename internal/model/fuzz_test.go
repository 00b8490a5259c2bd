package model

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/aetheel/aetheel/config"
)

func FuzzChatStream(f *testing.F)      { fuzzStream(f, config.ChatAPI) }
func FuzzResponsesStream(f *testing.F) { fuzzStream(f, config.ResponsesAPI) }
func FuzzMessagesStream(f *testing.F)  { fuzzStream(f, config.MessagesAPI) }

// fuzzStream demands of any stream an error, or a reply that can be stored and then sent in every API.
func fuzzStream(f *testing.F, api string) {
	f.Add(turns[api])
	f.Add(says(api, "<think>a</think>", "é\n"))
	f.Add(named(`{"type":"error","error":{"message":"prompt is too long: 9 tokens > 8 maximum"}}`))
	client := New(config.Default())
	f.Fuzz(func(t *testing.T, body string) {
		s := newStream(wireOf(config.Model{API: api}, &config.Dialect{}), time.Hour, func() {}, nil)
		defer s.watchdog.Stop()
		err := s.read(strings.NewReader(body))
		if u := s.draft.consumed(1); u.Input <= 0 || min(u.Output, u.Cached, u.CacheWritten) < 0 || u.Cached+u.CacheWritten > u.Input || u.USD < 0 {
			t.Fatalf("usage is %+v", u)
		}
		if err != nil {
			return
		}
		reply, failure := s.draft.reply("mock/main")
		if failure != nil {
			return
		}
		_, err = json.Marshal(reply)
		equal(t, err, nil)
		ids := map[string]bool{"": true}
		for _, c := range reply.Message.Calls {
			equal(t, ids[c.ID] || c.Name == "", false)
			ids[c.ID] = true
		}
		history := answered(hello[:1:1], reply.Message)
		for _, to := range apis {
			next := client.Open(config.Model{Provider: "mock", ID: "main", API: to}, "", nil).(*talk)
			next.history.extend(history)
			parts, err := next.request(history, 1, features{})
			if sent := bytes.Join(parts, nil); err != nil || !json.Valid(sent) {
				t.Fatalf("%s is sent %s, %v", to, sent, err)
			}
		}
	})
}
