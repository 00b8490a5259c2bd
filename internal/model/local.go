package model

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// A localModel is what Ollama or LM Studio says of a model. Both cut a long prompt short and answer as if they had not.
type localModel struct {
	window int  // 0 if unknown
	blind  bool // it would ignore images
	asked  time.Time
}

const (
	// localTTL is how soon a server that was restarted with another window is noticed.
	localTTL = 30 * time.Second
	// firstDensity errs high for prose and is near for code, until the server has counted a prompt.
	firstDensity = 1 / 3.5
)

// localModel returns last if that is recent, and otherwise asks. A server that will not say is left to answer the call itself.
func (c *Client) localModel(ctx context.Context, m config.Model, last localModel) localModel {
	if last.window > 0 && time.Since(last.asked) < localTTL {
		return last
	}
	ask := c.askOllama
	if m.Dialect().Local == config.LMStudio {
		ask = c.askLMStudio
	}
	found := ask(ctx, m, strings.TrimSuffix(m.BaseURL, "/v1"))
	found.asked = time.Now()
	c.learn(m.Name(), func(l *lessons) { l.local = found })
	return found
}

// Window returns the window that a local server really gives a model, or zero if the server does not say.
func (c *Client) Window(ctx context.Context, m config.Model) int {
	if m.Dialect().Local != config.Ollama && m.Dialect().Local != config.LMStudio {
		return 0
	}
	return c.localModel(ctx, m, localModel{}).window
}

// askOllama loads the model first, as the call would. Only a loaded model's window is the real one: /api/show gives
// the most that the model could have, and another client may have loaded it with other options.
func (c *Client) askOllama(ctx context.Context, m config.Model, root string) (found localModel) {
	name := add(nil, struct {
		Model string `json:"model"`
	}{m.ID})[1:]
	shown, err := fetch[struct{ Capabilities []string }](ctx, c, m, root+"/api/show", name)
	if err != nil {
		return found
	}
	found.blind = len(shown.Capabilities) > 0 && !slices.Contains(shown.Capabilities, "vision")
	_, _ = fetch[struct{}](ctx, c, m, root+"/api/generate", name) // with no prompt, it only loads
	running, _ := fetch[struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}](ctx, c, m, root+"/api/ps", nil)
	for _, r := range running.Models {
		if sameModel(r.Name, m.ID) {
			found.window = r.Window
		}
	}
	return found
}

// askLMStudio finds no window until the model is loaded, which the first call does.
func (c *Client) askLMStudio(ctx context.Context, m config.Model, root string) (found localModel) {
	list, _ := fetch[struct {
		Models []struct {
			Key          string
			Capabilities *struct{ Vision bool }
			Loaded       []struct {
				ID     string
				Config struct {
					Window int `json:"context_length"`
				}
			} `json:"loaded_instances"`
		}
	}](ctx, c, m, root+"/api/v1/models", nil)
	for _, model := range list.Models {
		for _, loaded := range model.Loaded {
			if loaded.ID == m.ID || model.Key == m.ID && found.window == 0 {
				found = localModel{window: loaded.Config.Window, blind: model.Capabilities != nil && !model.Capabilities.Vision}
			}
		}
	}
	return found
}

// room returns the output cap that fits beside a request of so many bytes. A request must leave an eighth of the window.
func (l lessons) room(weight, maxOutput int) (int, *supervision.ModelError) {
	window, density := l.local.window, l.density
	if window <= 0 {
		return maxOutput, nil
	}
	if density == 0 {
		density = firstDensity
	}
	input := int(math.Ceil(float64(weight) * density))
	if input+min(maxOutput, window/8) > window {
		return 0, tooLong(window, input)
	}
	return min(maxOutput, window-input), nil
}

// checkFit learns from the server's count of a prompt. A count that fills the window shows that the estimate was
// too low, and that the model saw only a part.
func (c *Client) checkFit(model string, window, weight, counted int) *supervision.ModelError {
	if counted <= 0 {
		return nil
	}
	// Whole messages may have been dropped unseen, so a low count is not believed.
	density := max(float64(counted)/float64(weight), 1.0/bytesPerToken)
	if counted >= window {
		density *= 1.25 // the true figure is higher by an unknown amount
	}
	c.learn(model, func(l *lessons) { l.density = density })
	if counted >= window {
		return tooLong(window, int(float64(weight)*density))
	}
	return nil
}

func tooLong(window, input int) *supervision.ModelError {
	return &supervision.ModelError{Cause: supervision.Overflow, Window: window, Input: input, Message: fmt.Sprintf(
		"about %d tokens leave no room for a reply in the server's window of %d: raise OLLAMA_CONTEXT_LENGTH, or the context length in LM Studio",
		input, window)}
}
