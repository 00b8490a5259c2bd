package claude

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

func TestSessionFollowsItsProject(t *testing.T) {
	cfg := &config.Config{Home: t.TempDir()}
	old := sessionOf(cfg, actors.Env{Project: "/old", Conversation: "talk"}, "t7-lead")
	record := filepath.Join(old.dir, "projects", "-old", old.id+".jsonl")
	if err := os.MkdirAll(filepath.Dir(record), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(record, []byte(`{"type":"user"}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if err := Move(cfg, []persistence.Conversation{{ID: 7, Name: "talk", Project: "/old"}}, "/new.one"); err != nil {
			t.Fatal(err)
		}
	}
	moved := sessionOf(cfg, actors.Env{Project: "/new.one", Conversation: "talk"}, "t7-lead")
	_, err := os.Stat(filepath.Join(moved.dir, "projects", "-new-one", moved.id+".jsonl"))
	if _, resumable := moved.delivered(nil); err != nil || !resumable {
		t.Errorf("resumable is %v, %v", resumable, err)
	}
}
