package ipc

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"
)

const (
	// pollEvery paces the looks at the folder. Change events do not cross a virtual machine's shared folders.
	pollEvery = 25 * time.Millisecond
	// patience is how long a request may stay half written.
	patience = 5 * time.Second
	maxCalls = 1000
	// maxWaiting bounds the calls in progress. Further requests stay in the folder meanwhile.
	maxWaiting = 16
)

// A Caller uses an agent's tools under that agent's rules, as actors.Host does.
type Caller interface {
	Call(ctx context.Context, key, tool string, args json.RawMessage) (string, error)
}

type server struct {
	*Folder
	agent             Caller
	requests, answers tray
	// unfinished holds when each half-written request was first seen.
	unfinished map[string]time.Time
	seats      chan struct{}
	calls      sync.WaitGroup

	mu sync.Mutex
	// latest holds the key of the call that may answer under each name.
	latest map[string]string
}

// Serve answers requests as agent. Call it before the program starts, and finish once that has ended: finish serves
// what is left, and returns when every call has. The end of ctx cuts the calls short.
func (f *Folder) Serve(ctx context.Context, agent Caller) (finish func(), err error) {
	s := &server{Folder: f, agent: agent, seats: make(chan struct{}, maxWaiting), latest: map[string]string{}}
	if s.requests, err = f.tray("requests"); err != nil {
		return nil, err
	}
	if s.answers, err = f.tray("answers"); err != nil {
		return nil, errors.Join(err, s.requests.Close())
	}
	ended := make(chan struct{})
	s.calls.Go(func() {
		for {
			select {
			case <-time.After(pollEvery):
				s.look(ctx, false)
			case <-ended:
				s.look(ctx, true)
				return
			}
		}
	})
	return func() {
		close(ended)
		s.calls.Wait()
		_, _ = s.requests.Close(), s.answers.Close()
	}, nil
}

// look serves the requests that are there. After the last look, nobody will finish one that is half written.
func (s *server) look(ctx context.Context, last bool) {
	unfinished := map[string]time.Time{}
	for _, file := range s.requests.list() {
		select {
		case s.seats <- struct{}{}:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
		r, err := s.requests.read(file)
		since, seen := s.unfinished[file.Name()]
		if !seen {
			since = time.Now()
		}
		switch {
		case errors.Is(err, errUnfinished) && !last && time.Since(since) < patience:
			unfinished[file.Name()] = since
			<-s.seats
		case errors.Is(err, fs.ErrNotExist):
			<-s.seats
		default:
			s.serve(ctx, file.Name(), r, err)
		}
	}
	s.unfinished = unfinished
}

// serve answers a request, or gives the reason to refuse it, and frees its seat.
func (s *server) serve(ctx context.Context, name string, r request, refusal error) {
	key, taken := s.take(name)
	if !taken {
		<-s.seats
		return
	}
	if refusal == nil {
		if s.served++; s.served > maxCalls {
			refusal = fmt.Errorf("a task makes at most %d requests", maxCalls)
		}
	}
	call := func() {
		defer func() { <-s.seats }()
		result, err := "", refusal
		if err == nil {
			result, err = s.call(ctx, key, r)
		}
		s.answer(name, key, result, err)
	}
	if refusal != nil || r.tool == sendTool { // Messages keep their order.
		call()
	} else {
		s.calls.Go(call)
	}
}

// call turns a tool's panic into its answer, since no supervisor stands over this goroutine.
func (s *server) call(ctx context.Context, key string, r request) (result string, err error) {
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%s crashed, so its outcome is unknown", r.tool)
		}
	}()
	return s.agent.Call(ctx, key, r.tool, r.args)
}

// take removes a request before it is served, so that it cannot be served twice. Its key is new whatever its name,
// and an earlier request of that name loses its answer.
func (s *server) take(name string) (key string, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.answers.Remove(name) // There is usually none.
	if s.requests.Remove(name) != nil {
		return "", false
	}
	s.latest[name] = "ipc/" + rand.Text()
	return s.latest[name], true
}

func (s *server) answer(name, key, result string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[name] != key {
		return
	}
	delete(s.latest, name)
	if _, absent := s.requests.Lstat(name); absent != nil { // Otherwise a later request has the name already.
		s.answers.put(name, result, err)
	}
}
