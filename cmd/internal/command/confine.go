package command

import (
	"context"
	"path/filepath"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/persistence"
)

// A walled group's runtime finds only its own conversations. What is here covers the rest: guests in main, whose
// runtime finds everything; forks, which are kept by project; and errors, which quote the owner's providers.

func (s *Session) hidden(c actors.ConversationInfo) bool {
	return s.confined() && c.Group != s.Config().Group
}

func (s *Session) inspect(ctx context.Context, id string) (actors.Snapshot, error) {
	snapshot, err := s.Runtime.Inspect(ctx, id)
	if err != nil || !s.confined() {
		return snapshot, err
	}
	if s.hidden(snapshot.Conversation) {
		return actors.Snapshot{}, actors.Misuse("%w: %.100q", persistence.ErrNotFound, id)
	}
	for i := range snapshot.Tasks {
		snapshot.Tasks[i].Error, snapshot.Tasks[i].Trouble = "", ""
	}
	return snapshot, nil
}

func (s *Session) seesFork(ctx context.Context, id string) bool {
	return !s.confined() || s.Runtime.OwnsFork(ctx, id)
}

// ownFork guards a command whose argument is a fork's id.
func ownFork(run func(context.Context, *Call) (Output, error)) func(context.Context, *Call) (Output, error) {
	return func(ctx context.Context, c *Call) (Output, error) {
		if !c.seesFork(ctx, c.Args[0]) {
			return Output{}, actors.Misuse("there is no fork %.40q", c.Args[0])
		}
		return run(ctx, c)
	}
}

func (s *Session) inOwnFolder() bool {
	own, err := filepath.EvalSymlinks(s.Config().GroupDir(s.Config().Group))
	return err == nil && own == s.Config().Project
}
