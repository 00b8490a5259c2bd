// Package telegram is the channel to Telegram's Bot API, by long polling.
package telegram

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/config"
)

const name = "telegram"

// Kind is Telegram.
var Kind = channel.Kind{Name: name, Settings: func(c config.Channels) config.Channel { return c.Telegram }, New: newService}

type service struct {
	*channel.Channel
	url  string
	main *account
	pool *pool
}

// An account is one bot.
type account struct {
	*bot.Bot
	variable string
	me       *models.User
}

func newService(c *channel.Channel) (channel.Service, error) {
	s := &service{Channel: c, url: strings.TrimSuffix(cmp.Or(c.APIURL, "https://api.telegram.org"), "/")}
	var accounts []*account
	for _, variable := range append([]string{c.TokenEnv}, c.PoolTokenEnvs...) {
		token, err := c.Token(variable)
		if err != nil {
			return nil, err
		}
		b, err := bot.New(token, bot.WithSkipGetMe(), bot.WithServerURL(s.url), bot.WithHTTPClient(0, c.HTTP))
		if err != nil {
			return nil, err
		}
		accounts = append(accounts, &account{Bot: b, variable: variable})
	}
	s.main, s.pool = accounts[0], newPool(c, accounts[1:])
	return s, nil
}

func (s *service) Connect(ctx context.Context) error {
	for _, a := range append([]*account{s.main}, s.pool.bots...) {
		me, err := a.GetMe(ctx)
		if errors.Is(err, bot.ErrorUnauthorized) || errors.Is(err, bot.ErrorNotFound) { // the latter if it is malformed
			return s.BadToken(a.variable)
		} else if err != nil {
			return a.failure(err)
		}
		if a.me = me; a != s.main && me.ID == s.main.me.ID {
			return &channel.Failure{Status: http.StatusUnauthorized, Text: a.variable + " holds the main Telegram bot's token, and the pool needs other bots"}
		}
	}
	return nil
}

// Limit leaves room for a name. It also keeps a part well under the limit of 32 KiB on the raw text.
func (s *service) Limit() int { return 4096 - channel.MaxName - len(":\n") }

func (s *service) Locate(ctx context.Context, ref string) (string, error) {
	file, err := s.main.GetFile(ctx, &bot.GetFileParams{FileID: ref})
	return s.main.FileDownloadLink(file), s.main.failure(err)
}

// failure sorts an error of the library's, and takes the token out of it.
func (a *account) failure(err error) error {
	if err == nil {
		return nil
	}
	secret := a.Token()[strings.LastIndex(a.Token(), ":")+1:]
	f := &channel.Failure{Text: strings.ReplaceAll(err.Error(), cmp.Or(secret, a.Token()), "***")}
	if limited, ok := errors.AsType[*bot.TooManyRequestsError](err); ok {
		f.Status, f.RetryAfter = http.StatusTooManyRequests, time.Duration(max(limited.RetryAfter, 1))*time.Second
	}
	for status, kind := range map[int]error{400: bot.ErrorBadRequest, 401: bot.ErrorUnauthorized, 403: bot.ErrorForbidden, 404: bot.ErrorNotFound} {
		if errors.Is(err, kind) {
			f.Status = status
		}
	}
	return f
}
