package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/persistence"
)

// maxBody bounds a request's body, and a message on the WebSocket.
const maxBody = 1 << 20

// A refusal is an error as a client gets it.
type refusal struct {
	Message string `json:"error"`
	// Question is what the user must approve before the request is sent again.
	Question *actors.Question `json:"question,omitempty"`
	status   int
	retry    time.Duration
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{Message: fmt.Sprintf(format, args...), status: status}
}

var (
	errTooLarge = &refusal{Message: "the body is larger than the limit of 1 MiB", status: http.StatusRequestEntityTooLarge}
	errDraining = &refusal{Message: "the server is stopping: try again shortly", status: http.StatusServiceUnavailable, retry: 5 * time.Second}
)

// explain gives an error its status.
func (g *Gateway) explain(r *http.Request, err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	status := http.StatusInternalServerError
	switch _, misuse := errors.AsType[*actors.UsageError](err); {
	case errors.Is(err, actors.ErrClosed):
		return errDraining
	case errors.Is(err, persistence.ErrNotFound) && r.PathValue("id") != "":
		status = http.StatusNotFound
	case misuse:
		status = http.StatusBadRequest
	case !errors.Is(err, context.Canceled):
		g.log.Warn("request failed", "route", r.Pattern, "error", err)
	}
	return refuse(status, "%v", err)
}

func (g *Gateway) fail(w http.ResponseWriter, r *http.Request, err error) {
	why := g.explain(r, err)
	if why.retry > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(why.retry.Seconds())))
	}
	if why.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = reply(g, w, why.status, why) // plain data
}

// reply returns an error only if it has written nothing.
func reply[T any](g *Gateway, w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(g.http.WriteTimeout)) // a command may have taken long
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // the client has gone
	return nil
}

// got makes a handler of a function that returns JSON.
func got[Out any](g *Gateway, f func(*http.Request) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		out, err := f(r)
		if err != nil {
			return err
		}
		return reply(g, w, http.StatusOK, out)
	}
}

// posted makes a handler of a function from one JSON object to another.
func posted[In, Out any](g *Gateway, status int, f func(*http.Request, In) (Out, error)) handler {
	decode := decoder[In]()
	return func(w http.ResponseWriter, r *http.Request) error {
		body, err := readBody(r)
		if err != nil {
			return err
		}
		in, err := decode(body)
		if err != nil {
			return err
		}
		out, err := f(r, in)
		if err != nil {
			return err
		}
		return reply(g, w, status, out)
	}
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, errTooLarge
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body did not arrive whole")
	}
	return body, nil
}

// decoder checks JSON against T's schema: it has T's fields and no others, and may leave out only the omitempty ones.
func decoder[T any]() func([]byte) (T, error) {
	schema := sync.OnceValue(func() *jsonschema.Resolved {
		inferred, err := jsonschema.For[T](nil)
		if err != nil {
			panic(err)
		}
		resolved, err := inferred.Resolve(nil)
		if err != nil {
			panic(err)
		}
		return resolved
	})
	return func(body []byte) (value T, err error) {
		if body, err = validate(body, schema()); err != nil {
			return value, err
		}
		if err := json.Unmarshal(body, &value); err != nil {
			return value, refuse(http.StatusBadRequest, "%v", err)
		}
		return value, nil
	}
}

// validate returns JSON without its byte order mark, if it fits the schema. Any JSON fits a nil one.
func validate(body []byte, schema *jsonschema.Resolved) ([]byte, error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !utf8.Valid(body) {
		return nil, refuse(http.StatusBadRequest, "the body is not UTF-8")
	}
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not JSON: %v", err)
	}
	if schema != nil {
		if err := schema.Validate(value); err != nil {
			return nil, refuse(http.StatusBadRequest, "the body does not fit its schema: %s", agent.Excerpt(err.Error(), 400))
		}
	}
	return body, nil
}

// number reads a parameter or a header that holds a count, and returns otherwise if it is empty.
func number(name, text string, otherwise int64) (int64, error) {
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, refuse(http.StatusBadRequest, "%s must be a whole number", name)
	}
	return int64(n), nil
}
