package telegram

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

// Listen confirms updates, by asking for those after them, only once they are stored. Telegram keeps the rest, so
// there is no offset to remember over a restart.
func (s *service) Listen(ctx context.Context, desk *channel.Desk) error {
	for offset := int64(0); ; {
		batch, err := s.poll(ctx, offset)
		if err != nil {
			return err
		}
		offset = 0 // it has done its work, and after a quiet week ids begin anew, perhaps lower
		for _, raw := range batch {
			var head struct {
				ID int64 `json:"update_id"`
			}
			var update models.Update
			if err := json.Unmarshal(raw, &head); err != nil {
				return err
			}
			if json.Unmarshal(raw, &update) != nil {
				s.Runtime.Logger().Warn("skipped an update that could not be read", "service", name, "update", head.ID)
			} else if err := s.take(ctx, desk, update); err != nil {
				return err
			}
			offset = head.ID + 1
		}
	}
}

// poll is not the library's, which confirms an update as soon as its handler has begun.
func (s *service) poll(ctx context.Context, offset int64) ([]json.RawMessage, error) {
	form := url.Values{"offset": {fmt.Sprint(offset)}, "timeout": {"50"}, "allowed_updates": {`["message","callback_query"]`}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/bot"+s.main.Token()+"/getUpdates", strings.NewReader(form.Encode()))
	if err != nil {
		return nil, s.main.failure(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := s.HTTP.Do(request)
	if err != nil {
		return nil, s.main.failure(err)
	}
	defer response.Body.Close()
	var reply struct {
		OK          bool
		Result      []json.RawMessage
		Description string
		Parameters  struct {
			RetryAfter int `json:"retry_after"`
		}
	}
	switch err := json.NewDecoder(response.Body).Decode(&reply); {
	case err == nil && reply.OK:
		return reply.Result, nil
	case response.StatusCode == http.StatusUnauthorized:
		return nil, s.BadToken(s.main.variable)
	}
	return nil, &channel.Failure{
		Status: response.StatusCode, RetryAfter: time.Duration(reply.Parameters.RetryAfter) * time.Second,
		Text: s.main.failure(fmt.Errorf("cannot get updates: %s: %s", response.Status, reply.Description)).Error(),
	}
}

func (s *service) take(ctx context.Context, desk *channel.Desk, update models.Update) (err error) {
	switch m := update.Message; {
	case update.CallbackQuery != nil:
		return s.press(ctx, desk, update.CallbackQuery)
	case m == nil:
	case m.MigrateToChatID != 0:
		err = group.Move(ctx, s.Runtime, chatName(m.Chat.ID), chatName(m.MigrateToChatID))
	case m.MigrateFromChatID != 0:
		err = group.Move(ctx, s.Runtime, chatName(m.MigrateFromChatID), chatName(m.Chat.ID))
	case m.From != nil && !m.From.IsBot && m.SenderChat == nil:
		if message, ok := s.read(m); ok {
			err = desk.Receive(ctx, message)
		}
	}
	return err
}

func (s *service) press(ctx context.Context, desk *channel.Desk, query *models.CallbackQuery) error {
	m := query.Message.Message
	if m == nil || query.Data == "" {
		return nil
	}
	refusal, err := desk.Press(ctx, channel.Message{ID: query.ID, At: addressOf(m), From: person(&query.From), Pressed: query.Data})
	if err != nil {
		return err
	}
	desk.Aside(func(ctx context.Context) {
		_, _ = s.main.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: query.ID, Text: refusal})
		if refusal == "" { // buttons that stay only say that the question is closed
			_, _ = s.main.EditMessageReplyMarkup(ctx, &bot.EditMessageReplyMarkupParams{ChatID: m.Chat.ID, MessageID: m.ID})
		}
	})
	return nil
}
