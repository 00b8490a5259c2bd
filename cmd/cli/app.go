package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/channel/schedule"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/model"
)

// An app is one run of the program.
type app struct {
	options []aetheel.Option
	screen  *screen
	parsed  bool // the command line made sense
	scratch bool // the home is thrown away, so there is no later command to suggest

	project, configFile, conversation, model string
	yes, json, latest                        bool
	parallel                                 int
	maxUSD                                   float64
}

// workFlags are those of every command that makes model calls.
func (a *app) workFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&a.model, "model", "", "the lead's provider/model, which subagents inherit")
	flags.IntVar(&a.parallel, "parallel", 0, "subagents at once (default: subagents.max_concurrent)")
	flags.Float64Var(&a.maxUSD, "max-usd", 0, "the cap on a request's cost; 0 lifts it (default: budget.request_usd)")
}

func (a *app) jsonFlag(cmd *cobra.Command) { cmd.Flags().BoolVar(&a.json, "json", false, "print JSON") }

func (a *app) continueFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.latest, "continue", false, "go on with this project's latest conversation")
}

func (a *app) load() (*config.Config, error) {
	cfg, err := config.Load(config.Source{Project: a.project, File: a.configFile, Getenv: os.Getenv})
	if err != nil {
		return nil, &actors.UsageError{Err: err}
	}
	return cfg, nil
}

// configure loads the settings for a command. One that works offers to trust the project, and finds its model.
func (a *app) configure(cmd *cobra.Command, works bool) (*config.Config, error) {
	cfg, err := a.load()
	if err != nil {
		return nil, err
	}
	if !works {
		a.noteUntrusted(cfg.Withheld)
		return cfg, nil
	}
	library := cfg.Library()
	trusted, err := a.offerTrust(cmd.Context(), cfg, library)
	if err != nil {
		return nil, err
	}
	if trusted {
		if cfg, err = a.load(); err != nil {
			return nil, err
		}
		library = cfg.Library()
	}
	if cmd.Flags().Changed("parallel") {
		if cfg.Subagents.MaxConcurrent = a.parallel; a.parallel < 1 {
			return nil, actors.Misuse("--parallel must be at least 1")
		}
	}
	for _, problem := range library.Problems {
		a.screen.note("skipped " + problem.Error())
	}
	if a.model != "" && cfg.DefaultModel() == "" { // so that bare model names have a provider
		cfg.Model.Default = a.model
	}
	findLocalModel(cmd.Context(), cfg)
	return cfg, nil
}

// findLocalModel falls back on Ollama's first model, if no other is set up.
func findLocalModel(ctx context.Context, cfg *config.Config) {
	if cfg.DefaultModel() == "" {
		ollama, _ := cfg.ResolveProvider("ollama")
		if id := model.LocalModel(ctx, ollama.BaseURL); id != "" {
			cfg.Model.Default = "ollama/" + id
		}
	}
}

// withSession starts a runtime, calls f, and closes the runtime. person is who can be asked, if anybody.
func (a *app) withSession(cmd *cobra.Command, works bool, person actors.User, f func(context.Context, *command.Session) error) error {
	ctx := cmd.Context()
	cfg, err := a.configure(cmd, works)
	if err != nil {
		return err
	}
	s := &command.Session{Conversation: a.conversation, Choices: actors.Choices{Model: a.model}, User: a.user(person)}
	if isTerminal(os.Stdout) {
		s.Width = func() int { return max(a.screen.tree().Width, 20) }
	}
	if cmd.Flags().Changed("max-usd") {
		if s.Choices.MaxUSD = &a.maxUSD; !(a.maxUSD >= 0 && a.maxUSD < 1e12) {
			return actors.Misuse("--max-usd must be an amount of dollars, or 0 to lift the cap")
		}
	}
	scheduling := aetheel.WithTool(schedule.Tool(func() *aetheel.Runtime { return s.Runtime }))
	if s.Runtime, err = aetheel.Start(ctx, cfg, slices.Concat([]aetheel.Option{aetheel.WithUser(s.User)}, a.options, []aetheel.Option{scheduling})...); err != nil {
		return err
	}
	for _, name := range append(slices.Clip(cfg.Model.Fallback), cfg.Model.Routing.LargeContext) { // only the runtime knows a program's own providers
		if _, err := s.Config().ResolveModel(name); err != nil && works && name != "" {
			a.screen.note("skipped a fallback: " + err.Error())
		}
	}
	if err = a.pickLatest(ctx, s); err == nil {
		err = f(ctx, s)
	}
	if closing := s.Runtime.Close(); closing != nil {
		a.screen.note(closing.Error())
	}
	return err
}

func (a *app) pickLatest(ctx context.Context, s *command.Session) error {
	if !a.latest {
		return nil
	}
	latest, err := s.Runtime.Latest(ctx)
	switch {
	case err != nil:
		return err
	case s.Conversation != "":
		return actors.Misuse("give either -c or --continue")
	case latest == "":
		return actors.Misuse("there is no conversation in %s to continue", s.Config().Project)
	}
	s.Conversation = latest
	return nil
}

// user adds --yes to whoever can be asked. It is no way round a denial.
func (a *app) user(person actors.User) actors.User {
	if !a.yes {
		return person
	}
	return func(ctx context.Context, q actors.Question) (actors.Response, error) {
		switch {
		case q.Tool != "" && !q.Doubtful:
			return actors.Response{Verdict: actors.Once}, nil
		case person == nil:
			return actors.Response{}, errors.New("there is nobody to ask")
		}
		return person(ctx, q)
	}
}
