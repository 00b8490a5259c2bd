package config_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/aetheel/aetheel/config"
)

func ExampleLoad() {
	home, _ := os.MkdirTemp("", "aetheel-")
	defer os.RemoveAll(home)
	_ = os.WriteFile(filepath.Join(home, config.FileName), []byte("[subagents]\nmax_concurrent = 3\n"), 0o600)

	env := map[string]string{"AETHEEL_HOME": home} // a program would pass os.Getenv
	cfg, err := config.Load(config.Source{Getenv: func(name string) string { return env[name] }})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cfg.Subagents.MaxConcurrent)
	// Output: 3
}
