package testenv

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// OllamaModel is the name under which [Ollama] serves the model of [Llama].
const OllamaModel = "tiny"

// ollamaTemplate is llamaTemplate as a Go template. Ollama does not apply the one in a model's file.
const ollamaTemplate = `<|im_start|>system
{{ .System }}{{ if .Tools }}
<tools>{{ range .Tools }}{{ . }}{{ end }}</tools>{{ end }}<|im_end|>
{{ range .Messages }}{{ if eq .Role "tool" }}<|im_start|>user
<tool_response>{{ .Content }}</tool_response><|im_end|>
{{ else if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
`

// Ollama starts Ollama on a loopback port of its own for the length of the test, and returns its base URL.
// It has one model, [OllamaModel], which is not yet loaded. A byte of prompt is a token.
func Ollama(t testing.TB, window int) (baseURL string) {
	t.Helper()
	server := exec.CommandContext(t.Context(), Need(t, "ollama"), "serve")
	server.Env = []string{"HOME=" + t.TempDir(), "OLLAMA_HOST=127.0.0.1:0", "OLLAMA_NO_CLOUD=1", fmt.Sprint("OLLAMA_CONTEXT_LENGTH=", window)}
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) } // so that it stops its runners
	server.WaitDelay = 10 * time.Second
	address, _, _ := strings.Cut(serve(t, server, "Listening on "), " ")

	model := tinyModel()
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(model))
	recipe, _ := json.Marshal(struct {
		Model, Template string
		Files           map[string]string
		Stream          bool
	}{OllamaModel, ollamaTemplate, map[string]string{"tiny.gguf": digest}, false})
	post(t, "http://"+address+"/api/blobs/"+digest, model)
	post(t, "http://"+address+"/api/create", recipe)
	return "http://" + address + "/v1"
}

func post(t testing.TB, address string, body []byte) {
	t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := client.Post(address, "application/octet-stream", bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s: %s %s", address, response.Status, text)
	}
}
