package telegram

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-telegram/bot/models"

	"github.com/aetheel/aetheel/cmd/internal/channel"
)

func chatName(id int64) string { return fmt.Sprint(name, ":", id) }

// addressOf takes only a topic for a thread. Telegram numbers chains of replies too.
func addressOf(m *models.Message) channel.Address {
	at := channel.Address{Chat: chatName(m.Chat.ID)}
	if m.IsTopicMessage {
		at.Thread = strconv.Itoa(m.MessageThreadID)
	}
	return at
}

func person(u *models.User) channel.Person {
	return channel.Person{ID: fmt.Sprint(u.ID), Name: strings.TrimSpace(u.FirstName + " " + u.LastName)}
}

// read reports false for a message with nothing in it for this bot.
func (s *service) read(m *models.Message) (channel.Message, bool) {
	out := channel.Message{
		// Messages are numbered per chat, and in private ones per bot.
		ID: fmt.Sprintf("%d/%d/%d", s.main.me.ID, m.Chat.ID, m.ID),
		At: addressOf(m), From: person(m.From), Private: m.Chat.Type == models.ChatTypePrivate, Files: files(m),
	}
	if answered := m.ReplyToMessage; answered != nil && answered.ForumTopicCreated == nil {
		out.Quoted = cmp.Or(answered.Text, answered.Caption)
		out.Mentions = answered.From != nil && (answered.From.ID == s.main.me.ID || s.pool.has(answered.From.ID))
	}
	if m.Quote != nil {
		out.Quoted = m.Quote.Text
	}
	text := cmp.Or(m.Text, m.Caption)
	if m.ForwardOrigin != nil || m.ViaBot != nil {
		out.Forwarded = text
	} else if !s.readWords(&out, text, slices.Concat(m.Entities, m.CaptionEntities)) {
		return out, false
	}
	return out, text != "" || out.Files != nil
}

// readWords takes the bot's name out of the sender's text. It reports false for another bot's command.
func (s *service) readWords(out *channel.Message, text string, entities []models.MessageEntity) bool {
	units, handle := utf16.Encode([]rune(text)), "@"+s.main.me.Username
	var kept []uint16
	var from int
	for _, e := range entities {
		end := e.Offset + e.Length
		if e.Offset < from || e.Length <= 0 || end > len(units) {
			continue
		}
		leads := strings.TrimSpace(string(utf16.Decode(slices.Concat(kept, units[from:e.Offset])))) == ""
		switch e.Type {
		case models.MessageEntityTypeMention, models.MessageEntityTypeBotCommand:
			_, addressee, named := strings.Cut(string(utf16.Decode(units[e.Offset:end])), "@")
			if strings.EqualFold("@"+addressee, handle) {
				if out.Mentions = true; leads {
					kept, from = append(kept, units[from:end-len(handle)]...), end
				}
			} else if named && leads && e.Type == models.MessageEntityTypeBotCommand {
				return false
			}
		case models.MessageEntityTypeBlockquote, models.MessageEntityTypeExpandableBlockquote, models.MessageEntityTypePre, models.MessageEntityTypeCode:
			out.Literal = out.Literal || leads
		}
	}
	out.Text = strings.TrimSpace(string(utf16.Decode(append(kept, units[from:]...))))
	if word, _, _ := strings.Cut(out.Text, " "); word == "/start" { // what Telegram sends when a chat is opened
		out.Text = "/help"
	}
	return true
}

func files(m *models.Message) []channel.File {
	for i, size := range slices.Backward(m.Photo) { // the largest is last
		if size.FileSize <= channel.MaxFile || i == 0 {
			return []channel.File{{Name: "photo", Ref: size.FileID, Size: int64(size.FileSize)}}
		}
	}
	switch {
	case m.Document != nil:
		return []channel.File{{Name: m.Document.FileName, Ref: m.Document.FileID, Size: m.Document.FileSize}}
	case m.Voice != nil || m.Audio != nil || m.Video != nil || m.VideoNote != nil:
		return []channel.File{{Name: "a recording"}}
	}
	return nil
}
