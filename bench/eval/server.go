package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
)

//go:embed model/smollm2.jinja
var chatTemplate string

// trainedWindow is SmolLM2's. A larger one needs its positions scaled.
const trainedWindow = 8192

var listening = regexp.MustCompile(`listening on (http://\S+)`)

// serveModel starts llama-server on a SmolLM2 file, and returns its base URL once it is ready.
func serveModel(ctx context.Context, gguf string, window, threads int, log io.Writer) (baseURL string, stop func(), err error) {
	if _, err := os.Stat(gguf); err != nil {
		return "", nil, fmt.Errorf("%w: run `make eval-model`, or name a model with --url and --model", err)
	}
	args := []string{
		"--model", gguf, "--jinja", "--chat-template", chatTemplate,
		"--host", "127.0.0.1", "--port", "0", "--offline", "--no-ui",
		"--parallel", "1", "--ctx-size", strconv.Itoa(window), "--threads", strconv.Itoa(threads),
		// On a CPU, flash attention halves the speed of writing after a long prompt.
		"--flash-attn", "off",
	}
	if window > trainedWindow {
		args = append(args,
			"--rope-scaling", "yarn", "--yarn-orig-ctx", strconv.Itoa(trainedWindow),
			"--rope-scale", fmt.Sprint(float64(window)/trainedWindow),
			"--override-kv", fmt.Sprint("llama.context_length=int:", window))
	}
	cmd := exec.CommandContext(ctx, "llama-server", args...)
	// Threads that spin as they wait are ruinous when other work shares the cores.
	cmd.Env = []string{"PATH=" + searchPath(), "OMP_WAIT_POLICY=passive"}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	address := make(chan string, 1)
	go copyLog(stderr, log, address)
	stop = func() {
		// Killing it is the plan, so neither error is news.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	url, ready := <-address
	if !ready {
		return "", nil, errors.Join(errors.New("llama-server ended before it was ready: see llama-server.log"), cmd.Wait())
	}
	return url + "/v1", stop, nil
}

// copyLog sends the server's address when the log announces it, and closes the channel when the log ends.
func copyLog(from io.Reader, to io.Writer, address chan<- string) {
	defer close(address)
	announced := false
	lines := bufio.NewReader(io.TeeReader(from, to))
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if match := listening.FindStringSubmatch(line); match != nil && !announced {
			announced = true
			address <- match[1]
		}
	}
}
