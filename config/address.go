package config

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// An addressVariable is the environment variable with which a provider's own SDK is sent to another server.
type addressVariable struct {
	name string
	// baseURL turns the variable's value into a base_url.
	baseURL func(value string) string
	// api is what that SDK expects of the server, where it is not chat.
	api string
}

var (
	openAIAddress    = addressVariable{name: "OPENAI_BASE_URL", baseURL: func(value string) string { return value }}
	anthropicAddress = addressVariable{name: "ANTHROPIC_BASE_URL", baseURL: withVersion, api: MessagesAPI}
	ollamaAddress    = addressVariable{name: "OLLAMA_HOST", baseURL: ollamaBaseURL}
)

// read returns nothing if the variable is not set. A malformed value is an error, since falling back on the vendor's
// host would send it a gateway's key. The error leaves the value out, as it may hold a password.
func (v addressVariable) read(getenv func(string) string) (string, error) {
	if v.name == "" {
		return "", nil
	}
	value := strings.TrimSpace(getenv(v.name))
	if value == "" {
		return "", nil
	}
	address := v.baseURL(value)
	if !isWebAddress(address) {
		return "", fmt.Errorf("%s is not an address that begins with http:// or https://: correct it, or unset it", v.name)
	}
	return address, nil
}

func isWebAddress(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// withVersion adds the /v1 that Anthropic's and Ollama's clients add themselves, and OpenAI's does not.
func withVersion(root string) string {
	return strings.TrimSuffix(strings.TrimRight(root, "/"), "/v1") + "/v1"
}

// ollamaBaseURL fills in what OLLAMA_HOST may leave out. Ollama's server listens on the same variable, so an address
// that stands for every interface means this machine.
func ollamaBaseURL(value string) string {
	if !strings.Contains(value, "://") {
		hostPort, path, _ := strings.Cut(value, "/")
		host, port, err := net.SplitHostPort(hostPort)
		if err != nil {
			host = strings.Trim(hostPort, "[]")
		}
		value = "http://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), cmp.Or(port, "11434")) + "/" + path
	}
	u, err := url.Parse(value)
	if err != nil {
		return value
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil && ip.IsUnspecified() {
		u.Host = strings.TrimSuffix("localhost:"+u.Port(), ":")
	}
	return withVersion(u.String())
}
