package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"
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
	// overLimit marks a request that was not passed on, as the task had used all its turns.
	overLimit bool
}

// A recorder is the proxy between a program and the model, for one task. It gives every program the same sampling
// settings and the same number of turns, and it alone knows the key.
type recorder struct {
	endpoint endpoint
	maxTurns int

	mu        sync.Mutex
	requests  int
	exchanges []exchange
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodPost || request.URL.Path != "/v1/chat/completions" {
		refuse(w, http.StatusNotFound, "the evaluation serves only chat completions")
		return
	}
	r.mu.Lock()
	r.requests++
	e := exchange{overLimit: r.requests > r.maxTurns}
	r.mu.Unlock()

	if err := r.relay(w, request, &e); err != nil {
		e.problem = err.Error()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges = append(r.exchanges, e)
}

// relay answers the program, and fills in e.
func (r *recorder) relay(w http.ResponseWriter, request *http.Request, e *exchange) error {
	body, err := r.rewrite(request.Body, &e.request)
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return err
	}
	if e.overLimit {
		// No program retries a 400, so each ends by itself and leaves its records whole.
		refuse(w, http.StatusBadRequest, "the evaluation allows no more turns")
		return nil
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
