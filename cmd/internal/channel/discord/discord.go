// Package discord is the channel to Discord: its gateway for what arrives, and its REST API for all else.
package discord

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/bwmarrin/discordgo"
	"golang.org/x/time/rate"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/config"
)

const name = "discord"

// Kind is Discord.
var Kind = channel.Kind{Name: name, Settings: func(c config.Channels) config.Channel { return c.Discord }, New: newService}

type service struct {
	*channel.Channel
	token string
	rest  *discordgo.Session
	me    string
	// logins keeps well under 1,000 a day, past which Discord resets the token.
	logins *rate.Limiter
	// fetches keeps the channels that catch up together under the overall limit, with room for what is sent.
	fetches *rate.Limiter

	channels sync.Map // of *discordgo.Channel, by id
	hooks    sync.Map // of *hook, by channel
	hookless channel.Pauses
}

func newService(c *channel.Channel) (_ channel.Service, err error) {
	if len(c.PoolTokenEnvs) > 0 {
		return nil, actors.Misuse("[channels.discord] takes no pool_token_envs: agents speak through a webhook there")
	}
	s := &service{Channel: c, logins: rate.NewLimiter(rate.Every(2*time.Minute), 20), fetches: rate.NewLimiter(8, 4)}
	if s.token, err = c.Token(c.TokenEnv); err != nil {
		return nil, err
	}
	s.rest = s.session()
	return s, nil
}

// session leaves retries and reconnections to the channel, which can be stopped while it waits.
func (s *service) session() *discordgo.Session {
	session, _ := discordgo.New("Bot " + s.token) // it never fails
	session.Client = &http.Client{Transport: rebased{s.HTTP.Transport, s.APIURL}, Timeout: s.HTTP.Timeout}
	session.ShouldRetryOnRateLimit, session.MaxRestRetries, session.ShouldReconnectOnError = false, 0, false
	session.StateEnabled, session.LogLevel = false, -1
	return session
}

// rebased sends requests to api_url, if that is set. The library has its addresses in global variables.
type rebased struct {
	http.RoundTripper
	base string
}

func (t rebased) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	if path, ours := strings.CutPrefix(r.URL.String(), discordgo.EndpointDiscord); ours && t.base != "" {
		r = r.Clone(r.Context())
		if r.URL, err = url.Parse(strings.TrimSuffix(t.base, "/") + "/" + path); err != nil {
			return nil, err
		}
		r.Host = ""
	}
	return t.RoundTripper.RoundTrip(r)
}

func (s *service) Connect(ctx context.Context) error {
	me, err := s.rest.User("@me", discordgo.WithContext(ctx))
	if err = s.failure(err); err == nil {
		s.me = me.ID
	}
	return err
}

// Limit leaves room for a name.
func (s *service) Limit() int { return 2000 - channel.MaxName - len("****:\n") }

func (s *service) Locate(_ context.Context, ref string) (string, error) { return ref, nil }

// maxGet bounds how long a channel's history can keep its new messages waiting.
const maxGet = 30 * time.Second

// get reads into the caller's own types. The library's fail on any component that is newer than it is.
func get[T any](ctx context.Context, s *service, address string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, maxGet)
	defer cancel()
	route, _, _ := strings.Cut("GET "+address, "?") // the library makes one call at a time to a route, and posts must not wait
	body, err := s.rest.RequestWithBucketID(http.MethodGet, address, nil, route, discordgo.WithContext(ctx))
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, s.failure(err)
}

func (s *service) lookUp(ctx context.Context, id string) (*discordgo.Channel, error) {
	if known, ok := s.channels.Load(id); ok {
		return known.(*discordgo.Channel), nil
	}
	found, err := get[discordgo.Channel](ctx, s, discordgo.EndpointChannel(id))
	if err == nil {
		s.channels.Store(id, &found)
	}
	return &found, err
}

// addressOf puts a thread under its channel, which is what a group lists.
func addressOf(c *discordgo.Channel) channel.Address {
	if c.IsThread() {
		return channel.Address{Chat: name + ":" + c.ParentID, Thread: c.ID}
	}
	return channel.Address{Chat: name + ":" + c.ID}
}

var tokenInPath = regexp.MustCompile(`(/(?:webhooks|interactions)/\d+/)[^\s/?",]+`)

// failure sorts an error of the library's, and takes all tokens out of it.
func (s *service) failure(err error) error {
	if err == nil {
		return nil
	}
	f := &channel.Failure{Text: tokenInPath.ReplaceAllString(strings.ReplaceAll(err.Error(), s.token, "***"), "$1***")}
	if limited, ok := errors.AsType[*discordgo.RateLimitError](err); ok {
		f.Status, f.RetryAfter = http.StatusTooManyRequests, limited.RetryAfter+50*time.Millisecond
	} else if refused, ok := errors.AsType[*discordgo.RESTError](err); ok {
		f.Status = refused.Response.StatusCode
	}
	if f.Status == http.StatusUnauthorized {
		return s.BadToken(s.TokenEnv)
	}
	return f
}
