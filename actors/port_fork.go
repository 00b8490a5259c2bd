package actors

import (
	"context"
	"io/fs"

	"github.com/aetheel/aetheel/config"
)

// Forks gives tasks their views of the files.
type Forks interface {
	// Open makes a fork, or finds it again after a crash or once it is kept. A read_only or copy_on_write fork costs
	// no disk write until it is first written to.
	Open(ctx context.Context, spec ForkSpec) (Fork, error)
	// Kept opens a kept fork of a project, as the parent of a fork or to read its files.
	Kept(project, id string) (Fork, error)
}

// A ForkSpec says which fork to open.
type ForkSpec struct {
	// ID is unique within the home, and safe as a file or branch name.
	ID      string
	Agent   string
	Project string
	// Parent came from the same Forks. Nil forks the project itself.
	Parent   Fork
	Strategy config.Strategy
	// Continues names a kept fork whose changes this one takes over, laid on the parent's present files. A file that
	// conflicts is left with conflict markers, or in the parent's version if it is not text, and is listed by
	// [Fork.Unresolved]. It is no error if that fork kept nothing.
	Continues string
	// Written says that the journal shows a change to this fork, so it is an error if the fork is missing.
	Written bool
	// Recalls says that the agent may have files in mind already. If the fork is new, it cannot tell which versions.
	Recalls bool
}

// A Fork is one task's view of its parent's files. It is safe for concurrent use.
type Fork interface {
	Files
	// Merge applies the fork's changes to its parent, all or nothing, and leaves the fork empty and usable. After a
	// crash it may be called again, and applies nothing twice.
	Merge(ctx context.Context, options MergeOptions) (Merge, error)
	// Aftermath returns what the agent must be told of the commands since the last call. If it can repeat them, a file
	// that changed under a command is shown as the parent has it; otherwise it conflicts at the merge.
	Aftermath(canRepeat bool) (Aftermath, error)
	// Diff shows the unmerged changes as a unified diff.
	Diff(ctx context.Context) (string, error)
	// Unresolved lists the files that conflicted when this fork took over another's changes.
	Unresolved() []string
	// SetAside moves the unmerged changes to a new kept fork and returns their paths. This fork stays usable, and so
	// do the forks of it. With no changes, nothing is kept.
	SetAside(id, status string) ([]string, error)
	// Dissolve ends the fork. Unmerged changes are kept under the status given, and their paths returned. After a
	// crash, the fork may be opened, merged and dissolved again, with the same outcome.
	Dissolve(status string) ([]string, error)
	// Forget removes what is left of a dissolved fork that kept nothing. It is called once the task's end is on disk,
	// and after a crash on what [Forks.Kept] returns.
	Forget()
	// Close lets go of a fork that is not dissolved, for any process to open again. What it has seen is remembered.
	Close()
}

// ForkInfo describes a fork that holds changes.
type ForkInfo struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// Status is "live", or what the fork was dissolved with.
	Status string `json:"status"`
	// Files are the paths with unmerged changes.
	Files []string `json:"files"`
}

// MergeOptions qualify one merge.
type MergeOptions struct {
	// Request groups the merges into a project that one undo takes back.
	Request string
	// Approved says that the user has agreed to [Merge.NeedsApproval].
	Approved bool
}

// Merge tells how a merge went. If it has Conflicts or NeedsApproval, nothing was applied.
type Merge struct {
	Files     []string
	Conflicts []Conflict
	// NeedsApproval, unless empty, says what the user must agree to first.
	NeedsApproval string
	// LeftOut names what a command made and git ignores. A folder stands for everything in it.
	LeftOut []string
	// Branch is the git branch that holds a named_branch fork's work. It is empty if nothing was committed.
	Branch string
	// Uncommitted are the files that such a fork's commit leaves out, as git ignores them or they are in a submodule.
	Uncommitted []string
}

// An Aftermath tells where a fork does not hold what its commands left.
type Aftermath struct {
	// PutBack are the files to which a change by somebody else was restored, which a command had written over.
	PutBack []string
	// Conflicts are the files that a command deleted or replaced while somebody else changed them.
	Conflicts []string
	Aside     []Aside
	// Redone were set aside earlier, and have been dropped since the same command has now changed their files.
	Redone []Aside
}

// An Aside is a kept fork with the versions of some files that a command made, and why its own fork does not have them.
type Aside struct {
	Fork   string
	Files  []string
	Reason string
}

// A Conflict is a file that cannot be merged, and why.
type Conflict struct{ Path, Reason string }

// Files is a fork as tools see it. Names are slash-separated and relative to the project, as in [fs.FS]. Nothing
// outside the project can be reached, by a symbolic link either, and hidden files can be neither opened nor listed.
type Files interface {
	// Open and ReadDir look at files without counting them as seen.
	fs.ReadDirFS
	// Seen notes what the agent has just been shown. A read-only fork ignores it.
	Seen(name string, sight Sight) error
	// HasRead reports whether the agent has read or written all of a file, in some version.
	HasRead(name string) bool
	// Editing announces the Write of edited as a change to a part of content, the rest of which the agent need not know.
	Editing(name string, content, edited []byte)
	// Write replaces or creates a file and its folders, keeps its mode, and returns once it is on disk. What others have
	// changed since the agent last knew the whole file stays in it. If that cannot be done, or would leave nothing of the
	// write, it fails until the file has been Seen again.
	Write(ctx context.Context, name string, content []byte) error
	// Commanding announces the line that the next Mount runs, which tells text that the agent typed from a program's.
	Commanding(line string)
	// Mount lends the fork to one command, which has ended, with all its processes, when run returns. With overlay
	// false the caller cannot mount layers, and gets a plain folder.
	Mount(ctx context.Context, overlay bool, run func(Mount) error) error
}

// A Sight is what an agent was shown of a file. Pages add up to the whole if they come in order.
type Sight struct {
	// Content is all of the file, unless that is Missing.
	Content []byte
	Missing bool
	// First is the first line shown, from 1, and Next the first after those. Each is 0 if nothing was left out there.
	First, Next int
}

// A Mount tells a sandbox how to show a fork to a command, at the project's own path.
type Mount struct {
	// Dir is a plain folder with the fork's files, in which git works. If it is empty, Layers is set.
	Dir string
	// Layers are an overlay's lower folders, bottom first. The project's .git is seen through them.
	Layers []string
	// Upper and Work are the overlay's writable folders. They are empty if ReadOnly.
	Upper, Work string
	ReadOnly    bool
	// Borrowed are absolute paths outside the fork that git needs to read, each at its own path.
	Borrowed []string
	// Hidden are the files and folders, relative to the project, that exist in the fork and must be masked.
	Hidden []string
}
