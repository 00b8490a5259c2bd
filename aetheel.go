package aetheel

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/singleflight"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/claude"
	"github.com/aetheel/aetheel/internal/folder"
	"github.com/aetheel/aetheel/internal/fork"
	"github.com/aetheel/aetheel/internal/fork/repo"
	"github.com/aetheel/aetheel/internal/model"
	"github.com/aetheel/aetheel/internal/sandbox"
	"github.com/aetheel/aetheel/internal/tools/bash"
	"github.com/aetheel/aetheel/internal/tools/files"
	"github.com/aetheel/aetheel/internal/tools/mcp"
	"github.com/aetheel/aetheel/internal/tools/permit"
	"github.com/aetheel/aetheel/internal/tools/web"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/persistence/sqlite"
)

// A Runtime runs conversations in one project.
type Runtime struct {
	*actors.Runtime
	// Forks has the changes that tasks have left unmerged.
	Forks Forks

	forks  *fork.Store
	wiring *wiring
}

// Forks manages the forks that are kept, by their projects' folders and their ids.
type Forks interface {
	List(project string) ([]actors.ForkInfo, error)
	Diff(ctx context.Context, project, id string) (string, error)
	Merge(ctx context.Context, project, id string, options actors.MergeOptions) (actors.Merge, error)
	Drop(project, id string) error
	// Undo takes back what the last request merged into the project.
	Undo(ctx context.Context, project string) (actors.Merge, error)
	// SkipUndo leaves the last request's changes for good, so that Undo reaches the request before.
	SkipUndo(ctx context.Context, project string) error
}

type options struct {
	actors.Parts
	tools []actors.Tool
	log   hclog.Logger
}

// An Option adds to a runtime.
type Option func(*options)

// WithTool offers a tool to every agent whose definition allows it. It replaces a built-in one of the same name.
func WithTool(tool actors.Tool) Option {
	return func(o *options) { o.tools = append(o.tools, tool) }
}

// WithEngine registers a kind of agent, for definitions that say "engine: name". A [Job] or an [Actor] can name it
// with no definition.
func WithEngine(name string, engine actors.Engine) Option {
	return func(o *options) { o.Engines[strings.ToLower(name)] = engine }
}

// WithProvider serves the models named "name/...". They count at the price of an unknown model, unless
// cfg.Providers[name].Models says otherwise. Return a [supervision.ModelError] to have a call retried or failed over.
func WithProvider(name string, models actors.Models) Option {
	return func(o *options) { o.Providers[name] = models }
}

// WithUser says who is asked for approvals and answers. Without one, approvals are refused.
func WithUser(user actors.User) Option { return func(o *options) { o.User = user } }

// WithLogger replaces the log file that [log] names.
func WithLogger(log hclog.Logger) Option { return func(o *options) { o.log = log } }

// Start opens the journal in cfg.Home. It reads the user's home and environment only as far as cfg says, so a
// Config from [config.Default] cannot spend money by accident. It works on a copy of cfg, which
// [actors.Runtime.Config] returns, so one Config can start many runtimes. ctx bounds the start alone.
func Start(ctx context.Context, cfg *config.Config, opts ...Option) (*Runtime, error) {
	cfg = cfg.Clone()
	if err := cfg.Prepare(); err != nil {
		return nil, &actors.UsageError{Err: err}
	}
	o := options{Parts: actors.Parts{Engines: map[string]actors.Engine{}, Providers: map[string]actors.Models{}}, log: newLogger(cfg)}
	for _, opt := range opts {
		opt(&o)
	}
	cfg.ToolNames = nil
	for _, tool := range o.tools {
		cfg.ToolNames = append(cfg.ToolNames, tool.Name)
	}
	for name := range o.Providers {
		if cfg.Providers == nil {
			cfg.Providers = map[string]config.Provider{}
		}
		p := cfg.Providers[name]
		p.Custom = true
		cfg.Providers[name] = p
	}
	store, err := openStore(ctx, cfg)
	if err != nil {
		return nil, err
	}
	w := &wiring{options: o, store: store, models: model.New(cfg), servers: mcp.New(cfg, o.log), forks: map[*config.Config]*fork.Store{}}
	if cfg.Store.URL != "" {
		w.tenure = fork.NewTenure(cfg.Home, store.Driver())
	}
	w.work = projectWork{cfg: cfg, store: store, forks: fork.New(cfg.Home, nil)}
	w.work.forks.Tenure = w.tenure
	w.folders = folder.New(cfg.Home, w.work)
	w.Models, w.Equip = w.models, w.equip
	taken := sync.OnceValue(func() map[int64]bool {
		conversations := map[int64]bool{}
		for _, id := range fork.IDs(cfg.Home) {
			conversations[actors.ConversationOf(id)] = true
		}
		return conversations
	})
	w.Taken = func(conversation int64) bool { return taken()[conversation] }
	if _, replaced := w.Engines[config.ClaudeEngine]; !replaced {
		w.Engines[config.ClaudeEngine] = claude.Engine(w.models.Relay)
	}
	core, err := actors.New(cfg, store, o.log, w.Parts)
	if err != nil {
		return nil, errors.Join(err, w.closeStore())
	}
	if err := sandbox.Sweep(ctx, cfg); err != nil {
		o.log.Warn("remove what a crash left of its sandboxes", "error", err)
	}
	w.stopSweeping = w.forks[cfg].KeepSwept(func(err error) { o.log.Warn("sweep the trash", "error", err) })
	return w.around(core), nil
}

