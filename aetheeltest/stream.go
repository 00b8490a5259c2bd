package aetheeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

type object = map[string]any

// begin holds the reply for as long as it says, sends all but its end, and returns that end.
func (r Reply) begin(ctx context.Context, w http.ResponseWriter, request Request, number int) string {
	if r.Hang {
		wait[struct{}](ctx, nil)
	}
	if r.After != nil {
		wait(ctx, r.After)
	}
	pause(ctx, r.Delay)

	status, kind := cmp.Or(r.Status, http.StatusOK), "text/event-stream"
	if status != http.StatusOK {
		kind = "application/json"
		r.Raw = cmp.Or(r.Raw, encode(object{"error": object{"message": cmp.Or(r.Text, http.StatusText(status))}}))
	}
	w.Header().Set("Content-Type", kind)
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(status)
	if r.Raw != "" {
		return r.Raw
	}
	return r.stream(ctx, w, request, number)
}

func (r Reply) stream(ctx context.Context, w http.ResponseWriter, request Request, number int) string {
	send := func(delta object) {
		pause(ctx, r.ChunkDelay)
		delta["role"] = "assistant"
		fmt.Fprint(w, chunk(object{"index": 0, "delta": delta}))
		_ = http.NewResponseController(w).Flush()
	}
	text := []rune(r.Text)
	for piece := range slices.Chunk(text, cmp.Or(r.ChunkSize, len(text)+1)) {
		send(object{"content": string(piece)})
	}
	finish, size := "stop", len(r.Text)
	for i, c := range r.Calls {
		args := "{}"
		if c.Args != nil {
			args = encode(c.Args)
		}
		send(object{"tool_calls": []object{{
			"index": i, "id": fmt.Sprintf("call_%d_%d", number, i), "type": "function",
			"function": object{"name": c.Name, "arguments": args},
		}}})
		finish, size = "tool_calls", size+len(c.Name)+len(args)
	}
	u := cmp.Or(r.Usage, Usage{len(request.Body) / 4, size/4 + 1})
	usage := object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output}
	return chunk(object{"index": 0, "delta": object{}, "finish_reason": finish}) +
		event(encode(object{"choices": []object{}, "usage": usage})) + event("[DONE]")
}

func chunk(choice object) string {
	return event(encode(object{"object": "chat.completion.chunk", "choices": []object{choice}}))
}

func event(data string) string { return "data: " + data + "\n\n" }

func encode(o object) string {
	b, err := json.Marshal(o)
	if err != nil {
		panic("aetheeltest: " + err.Error()) // a script's Args are not JSON
	}
	return string(b)
}

func pause(ctx context.Context, d time.Duration) {
	if d > 0 {
		wait(ctx, time.After(d))
	}
}

// wait abandons the response if its connection closes first.
func wait[T any](ctx context.Context, ready <-chan T) {
	select {
	case <-ready:
	case <-ctx.Done():
		panic(http.ErrAbortHandler)
	}
}
