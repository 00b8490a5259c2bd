package model

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/config"
)

func relayed(t *testing.T, response string) (*httptest.ResponseRecorder, error) {
	r, _ := taped(t, config.MessagesAPI, response)
	w := httptest.NewRecorder()
	_, err := r.Relay(w, httptest.NewRequest(http.MethodPost, "/", nil), r.model, []byte("{}"), func(error) error { return errors.New("reworded") })
	return w, err
}

func TestRelayPassesOnAReplyAsItIs(t *testing.T) {
	const whole = `{"type":"message","content":[{"type":"text","text":"hi"}],"stop_reason":"end_turn"}` + "\n"
	ping := named(`{"type":"ping"}`)
	for response, kind := range map[string]string{messagesTurn: "text/event-stream", whole: "application/json"} {
		w, err := relayed(t, response)
		equal(t, err, nil)
		equal(t, w.Header().Get("Content-Type"), kind)
		equal(t, strings.ReplaceAll(w.Body.String(), ping, ""), strings.ReplaceAll(response, ping, ""))
	}
}

func TestRelayPassesOnNoErrorInTheProvidersWords(t *testing.T) {
	const failure = `{"type":"error","error":{"message":"private"}}`
	for _, start := range []string{"", named(messageStart)} {
		for _, end := range []string{named(failure), sse(failure), failure, sse("private"), "<html>\n\nprivate\n\n", `{"type":"other","message":"private"}`} {
			w, err := relayed(t, start+end)
			told := w.Body.String()
			if err == nil || !strings.Contains(err.Error(), "private") || strings.Contains(told, "private") || !strings.Contains(told, "reworded") || (w.Code == http.StatusOK) == (start == "") {
				t.Errorf("%q: got %v, and the program %d %q", start+end, err, w.Code, told)
			}
		}
	}
}
