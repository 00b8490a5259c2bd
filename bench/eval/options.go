package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// The defaults suit the small local model, or any other.
var (
	localLimits  = limits{turns: 4, replyTokens: 256, window: trainedWindow, timeout: 3 * time.Minute}
	remoteLimits = limits{turns: 30, replyTokens: 4096, window: 32768, timeout: 10 * time.Minute}
)

type options struct {
	set      string
	only     *regexp.Regexp
	programs []string
	// executables holds the absolute path of each of programs.
	executables map[string]string

	// endpoint has no base URL if the harness is to serve gguf itself.
	endpoint    endpoint
	model, gguf string
	threads     int
	limits      limits

	workspace workspace
	out       string
}

func parseOptions(args []string) (options, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return options{}, err
	}
	cache := filepath.Join(home, ".cache", "aetheel-eval")
	o := options{workspace: workspace{goCache: filepath.Join(cache, "go-build")}}
	flags := flag.NewFlagSet("eval", flag.ExitOnError)
	flags.StringVar(&o.set, "set", "tuning", "a built-in set of tasks, or a folder")
	only := flags.String("tasks", "", "a regular expression for the names of the tasks to run")
	names := flags.String("programs", "aetheel", "any of aetheel, pi and opencode, with commas between")
	executables := map[string]*string{
		"aetheel":  flags.String("aetheel", "bin/aetheel", "Aetheel's executable"),
		"pi":       flags.String("pi", "pi", "pi's executable"),
		"opencode": flags.String("opencode", "opencode", "opencode's executable"),
	}
	flags.StringVar(&o.endpoint.baseURL, "url", "", "the base URL of a chat completions API; without it, --gguf is served")
	flags.StringVar(&o.model, "model", "", "the model's name at --url")
	keyVariable := flags.String("key-env", "", "the name of the variable that holds the key for --url")
	flags.StringVar(&o.gguf, "gguf", filepath.Join(cache, "SmolLM2-1.7B-Instruct-Q4_0.gguf"), "a SmolLM2 file for llama-server")
	flags.IntVar(&o.threads, "threads", min(runtime.NumCPU(), 8), "llama-server's threads")
	override := flags.String("override", "{}", "JSON fields to set in every request; null removes one")
	flags.IntVar(&o.limits.turns, "turns", 0, "model calls for each task, its subagents' included")
	flags.IntVar(&o.limits.replyTokens, "reply-tokens", 0, "the cap on one reply")
	flags.IntVar(&o.limits.window, "window", 0, "the model's context window")
	flags.DurationVar(&o.limits.timeout, "timeout", 0, "the time for each task")
	flags.StringVar(&o.workspace.root, "scratch", filepath.Join(os.TempDir(), "aetheel-eval"), "a folder to make, work in and remove")
	flags.BoolVar(&o.workspace.unconfined, "unconfined", false, "run the model's commands and code without bubblewrap")
	flags.StringVar(&o.out, "out", filepath.Join("bin", "eval-"+time.Now().Format("20060102-150405")), "the folder for the results")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if o.only, err = regexp.Compile(*only); err != nil {
		return o, fmt.Errorf("--tasks: %w", err)
	}
	if o.workspace.root, err = filepath.Abs(o.workspace.root); err != nil {
		return o, err
	}
	o.programs = strings.Split(*names, ",")
	if err := errors.Join(o.findPrograms(executables), o.fillLimits()); err != nil {
		return o, err
	}
	err = o.fillEndpoint(*keyVariable, *override)
	return o, err
}

func (o options) local() bool { return o.endpoint.baseURL == "" }

func (o *options) findPrograms(given map[string]*string) error {
	o.executables = map[string]string{}
	for _, name := range o.programs {
		if given[name] == nil {
			return fmt.Errorf("--programs: %q is not aetheel, pi or opencode", name)
		}
		path, err := exec.LookPath(*given[name])
		if err != nil {
			return fmt.Errorf("--%s: %w", name, err)
		}
		if o.executables[name], err = filepath.Abs(path); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) fillLimits() error {
	given := o.limits
	if min(given.turns, given.replyTokens, given.window) < 0 || given.timeout < 0 {
		return errors.New("a limit cannot be negative")
	}
	defaults := remoteLimits
	if o.local() {
		defaults = localLimits
	}
	o.limits = limits{
		turns:       cmp.Or(given.turns, defaults.turns),
		replyTokens: cmp.Or(given.replyTokens, defaults.replyTokens),
		window:      cmp.Or(given.window, defaults.window),
		timeout:     cmp.Or(given.timeout, defaults.timeout),
	}
	return nil
}

func (o *options) fillEndpoint(keyVariable, override string) error {
	if o.local() != (o.model == "") {
		return errors.New("--url and --model go together")
	}
	o.endpoint.baseURL = strings.TrimSuffix(o.endpoint.baseURL, "/")
	o.endpoint.key = os.Getenv(keyVariable)
	if keyVariable != "" && o.endpoint.key == "" {
		return errors.New("--key-env names a variable that is not set")
	}
	o.model = cmp.Or(o.model, filepath.Base(o.gguf))
	o.endpoint.overrides = fields{
		"model":                 json.RawMessage(strconv.Quote(o.model)),
		"temperature":           json.RawMessage("0"),
		"max_tokens":            json.RawMessage(strconv.Itoa(o.limits.replyTokens)),
		"max_completion_tokens": json.RawMessage("null"),
	}
	if o.local() {
		// Left free, SmolLM2 edits a file in the same reply in which it asks to read it.
		o.endpoint.overrides["parallel_tool_calls"] = json.RawMessage("false")
	}
	var extra fields
	if err := json.Unmarshal([]byte(override), &extra); err != nil {
		return fmt.Errorf("--override: %w", err)
	}
	maps.Copy(o.endpoint.overrides, extra)
	return nil
}

// describe names the conditions of a run, for the top of its report.
func (o options) describe() string {
	return fmt.Sprintf("Set %s on %s, with a window of %d. Each task has %d turns of %d tokens, and %v.",
		o.set, o.model, o.limits.window, o.limits.turns, o.limits.replyTokens, o.limits.timeout)
}
