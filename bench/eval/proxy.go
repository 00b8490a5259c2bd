package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"
)

// fields are the top-level members of a request's JSON.
type fields map[string]json.RawMessage

// An endpoint is a server that speaks chat completions.
type endpoint struct {
	baseURL, key string
	// overrides replace what a program sent. A null removes the field.
	overrides fields
}

// An exchange is one request of a program's, and what came of it.
type exchange struct {
	request chatRequest
	reply   reply
	// problem says why there is no whole reply.
	problem string
	// limit, unless empty, names the limit because of which the request was not passed on.
	limit string
}

// A recorder is the proxy between a program and the model, for one task. It gives every program the same sampling
// settings and the same number of turns, and it alone knows the key.
type recorder struct {
	endpoint endpoint
	maxTurns int
	// deadline is when the last turn may begin.
	deadline time.Time

	mu        sync.Mutex
	requests  int
	exchanges []exchange
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodPost || request.URL.Path != "/v1/chat/completions" {
		refuse(w, http.StatusNotFound, "the evaluation serves only chat completions")
		return
	}
	e := exchange{limit: r.takeTurn()}
	if err := r.relay(w, request, &e); err != nil {
		e.problem = err.Error()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges = append(r.exchanges, e)
}

// takeTurn counts a request, and returns the limit that forbids it, if any.
func (r *recorder) takeTurn() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests++
	switch {
	case r.requests > r.maxTurns:
		return turnLimit
	case time.Now().After(r.deadline):
		return timeLimit
	}
	return ""
}

// relay answers the program, and fills in e.
func (r *recorder) relay(w http.ResponseWriter, request *http.Request, e *exchange) error {
	body, err := r.rewrite(request.Body, &e.request)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return err
	}
	if e.limit != "" {
		return sayStop(w, e.request.Stream)
	}
	response, err := r.send(request, body)
	if err != nil {
		refuse(w, http.StatusBadGateway, err.Error())
		return err
	}
	defer response.Body.Close()
	for _, name := range []string{"Content-Type", "Retry-After"} {
		w.Header()[name] = response.Header[name]
	}
	w.WriteHeader(response.StatusCode)
	var seen bytes.Buffer
	_, copyErr := io.Copy(flushingWriter{w}, io.TeeReader(response.Body, &seen))
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, &seen)
	}
	e.reply, err = parseReply(seen.Bytes())
	// A program may hang up as soon as it has the whole reply, so a broken copy matters only without one.
	if err != nil && copyErr != nil {
		return copyErr
	}
	return err
}

// rewrite applies the overrides to a request's body, and decodes it into parsed.
func (r *recorder) rewrite(body io.Reader, parsed *chatRequest) ([]byte, error) {
	text, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, parsed); err != nil {
		return nil, err
	}
	request := fields{}
	if err := json.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	if parsed.Stream {
		request["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	maps.Copy(request, r.endpoint.overrides)
	maps.DeleteFunc(request, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return json.Marshal(request)
}

func (r *recorder) send(original *http.Request, body []byte) (*http.Response, error) {
	url := r.endpoint.baseURL + "/chat/completions"
	request, err := http.NewRequestWithContext(original.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if r.endpoint.key != "" {
		request.Header.Set("Authorization", "Bearer "+r.endpoint.key)
	}
	return http.DefaultClient.Do(request)
}

// sayStop answers in the model's place, so that the program ends as it does after any answer. An error would not treat
// programs alike: one that edits in place would keep its work, and one that merges it at the end would not.
func sayStop(w http.ResponseWriter, stream bool) error {
	const choice = `{"choices":[{"index":0,%q:{"role":"assistant","content":"I have to stop here."},"finish_reason":"stop"}]}`
	if !stream {
		w.Header().Set("Content-Type", "application/json")
		_, err := fmt.Fprintf(w, choice, "message")
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, err := fmt.Fprintf(w, "data: "+choice+"\n\ndata: [DONE]\n\n", "delta")
	return err
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A failed write means that the program has gone, and then nobody is left to tell.
	_ = json.NewEncoder(w).Encode(map[string]apiError{"error": {Message: message}})
}

type flushingWriter struct{ http.ResponseWriter }

func (w flushingWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(w.ResponseWriter).Flush()
}
