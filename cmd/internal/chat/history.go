package chat

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// maxHistory bounds the file. Once it is past that, the older half goes.
	maxHistory = 512 << 10
	// maxRemembered bounds one line in the file. A longer one lasts for this run only.
	maxRemembered = 32 << 10
)

// A history holds the lines that were entered, oldest first. Its file has one quoted string to a line, and several
// chats may append to it.
type history struct {
	path  string
	lines []string
	at    int    // the line being shown, or len(lines) for the unsent one
	draft string // the unsent one
}

func loadHistory(home string) (*history, error) {
	h := &history{path: filepath.Join(home, "chat_history")}
	data, err := os.ReadFile(h.path)
	for quoted := range strings.Lines(string(data)) {
		if line, err := strconv.Unquote(strings.TrimSpace(quoted)); err == nil {
			h.lines = append(h.lines, line)
		}
	}
	if h.at = len(h.lines); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return h, err
}

// add remembers a line, but not a repeat, nor one that begins with a space.
func (h *history) add(line string) error {
	defer h.rewind()
	if strings.HasPrefix(line, " ") || len(h.lines) > 0 && h.lines[len(h.lines)-1] == line {
		return nil
	}
	if h.lines = append(h.lines, line); len(line) > maxRemembered {
		return nil
	}
	f, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strconv.Quote(line) + "\n")
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	return h.trim()
}

func (h *history) trim() error {
	data, err := os.ReadFile(h.path)
	if err != nil || len(data) <= maxHistory {
		return err
	}
	_, newer, _ := strings.Cut(string(data[len(data)-maxHistory/2:]), "\n")
	return os.WriteFile(h.path, []byte(newer), 0o600)
}

func (h *history) rewind() { h.at = len(h.lines) }

// move returns the line one step older (-1) or newer (+1) than the current one, if there is one.
func (h *history) move(step int, current string) (line string, ok bool) {
	if h.at+step < 0 || h.at+step > len(h.lines) {
		return "", false
	}
	if h.at == len(h.lines) {
		h.draft = current
	}
	if h.at += step; h.at == len(h.lines) {
		return h.draft, true
	}
	return h.lines[h.at], true
}
