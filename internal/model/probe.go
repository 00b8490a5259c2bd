package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/supervision"
)

// ErrUnchecked marks a probe of a server that answers but lists no models. It may work all the same.
var ErrUnchecked = errors.New("the key and the model could not be checked")

const probeTimeout = 10 * time.Second

// Probe checks, at no cost, that a model's server can be reached, takes the key and has the model.
// An error says what to change, and holds no secret.
func (c *Client) Probe(ctx context.Context, m config.Model) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	section := "[providers." + m.Provider + "]"
	say := func(e *supervision.ModelError, what, fix string) error {
		// The fix is added last, so that no long message from the server crowds it out.
		e.Message = what + " (" + e.Message
		return fmt.Errorf("%w): %s", publish(e, m, c.key(m)), fix)
	}

	names, err := c.listed(ctx, m)
	if err == nil {
		return c.find(ctx, m, names)
	}
	_, answered := errors.AsType[*supervision.ModelError](err)
	switch e := asFailure(err); {
	case hasStatus(e, http.StatusUnauthorized, http.StatusForbidden), answered && mentions(e.Message, "api key"):
		if m.KeyEnv == "" {
			return say(e, "the server wants a key", "export one, and name its variable as api_key_env under "+section)
		}
		return say(e, "the key was refused", "export a valid one as "+m.KeyEnv)
	case errors.Is(err, errNotJSON), hasStatus(e, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented):
		return fmt.Errorf("%w, so %w", say(e, "the server lists no models", "base_url under "+section+" may lack its /v1"), ErrUnchecked)
	case answered:
		return say(e, "the server gave an error", "try again later, or check the account and base_url under "+section)
	default:
		return say(e, "the server cannot be reached", "start it, or check the network and base_url under "+section)
	}
}

func (c *Client) listed(ctx context.Context, m config.Model) (names []string, err error) {
	d := m.Dialect()
	if d.KeyCheck != "" {
		if _, err := fetch[struct{}](ctx, c, m, m.BaseURL+d.KeyCheck, nil); err != nil && !hasStatus(asFailure(err), http.StatusNotFound) {
			return nil, err
		}
	}
	list, err := fetch[struct {
		Data []struct {
			ID    string
			Owner string `json:"owned_by"`
		}
	}](ctx, c, m, m.BaseURL+"/models", nil)
	if d.Unlisted || len(list.Data) == 1 && list.Data[0].Owner == "llamacpp" { // it answers to any name
		return []string{m.ID}, err
	}
	for _, model := range list.Data {
		names = append(names, strings.TrimPrefix(model.ID, "models/"))
	}
	return names, err
}

func (c *Client) find(ctx context.Context, m config.Model, names []string) error {
	d, id := m.Dialect(), strings.TrimPrefix(m.ID, "models/")
	if d.Variants {
		id, _, _ = strings.Cut(id, ":")
	}
	if slices.ContainsFunc(names, func(name string) bool { return name == m.ID || sameModel(name, id) }) {
		return nil
	}
	// A list may have more pages, and leaves out aliases.
	if one, _ := fetch[struct{ ID string }](ctx, c, m, m.BaseURL+"/models/"+url.PathEscape(m.ID), nil); one.ID != "" {
		return nil
	}
	fix := "name one that it has: " + cmp.Or(strings.Join(names[:min(len(names), 10)], ", "), "none yet")
	if d.Local == config.Ollama {
		fix = "run `ollama pull " + m.ID + "`, or " + fix
	}
	return publish(fail(supervision.Rejected, "the server has no such model: "+fix), m, c.key(m))
}

// sameModel compares names as Ollama does.
func sameModel(listed, id string) bool {
	return strings.EqualFold(listed, id) || strings.EqualFold(listed, id+":latest")
}