// wiring holds the adapters.
type wiring struct {
	options
	store        *persistence.Store
	models       *model.Client
	servers      *mcp.Servers
	stopSweeping func()
	tenure       *fork.Tenure // nil on a local store
	work         projectWork
	folders      *folder.Registry

	mu    sync.Mutex
	forks map[*config.Config]*fork.Store
	// unfollowed are the failures to follow a project's folder.
	unfollowed []error
}

func (w *wiring) equip(cfg *config.Config) (actors.Equipment, error) {
	policy, err := permit.New(cfg)
	if err != nil {
		return actors.Equipment{}, err
	}
	if len(cfg.Withheld) > 0 {
		w.log.Warn("settings are left out until `aetheel trust` is run in the project", "project", cfg.Project, "settings", cfg.Withheld)
	}
	w.enter(cfg.Project)
	forks := fork.New(cfg.Home, policy.Hidden)
	forks.Guarded, forks.Settings, forks.Tenure = policy.Guarded, cfg.File, w.tenure
	e := actors.Equipment{Forks: forks, Permits: policy, Tools: slices.Concat(w.tools, []actors.Tool{bash.Tool(cfg)}, files.Tools(sandbox.New(cfg, policy)), web.Tools(cfg))}
	var surveys singleflight.Group // conversations that begin together ask git once
	e.Status = func(ctx context.Context) string {
		status, _, _ := surveys.Do("", func() (any, error) { return repo.Status(context.WithoutCancel(ctx), cfg.Project, policy.Hidden), nil })
		return status.(string)
	}
	if !cfg.Walled() {
		e.Sources = []actors.ToolSource{w.servers.Tools}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.forks[cfg] = forks
	return e, nil
}

func (w *wiring) around(core *actors.Runtime) *Runtime {
	w.mu.Lock()
	defer w.mu.Unlock()
	forks := w.forks[core.Config()]
	return &Runtime{core, forks, forks, w}
}

// In is [actors.Runtime.In], with that project's forks. Closing any view closes them all.
func (rt *Runtime) In(project, group string) (*Runtime, error) {
	core, err := rt.Runtime.In(project, group)
	if err != nil {
		return nil, err
	}
	return rt.wiring.around(core), nil
}

// Logger returns the runtime's log.
func (rt *Runtime) Logger() hclog.Logger { return rt.wiring.log }

// Problems reports what has failed beside the requests: MCP servers, reflection, archival, and following a renamed folder.
func (rt *Runtime) Problems() []error {
	w := rt.wiring
	problems := append(rt.Runtime.Problems(), w.servers.Problems()...)
	w.mu.Lock()
	defer w.mu.Unlock()
	return append(problems, w.unfollowed...)
}

// Close stops all work, leaves it resumable, and frees everything that Start took.
func (rt *Runtime) Close() error {
	w := rt.wiring
	if database, ok := w.store.Driver().(*postgres.Database); ok {
		database.GiveUp() // or each last write would wait out an outage
	}
	rt.Runtime.Close()
	w.servers.Close()
	w.models.Close()
	defer w.stopSweeping()
	w.mu.Lock()
	defer w.mu.Unlock()
	var errs []error
	for _, forks := range w.forks {
		errs = append(errs, forks.Close())
	}
	return errors.Join(append(errs, w.closeStore())...)
}

func openStore(ctx context.Context, cfg *config.Config) (*persistence.Store, error) {
	if cfg.Store.URL == "" {
		return sqlite.Open(ctx, cfg.Home)
	}
	if err := os.MkdirAll(cfg.Home, 0o700); err != nil {
		return nil, err
	}
	store, err := postgres.Open(ctx, cfg.Store.URL, cfg.Getenv(cfg.Store.PasswordEnv))
	if errors.Is(err, postgres.ErrURL) {
		err = &actors.UsageError{Err: err}
	}
	return store, err
}

func (w *wiring) closeStore() error {
	defer w.folders.Close()
	if w.tenure != nil {
		w.tenure.Close()
	}
	return w.store.Close()
}

func newLogger(cfg *config.Config) hclog.Logger {
	path := cfg.Log.File
	if !filepath.IsAbs(path) {
		path = filepath.Join(cfg.Home, path)
	}
	return hclog.New(&hclog.LoggerOptions{Name: "aetheel", Level: hclog.LevelFromString(cfg.Log.Level), Output: logFile(path)})
}

// A logFile is opened for each line, since most runs log nothing and several processes may share it.
type logFile string

func (path logFile) Write(line []byte) (int, error) {
	f, err := os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Write(line)
}
