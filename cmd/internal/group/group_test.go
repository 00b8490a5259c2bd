package group_test

import (
	"fmt"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestChatsThatAreAddedAtOnceAreAllKept(t *testing.T) {
	model := aetheeltest.NewServer()
	defer model.Close()
	rt, err := aetheel.Start(t.Context(), model.Config(t.TempDir(), t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	const chats = 8
	var adding sync.WaitGroup
	for i := range chats {
		adding.Go(func() {
			if _, err := group.Add(t.Context(), rt, "club", fmt.Sprint("telegram:", i+1), ""); err != nil {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	if g, err := group.Find(t.Context(), rt, "club"); err != nil || len(g.Chats) != chats {
		t.Errorf("the group has %v: %v", g.Chats, err)
	}
}
