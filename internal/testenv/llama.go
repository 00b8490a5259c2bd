package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// What the model behind [Llama] does, whatever the prompt and the sampling.
const (
	// LlamaFile is the file_path of its one call of Read, made if it is offered tools and has seen no tool result.
	LlamaFile = "hello.txt"
	// LlamaAnswer is what it says otherwise, a word to a token.
	LlamaAnswer = "That concludes the matter."
)

// Llama starts llama.cpp's server on loopback for the length of the test, and returns its base URL.
// The model is a tiny one with weights set by this package: it tests protocols, not intelligence.
// Any model name reaches it. A byte of prompt is a token, and the window holds 65,536.
func Llama(t testing.TB) (baseURL string) {
	t.Helper()
	program, dir := Need(t, "llama-server"), t.TempDir()
	model := filepath.Join(dir, "tiny.gguf")
	if err := os.WriteFile(model, tinyModel(), 0o600); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), program, "-m", model, "--jinja", "--host", "127.0.0.1", "--port", "0",
		"--offline", "--no-ui", "-c", "0", "-np", "1", "-t", "1", "-a", "tiny")
	server.Env = []string{"HOME=" + dir}
	return serve(t, server, "server is listening on ") + "/v1"
}
