package actors

import (
	"fmt"
	"runtime"
	"strings"
	"time"
)

// survey describes the situation as it is now: the date, the system and the state of the project's repository.
func (c *conversation) survey() string {
	text := fmt.Sprintf("Date: %s. System: %s/%s.", time.Now().Format("Monday 2006-01-02"), runtime.GOOS, runtime.GOARCH)
	if c.equipment.Status != nil {
		text = strings.TrimSpace(text + "\n" + c.equipment.Status(c.ctx))
	}
	c.surveyed.Store(&text)
	return text
}

// situation is the survey that was made for the latest message. All its subagents share it, and so share a prompt
// that providers can cache.
func (c *conversation) situation() string {
	if text := c.surveyed.Load(); text != nil {
		return *text
	}
	return c.survey()
}
