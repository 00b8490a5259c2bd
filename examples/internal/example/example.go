// Package example is what the examples share: the choice between your own model and a scripted one.
package example

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/config"
)

var scripted = flag.Bool("scripted", false, "use a scripted model and a scratch home, so that no key is needed")

// Main starts a runtime in the project's folder, and calls run. With -scripted, script plays the model.
func Main(project string, script func(*aetheeltest.Server), run func(context.Context, *aetheel.Runtime) error, options ...aetheel.Option) {
	flag.Parse()
	if err := start(project, script, run, options); err != nil {
		log.Fatal(err)
	}
}

func start(project string, script func(*aetheeltest.Server), run func(context.Context, *aetheel.Runtime) error, options []aetheel.Option) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var cfg *config.Config
	var err error
	if *scripted {
		model := aetheeltest.NewServer()
		defer model.Close()
		script(model)
		cfg = model.Config("", project)
		cfg.Home, err = os.MkdirTemp("", "aetheel-")
		defer os.RemoveAll(cfg.Home)
	} else {
		cfg, err = config.Load(config.Source{Project: project, Getenv: os.Getenv})
	}
	if err != nil {
		return err
	}
	rt, err := aetheel.Start(ctx, cfg, options...)
	if err != nil {
		return err
	}
	defer rt.Close()
	return run(ctx, rt)
}
