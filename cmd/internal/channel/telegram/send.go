package telegram

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

func (s *service) Send(ctx context.Context, to channel.Address, part channel.Part) error {
	own := s.pool.botFor(ctx, part.Agent, to.Chat)
	if own != nil {
		if err := s.post(ctx, own, to, format("", part.Text), nil); !channel.Refused(err) {
			return err
		}
	}
	err := s.post(ctx, s.main, to, format(part.Agent, part.Text), part.Buttons)
	if own != nil && err == nil { // so the fault was not the message's
		s.pool.absent(own, to.Chat)
	}
	return err
}

func (s *service) post(ctx context.Context, from *account, to channel.Address, text *formatted, buttons []channel.Button) error {
	if strings.TrimSpace(text.String()) == "" {
		return nil
	}
	params := &bot.SendMessageParams{
		ChatID: to.ID(), MessageThreadID: threadOf(to), Text: text.String(), Entities: text.entities,
		LinkPreviewOptions: &models.LinkPreviewOptions{IsDisabled: bot.True()}, // a preview would fetch what a model wrote
	}
	if len(text.entities) > maxEntities {
		params.Text, params.Entities = text.plain(), nil
	}
	if buttons != nil {
		var row []models.InlineKeyboardButton
		for _, b := range buttons {
			row = append(row, models.InlineKeyboardButton{Text: b.Label, CallbackData: b.Data})
		}
		params.ReplyMarkup = &models.InlineKeyboardMarkup{InlineKeyboard: [][]models.InlineKeyboardButton{row}}
	}
	_, err := from.SendMessage(ctx, params)
	if errors.Is(err, bot.ErrorBadRequest) && params.Entities != nil && strings.Contains(strings.ToLower(err.Error()), "entit") {
		params.Text, params.Entities = text.plain(), nil
		_, err = from.SendMessage(ctx, params)
	}
	if migrated, ok := errors.AsType[*bot.MigrateError](err); ok { // the next try goes to the new id
		err = errors.Join(err, group.Move(ctx, s.Runtime, to.Chat, chatName(int64(migrated.MigrateToChatID))))
	}
	return from.failure(err)
}

func (s *service) Typing(ctx context.Context, at channel.Address) error {
	_, err := s.main.SendChatAction(ctx, &bot.SendChatActionParams{ChatID: at.ID(), MessageThreadID: threadOf(at), Action: models.ChatActionTyping})
	return s.main.failure(err)
}

func threadOf(at channel.Address) int {
	id, _ := strconv.Atoi(at.Thread) // 0 for none
	return id
}
