// Command standin is a stateless model that speaks three wire formats, always streaming. It prints its address, and
// tells at /stats how many requests it has had, and the most at once.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

const maxBody = 256 << 20

// A format is one API.
type format interface {
	read(request object) transcript
	write(s stream, r reply)
}

type server struct {
	script
	latency, pace time.Duration
	bodies        sync.Pool

	mu                   sync.Mutex
	requests, live, peak int
}

func main() {
	s := &server{bodies: sync.Pool{New: func() any { return new(bytes.Buffer) }}}
	flag.DurationVar(&s.latency, "latency", 0, "the wait before each reply")
	flag.DurationVar(&s.pace, "pace", 0, "the wait before each token")
	flag.StringVar(&s.delegate.name, "delegate", "delegate", "the tool that starts a worker")
	flag.StringVar(&s.delegate.argument, "task", "task", "its argument")
	flag.StringVar(&s.read.name, "read", "read_file", "the tool that reads a file")
	flag.StringVar(&s.read.argument, "path", "path", "its argument")
	flag.Parse()

	http.Handle("POST /v1/chat/completions", s.speak(chat{}))
	http.Handle("POST /v1/responses", s.speak(responses{}))
	http.Handle("POST /v1/messages", s.speak(messages{}))
	http.HandleFunc("GET /stats", s.stats)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}

func (s *server) speak(f format) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number := s.enter()
		defer s.leave()
		answer, err := s.answer(f, w, r)
		if err != nil {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"error":{"message":%q,"type":"invalid_request_error"}}`, err)
			return
		}
		time.Sleep(s.latency)
		w.Header().Set("Content-Type", "text/event-stream")
		f.write(stream{w, fmt.Sprintf("%024d", number), s.pace}, answer)
	}
}

func (s *server) answer(f format, w http.ResponseWriter, r *http.Request) (reply, error) {
	body := s.bodies.Get().(*bytes.Buffer)
	defer s.bodies.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		return reply{}, err
	}
	request := value(body.Bytes()).object()
	if string(request.get("stream")) != "true" {
		return reply{}, errors.New("the request does not stream")
	}
	answer, err := s.decide(f.read(request))
	answer.input = body.Len() / 4
	return answer, err
}

func (s *server) enter() (number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	s.live++
	s.peak = max(s.peak, s.live)
	return s.requests
}

func (s *server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.live--
}

func (s *server) stats(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(w, `{"requests":%d,"peak":%d}`, s.requests, s.peak)
}

// A stream is one reply's events.
type stream struct {
	w    http.ResponseWriter
	id   string
	pace time.Duration
}

// send flushes each event by itself, as a real server does.
func (s stream) send(format string, args ...any) {
	s.last(format, args...)
	s.w.(http.Flusher).Flush()
}

// last leaves with the end of the body, so a client that stops reading at it can still use its connection again.
func (s stream) last(format string, args ...any) { fmt.Fprintf(s.w, format, args...) }

// tokens sends each in an event of the given form, at the model's pace.
func (s stream) tokens(format string, tokens []string) {
	for _, token := range tokens {
		time.Sleep(s.pace)
		s.send(format, token)
	}
}

// named is the form of an event that has a type.
func named(kind, fields string) string {
	return "event: " + kind + "\ndata: {\"type\":\"" + kind + `"` + fields + "}\n\n"
}
