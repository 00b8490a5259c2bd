package claude

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/fork/layer"
	"github.com/aetheel/aetheel/persistence"
)

// retention is how long a subagent's session outlasts its last run. It is as long as its fork is kept.
const retention = 30 * 24 * time.Hour

// leadSuffix ends the task id of a lead, whose conversation can always go on.
const leadSuffix = "-lead"

// A session is the CLI's own record of one task's conversation. Its commands can write to the folder, so nothing in
// there is trusted.
type session struct{ id, dir string }

func sessionOf(cfg *config.Config, env actors.Env, task string) session {
	id := uuid(env.Project, env.Group, env.Conversation, task)
	return session{id, filepath.Join(sessionsDir(cfg), id[:8]+"-"+task)}
}

func sessionsDir(cfg *config.Config) string { return filepath.Join(cfg.Home, "claude") }

// uuid derives one that has the form of version 4.
func uuid(parts ...string) string {
	b := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func (s session) idOf(b batch) string { return uuid(s.id, fmt.Sprint(b.Run), b.Text) }

// transcript opens the session's record. It is nil if there is none.
func (s session) transcript() (file *os.File, name string) {
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, ""
	}
	defer root.Close()
	names, _ := fs.Glob(root.FS(), "projects/*/"+s.id+".jsonl")
	for _, name := range names {
		if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() {
			file, _ = root.Open(name)
			return file, name
		}
	}
	return nil, ""
}

// delivered counts the batches that the CLI has taken in, and says whether it has a conversation to resume.
func (s session) delivered(batches []batch) (n int, resumable bool) {
	file, _ := s.transcript()
	if file == nil {
		return 0, false
	}
	defer file.Close()
	var marks [][]byte
	for _, b := range batches {
		marks = append(marks, []byte(`"uuid":"`+s.idOf(b)))
	}
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) }) // a torn line does not count
	for lines.Scan() {
		line := lines.Bytes()
		resumable = resumable || bytes.Contains(line, []byte(`"type":"user"`))
		n = max(n, 1+slices.IndexFunc(marks, func(mark []byte) bool { return bytes.Contains(line, mark) }))
	}
	return n, resumable
}

// begin empties the folder, and copies another session's record in if that has one.
func (s session) begin(ctx context.Context, from *session) (resumable bool, err error) {
	if err := errors.Join(layer.RemoveTree(ctx, s.dir), os.MkdirAll(s.dir, 0o700)); err != nil || from == nil {
		return false, err
	}
	if _, resumable := from.delivered(nil); !resumable {
		return false, nil
	}
	source, name := from.transcript()
	defer source.Close()
	dir := filepath.Join(s.dir, path.Dir(name))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return false, err
	}
	copied, err := os.Create(filepath.Join(dir, s.id+".jsonl"))
	if err != nil {
		return false, err
	}
	_, err = io.Copy(copied, source)
	return true, errors.Join(err, copied.Close())
}

// sweep removes the sessions beside this one that have expired. Each run touches its own, by making its socket there.
func (s session) sweep(ctx context.Context) {
	dir := filepath.Dir(s.dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > retention && !strings.HasSuffix(entry.Name(), leadSuffix) {
			_ = layer.RemoveTree(ctx, filepath.Join(dir, entry.Name())) // the next sweep tries again
		}
	}
}

// Forget removes the sessions of a conversation's lead and tasks.
func Forget(ctx context.Context, cfg *config.Config, c persistence.Conversation) error {
	entries, err := os.ReadDir(sessionsDir(cfg))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	env := actors.Env{Project: c.Project, Group: c.Group, Conversation: c.Name}
	for _, entry := range entries {
		_, task, _ := strings.Cut(entry.Name(), "-")
		if s := sessionOf(cfg, env, task); filepath.Base(s.dir) == entry.Name() {
			err = errors.Join(err, layer.RemoveTree(ctx, s.dir))
		}
	}
	return err
}

const cutOff = "[Notice] You were cut off before you had finished. The outcome of any tool call that you had just made is unknown: " +
	"check what it did before you repeat it. Your subagents and background commands have stopped. Go on from where you were."

// open readies the folder, and returns what the CLI has yet to be told. follows is the session of a continued task, or nil.
func (s session) open(ctx context.Context, o order, follows *session) (next userMessage, resume bool, err error) {
	delivered, resume := s.delivered(o.Batches)
	var parts []block
	switch {
	case delivered > 0:
		parts, o.Recap = append(parts, textBlock(cutOff)), ""
	case !resume || o.Batches[0].Run == 1: // what is there is left from another journal
		if resume, err = s.begin(ctx, follows); resume {
			o.Recap = ""
		} else if o.Batches[0].Run > 1 {
			parts = append(parts, textBlock("[Notice] Your record of this conversation has been lost. Say so if you need any of it."))
		}
		s.sweep(ctx)
	}
	if o.Recap != "" {
		parts = append(parts, textBlock("[Notice] The conversation so far:\n\n"+o.Recap))
	}
	next = userMessage{Type: "user", Verbatim: true, Message: message{Role: "user"}}
	for _, b := range o.Batches[delivered:] {
		for _, image := range b.Images {
			parts = append(parts, block{Type: "image", Source: &imageSource{"base64", image.MediaType, image.Data}})
		}
		parts, next.ID = append(parts, textBlock(b.Text)), s.idOf(b)
	}
	next.Message.Content = parts
	return next, resume, err
}
