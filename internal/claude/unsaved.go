package claude

import (
	"context"
	"os"
	"path/filepath"

	"github.com/aetheel/aetheel/actors"
)

const changesLost = "[Notice] A crash has undone the changes to files that you made in the work that was cut off, even where the call " +
	"had succeeded. Look at the files, and make again each change that is missing."

// An unsaved is a fork that marks a session while the CLI works in a copy. The fork takes that copy's changes only when
// the run ends, so a mark that is still there at the next says that the CLI remembers changes which are gone.
type unsaved struct {
	actors.Files
	// mark is a folder, since making one follows no link that a command has left.
	mark string
}

func (s session) unsaved(files actors.Files) unsaved {
	return unsaved{files, filepath.Join(s.dir, "unsaved")}
}

func (u unsaved) Mount(ctx context.Context, overlay bool, run func(actors.Mount) error) error {
	return u.Files.Mount(ctx, overlay, func(m actors.Mount) error {
		if m.Dir != "" && !m.ReadOnly && !u.marked() {
			if err := os.Mkdir(u.mark, 0o700); err != nil {
				return err
			}
		}
		return run(m)
	})
}

func (u unsaved) marked() bool {
	_, err := os.Lstat(u.mark)
	return err == nil
}
