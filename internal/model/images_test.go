package model

import (
	"net/http"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

// pictured has the image "AAAA" in a prompt, and "AQEB" in the first of two results.
func pictured() []agent.Message {
	history := answered([]agent.Message{user("look")}, agent.Message{
		Role: agent.Assistant, Model: "mock/main", Calls: []agent.ToolCall{{ID: "a", Name: "Read"}, {ID: "b", Name: "Read"}},
	})
	history[0].Images = []agent.Image{{MediaType: "image/png", Data: []byte{0, 0, 0}}}
	history[2].Images = []agent.Image{{MediaType: "image/gif", Data: []byte{1, 1, 1}}}
	return history
}

func TestImagesInEveryAPI(t *testing.T) {
	for api, want := range map[string][]string{
		config.ChatAPI: {
			`{"role":"user","content":[{"type":"text","text":"look"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}]}`,
			`{"role":"tool","content":"ok","tool_call_id":"a"},{"role":"tool","content":"ok","tool_call_id":"b"},{"role":"user","content":[` +
				`{"type":"text","text":"` + caption + `"},{"type":"image_url","image_url":{"url":"data:image/gif;base64,AQEB"}}]}`,
		},
		config.ResponsesAPI: {
			`{"type":"input_text","text":"look"},{"type":"input_image","image_url":"data:image/png;base64,AAAA"}`,
			`"call_id":"a","output":[{"type":"input_text","text":"ok"},{"type":"input_image","image_url":"data:image/gif;base64,AQEB"}]`,
		},
		config.MessagesAPI: {
			`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}},{"type":"text","text":"look"`,
			`"tool_use_id":"a","content":[{"type":"image","source":{"type":"base64","media_type":"image/gif","data":"AQEB"}},{"type":"text","text":"ok"}]`,
		},
	} {
		r, server := taped(t, api, says(api, "hi"))
		r.ask(t, pictured()...)
		holds(t, server.last(), want...)
		r.model.NoImages = true
		r.ask(t, pictured()...)
		holds(t, server.last(), `look\n`+unseen, `ok\n`+unseen, "!AAAA", "!AQEB", "!"+caption)
	}
}

func TestRefusedImageDoesNotPoisonATalk(t *testing.T) {
	for complaint, status := range map[string]int{
		"content must be a string": 400, "No endpoints found that support image input": 404, "too large": 413, "image input is not supported": 500,
	} {
		for _, api := range apis {
			r, server := taped(t, api, "")
			server.play(func(body string) (int, string) {
				if strings.Contains(body, "AQEB") {
					return status, complaint
				}
				return http.StatusOK, says(api, "hi")
			})
			chat, history := r.open(), pictured()
			reply, err := chat.Ask(t.Context(), history, nil)
			equal(t, err, nil)
			_, err = chat.Ask(t.Context(), append(history, reply.Message, history[0]), nil)
			equal(t, err, nil)
			equal(t, len(server.all()), 3)
			holds(t, server.last(), unseen, "AAAA") // a later image gets its chance
		}
	}
}

func TestImagesAreKeptIfDroppingThemDidNotHelp(t *testing.T) {
	r, server := taped(t, config.ChatAPI, "")
	server.play(func(string) (int, string) { return http.StatusBadRequest, "something else" })
	chat := r.open()
	_, err := chat.Ask(t.Context(), pictured(), nil)
	equal(t, err != nil && len(server.all()) == 2, true)
	server.play(func(string) (int, string) { return http.StatusOK, whole() })
	_, err = chat.Ask(t.Context(), pictured(), nil)
	equal(t, err, nil)
	holds(t, server.last(), "AAAA", "AQEB")
}

func TestAnImageIsNotEstimatedAsText(t *testing.T) {
	r, _ := taped(t, config.ChatAPI, whole())
	input := r.ask(t, agent.Message{Role: agent.User, Images: []agent.Image{{MediaType: "image/png", Data: make([]byte, 1<<20)}}}).Usage.Input
	equal(t, input > imageTokens && input < imageTokens+200, true)
}
