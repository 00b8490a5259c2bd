package discord

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/aetheel/aetheel/cmd/internal/channel"
)

// A message has the fields that matter here, some of which are newer than the library.
type message struct {
	ID            snowflake
	Type          discordgo.MessageType
	ChannelID     string `json:"channel_id"`
	WebhookID     string `json:"webhook_id"`
	ApplicationID string `json:"application_id"`
	Author        discordgo.User
	Content       string
	Mentions      []discordgo.User
	Attachments   []discordgo.MessageAttachment
	Answers       *message                    `json:"referenced_message"`
	Forwards      []struct{ Message message } `json:"message_snapshots"`
}

func person(u *discordgo.User) channel.Person {
	return channel.Person{ID: u.ID, Name: cmp.Or(u.GlobalName, u.Username)}
}

func (s *service) take(ctx context.Context, desk *channel.Desk, m message) error {
	if m.Author.Bot || m.WebhookID != "" || m.Type != discordgo.MessageTypeDefault && m.Type != discordgo.MessageTypeReply {
		return nil
	}
	in, err := s.lookUp(ctx, m.ChannelID)
	if err != nil {
		return err
	}
	out := channel.Message{
		ID: fmt.Sprint(uint64(m.ID)), At: addressOf(in), From: person(&m.Author), Private: in.Type == discordgo.ChannelTypeDM, Files: m.files(),
		Mentions: slices.ContainsFunc(m.Mentions, func(u discordgo.User) bool { return u.ID == s.me }), Text: strings.TrimSpace(m.Content),
	}
	for _, mention := range []string{"<@" + s.me + ">", "<@!" + s.me + ">"} {
		out.Text = strings.TrimSpace(strings.TrimPrefix(out.Text, mention))
	}
	if answered := m.Answers; answered != nil {
		out.Quoted = answered.Content
		out.Mentions = out.Mentions || answered.Author.ID == s.me || answered.ApplicationID == s.me
	}
	for _, forward := range m.Forwards {
		out.Forwarded, out.Files = out.Forwarded+forward.Message.Content, append(out.Files, forward.Message.files()...)
	}
	return desk.Receive(ctx, out)
}

func (m message) files() (files []channel.File) {
	for _, a := range m.Attachments {
		files = append(files, channel.File{Name: a.Filename, Ref: a.URL, Size: int64(a.Size)})
	}
	return files
}
