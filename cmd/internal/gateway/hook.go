package gateway

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
)

// A hook is a [webhooks.<name>] section, ready for use.
type hook struct {
	secret, prompt, group string
	schema                *jsonschema.Resolved
}

func loadHooks(ctx context.Context, rt *aetheel.Runtime) (map[string]hook, error) {
	hooks := map[string]hook{}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(rt.Config().Webhooks)) {
		var err error
		if hooks[name], err = loadHook(ctx, rt, name); err != nil {
			errs = append(errs, fmt.Errorf("webhooks.%s: %w", name, err))
		}
	}
	return hooks, errors.Join(errs...)
}

func loadHook(ctx context.Context, rt *aetheel.Runtime, name string) (h hook, err error) {
	if plain, _ := regexp.MatchString(`^[\w-]{1,32}$`, name); !plain {
		return h, errors.New("its name goes in a URL: use up to 32 letters, digits, - and _")
	}
	w := rt.Config().Webhooks[name]
	h.group = cmp.Or(w.Group, config.MainGroup)
	h.prompt = cmp.Or(strings.TrimSpace(w.Prompt), "The webhook "+name+" has delivered the attached event. Say what it reports.")
	if h.secret, err = rt.Config().WebhookSecret(w); err != nil {
		return h, err
	}
	if _, err = group.Find(ctx, rt, h.group); err != nil || w.Schema == "" {
		return h, err
	}
	text, err := w.ReadSchema()
	if err != nil {
		return h, err
	}
	var schema jsonschema.Schema
	if err = json.Unmarshal([]byte(text), &schema); err == nil {
		h.schema, err = schema.Resolve(nil)
	}
	if err == nil {
		err = cmp.Or(checkDraft(h.schema), checkWords(&schema))
	}
	if err != nil {
		return h, fmt.Errorf("%s is not a usable JSON Schema: %w", w.Schema, err)
	}
	return h, nil
}

// checkDraft finds a "$schema" that the validator does not know, and for which it would refuse every delivery.
func checkDraft(schema *jsonschema.Resolved) error {
	empty, err := (&jsonschema.Schema{Schema: schema.Schema().Schema}).Resolve(nil)
	if err != nil {
		return err
	}
	return empty.Validate(true)
}

// checkWords finds what the validator would take without a word: a "type" that no value has, such as "int", which
// refuses every delivery, or a misspelt keyword, which refuses none.
func checkWords(s *jsonschema.Schema) (err error) {
	if s == nil {
		return nil
	}
	known := []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	for _, name := range append([]string{s.Type}, s.Types...) {
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("a type must be one of %q, not %q", known, name)
		}
	}
	for _, word := range slices.Sorted(maps.Keys(s.Extra)) {
		if !strings.HasPrefix(word, "x-") {
			return fmt.Errorf("%.40q is no keyword, and would check nothing: correct it, or begin it with x-", word)
		}
	}
	var inner []*jsonschema.Schema
	for _, field := range reflect.ValueOf(s).Elem().Fields() {
		switch v := field.Interface().(type) {
		case *jsonschema.Schema:
			inner = append(inner, v)
		case []*jsonschema.Schema:
			inner = append(inner, v...)
		case map[string]*jsonschema.Schema:
			inner = slices.AppendSeq(inner, maps.Values(v))
		}
	}
	for _, schema := range inner {
		err = cmp.Or(err, checkWords(schema))
	}
	return err
}

var errNoSecret = &refusal{Message: "send the webhook's secret as a bearer token, or sign the body in X-Hub-Signature-256", status: http.StatusUnauthorized}

// verified returns a delivery's body. A hook that does not exist is refused like one whose secret is wrong.
func (g *Gateway) verified(r *http.Request) (hook, []byte, error) {
	h, found := g.hooks[r.PathValue("name")]
	if r.ContentLength > maxBody {
		return h, nil, errTooLarge
	}
	body, err := readBody(r)
	if err != nil {
		return h, nil, err
	}
	mac := hmac.New(sha256.New, []byte(h.secret))
	mac.Write(body)
	signed := same(strings.ToLower(r.Header.Get("X-Hub-Signature-256")), fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	if !found || !signed && !same(bearer(r), h.secret) {
		return h, nil, errNoSecret
	}
	return h, body, nil
}

func (g *Gateway) receiveHook(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	h, body, err := g.verified(r)
	if err != nil {
		return g.turnAway(r, err)
	}
	if err := g.admit(caller("hook "+name), r); err != nil {
		return err
	}
	event := r.Header.Get("X-GitHub-Event")
	if event == "ping" { // GitHub's test of a new hook
		return reply(g, w, http.StatusOK, struct{}{})
	}
	if body, err = validate(body, h.schema); err != nil {
		return err
	}
	to, err := group.Find(r.Context(), g.rt, h.group)
	if err != nil {
		return g.cannotTake(name, err)
	}
	view, err := to.Runtime(g.rt)
	if err != nil {
		return g.cannotTake(name, err)
	}
	// Equal bodies may be separate events, so a delivery without an id is always a new one.
	sum := sha256.Sum256([]byte(cmp.Or(r.Header.Get("X-GitHub-Delivery"), r.Header.Get("Idempotency-Key"), rand.Text())))
	id := fmt.Sprintf("hook:%s:%x", name, sum[:10])
	p := actors.Prompt{Conversation: to.Conversation(id), ID: id, Text: h.prompt, Attachment: string(body), Origin: persistence.OriginWebhook}
	if event != "" { // the body does not say which it is
		p.Attachment = fmt.Sprintf("X-GitHub-Event: %.100s\n\n%s", event, body)
	}
	if _, err := g.rt.Store().Find(r.Context(), p.Conversation); err != nil && len(to.Chats) > 0 { // a repeat keeps the chat that it had
		p.Address = to.Chats[0]
	}
	accepted, err := g.send(r.Context(), view, p)
	if err != nil {
		return g.cannotTake(name, err)
	}
	return reply(g, w, http.StatusAccepted, accepted)
}

// cannotTake answers a sound delivery that has failed here. Its sender is not the owner, and must not read their paths and settings.
func (g *Gateway) cannotTake(hook string, err error) error {
	if errors.Is(err, errDraining) || errors.Is(err, actors.ErrClosed) {
		return err
	}
	g.log.Warn("a webhook's delivery was not taken", "webhook", hook, "error", err)
	return refuse(http.StatusServiceUnavailable, "the delivery was not taken: the reason is in the server's log")
}
