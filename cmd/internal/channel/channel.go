package channel

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
)

// A Kind is a chat service that Aetheel can join.
type Kind struct {
	// Name is as in [channels.<name>], and in chats' ids.
	Name     string
	Settings func(config.Channels) config.Channel
	New      func(*Channel) (Service, error)
}

// A Channel is a service as it is set up here.
type Channel struct {
	config.Channel
	Runtime *aetheel.Runtime
	// HTTP is for all calls to the service.
	HTTP *http.Client

	name    string
	service Service
	news    chan struct{}

	inform func(string)
	mu     sync.Mutex
	told   map[string]bool
}

// Channels are those that are switched on.
type Channels []*Channel

// Open checks the tokens of the services that are set up. One that cannot be reached yet is no error. inform shows the
// owner a line that is also logged.
func Open(ctx context.Context, rt *aetheel.Runtime, inform func(string), kinds ...Kind) (all Channels, err error) {
	for _, kind := range kinds {
		c := &Channel{
			Channel: kind.Settings(rt.Config().Channels), Runtime: rt, name: kind.Name, news: make(chan struct{}, 1),
			HTTP:   &http.Client{Transport: http.DefaultTransport.(*http.Transport).Clone(), Timeout: time.Minute},
			inform: inform, told: map[string]bool{},
		}
		if c.TokenEnv == "" {
			continue
		}
		if c.service, err = kind.New(c); err != nil {
			return nil, err
		}
		limited, cancel := context.WithTimeout(ctx, 10*time.Second)
		err = c.service.Connect(limited)
		cancel()
		if c.HTTP.CloseIdleConnections(); Status(err) == http.StatusUnauthorized {
			return nil, &actors.UsageError{Err: err}
		} else if err != nil {
			c.Tell("cannot connect yet, and will keep trying: %v", err)
		}
		if len(c.Admins) == 0 {
			c.Tell("[channels.%s] has no admins, so nobody can approve anything there", c.name)
		}
		all = append(all, c)
	}
	return all, nil
}

// Start has one of the servers on the store run each channel, until it drains.
func (all Channels) Start(server *actors.Server) {
	for _, c := range all {
		server.Observe(func(e actors.Event) {
			if strings.Contains(e.Conversation, "@") { // a group's; the sweep finds any other
				wake(c.news)
			}
		})
		server.Supervise(c.name, c.run)
	}
}

// Token returns the token in an environment variable.
func (c *Channel) Token(variable string) (string, error) {
	token := strings.TrimSpace(c.Runtime.Config().Getenv(variable))
	switch {
	case token == "":
		return "", actors.Misuse("[channels.%s] needs a bot's token in the variable %s, which is not set", c.name, variable)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"#%/?\`, r) }):
		return "", actors.Misuse("%s does not hold a %s bot's token: it has spaces or other stray characters", variable, c.name)
	}
	return token, nil
}

// BadToken is the error of a [Service] whose token has been refused.
func (c *Channel) BadToken(variable string) error {
	return &Failure{http.StatusUnauthorized, Penalty, fmt.Sprintf("%s has refused the bot's token in %s", c.name, variable)}
}

// Penalty is the wait after a failure that only a person can put right.
const Penalty = 15 * time.Minute

// Tell logs and prints something that the owner should act on, unless it has been told before.
func (c *Channel) Tell(format string, args ...any) {
	line := c.name + ": " + fmt.Sprintf(format, args...)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.told[line] {
		c.told[line] = true
		c.Runtime.Logger().Warn(line)
		c.inform(line)
	}
}

// maxTold bounds what strangers can add to the log.
const maxTold = 1000

// ignoring tells of a chat or a person that is not listed.
func (c *Channel) ignoring(format string, args ...any) {
	c.mu.Lock()
	full := len(c.told) >= maxTold
	c.mu.Unlock()
	if !full {
		c.Tell("ignoring "+format, args...)
	}
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
