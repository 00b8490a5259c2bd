package soak_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
)

// A client talks to one server process. Its methods report false once that has gone.
type client struct {
	*site
	p   *process
	url string
}

var (
	web            = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	addressPattern = regexp.MustCompile(`serving at (http://127\.0\.0\.1:\d+)\S*\s`)
)

func (s *site) connect(p *process) (c *client, ok bool) {
	for p.alive.Err() == nil {
		if found := addressPattern.FindStringSubmatch(p.stderr.String()); found != nil {
			return &client{s, p, found[1]}, true
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil, false
}

func (c *client) open(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	return web.Do(request)
}

// call returns status 0 if there was no whole answer.
func (c *client) call(method, path string, body []byte) (status int, answer []byte) {
	response, err := c.open(c.p.alive, method, path, body)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	if answer, err = io.ReadAll(response.Body); err != nil {
		return 0, nil
	}
	return response.StatusCode, answer
}

// post sends a message, whose text is also its id.
func (c *client) post(j *job, text string) (status int, answer []byte) {
	status, answer = c.call(http.MethodPost, "/api/conversations/"+j.name+"/messages", fmt.Appendf(nil, `{"id": %q, "text": %[1]q}`, text))
	if status == http.StatusAccepted {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.accepted[text] = true
	}
	return status, answer
}

// see sends those of a job's messages that were never acknowledged, and answers its questions until each has a result.
func (c *client) see(j *job) bool {
	for _, text := range j.messages {
		c.mu.Lock()
		accepted := c.accepted[text]
		c.mu.Unlock()
		if accepted {
			continue
		}
		if status, answer := c.post(j, text); status != http.StatusAccepted {
			return c.unexpected(status, answer)
		}
	}
	response, err := c.open(c.p.alive, http.MethodGet, "/api/conversations/"+j.name+"/events", nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return c.unexpected(response.StatusCode, nil)
	}
	results := 0
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		var event struct {
			Type string
			actors.Question
		}
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); !ok || json.Unmarshal([]byte(data), &event) != nil {
			continue
		}
		if event.Type == "asked" && !c.reply(j, event.Question) {
			return false
		}
		if event.Type == "result" {
			if results++; results == len(j.messages) {
				return true
			}
		}
	}
	return false
}

func (c *client) reply(j *job, q actors.Question) bool {
	key, verdict := question{j.name, q.ID}, actors.Once
	if q.Tool == "Bash" && q.Agent == j.refused {
		verdict = actors.No
	}
	c.mu.Lock()
	known := c.answered[key]
	c.mu.Unlock()
	if known {
		return true
	}
	status, answer := c.call(http.MethodPost, "/api/conversations/"+j.name+"/answers", fmt.Appendf(nil, `{"question": %d, "verdict": %q}`, q.ID, verdict))
	if status != http.StatusOK && !bytes.Contains(answer, []byte("no longer open")) { // an answer was stored just before a kill
		return c.unexpected(status, answer)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered[key] = true
	return true
}

func (c *client) unexpected(status int, answer []byte) bool {
	if status != 0 {
		c.Errorf("the server answered %d: %s", status, answer)
		c.p.kill()
	}
	return false
}

// rest waits until no schedule is left and every conversation is idle.
func (c *client) rest() (ok bool) {
	c.eventually(func() string {
		status, schedules := c.call(http.MethodPost, "/api/commands", []byte(`{"name": "cron list"}`))
		_, conversations := c.call(http.MethodGet, "/api/conversations", nil)
		if ok = status == http.StatusOK && conversations != nil; !ok {
			c.unexpected(status, schedules)
			return ""
		}
		if bytes.Contains(schedules, []byte("Build")) {
			return "a schedule is left: " + string(schedules)
		}
		for _, info := range decode[[]actors.ConversationInfo](c.desk, conversations) {
			if info.State != actors.Idle {
				return info.Name + " is " + info.State
			}
		}
		return ""
	})
	return ok
}
