package discord

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bwmarrin/discordgo"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/cmd/internal/channel"
)

func noMentions() *discordgo.MessageAllowedMentions {
	return &discordgo.MessageAllowedMentions{Parse: []discordgo.AllowedMentionType{}}
}

var unmarked = strings.NewReplacer("*", "", "`", "", "|", "", "[", "", `\`, "")

// Send suppresses embeds, since a preview would fetch what a model wrote.
func (s *service) Send(ctx context.Context, to channel.Address, part channel.Part) error {
	if part.Agent != "" {
		if sent, err := s.sendAs(ctx, to, part); sent || err != nil {
			return err
		}
		part.Text = "**" + unmarked.Replace(part.Agent) + "**:\n" + part.Text
	}
	body := struct {
		discordgo.MessageSend
		// With these, Discord drops a second copy for some minutes.
		Nonce   string `json:"nonce"`
		Enforce bool   `json:"enforce_nonce"`
	}{
		discordgo.MessageSend{Content: part.Text, Components: row(part.Buttons), AllowedMentions: noMentions(), Flags: discordgo.MessageFlagsSuppressEmbeds},
		fmt.Sprintf("%.12x", sha256.Sum256([]byte(part.Key+part.Text))), true,
	}
	_, err := s.rest.Request(http.MethodPost, discordgo.EndpointChannelMessages(cmp.Or(to.Thread, to.ID())), body, discordgo.WithContext(ctx))
	return s.failure(err)
}

func row(buttons []channel.Button) []discordgo.MessageComponent {
	var row discordgo.ActionsRow
	for _, b := range buttons {
		style := map[actors.Verdict]discordgo.ButtonStyle{actors.Once: discordgo.SuccessButton, actors.No: discordgo.DangerButton}[b.Verdict]
		row.Components = append(row.Components, discordgo.Button{Label: b.Label, CustomID: b.Data, Style: cmp.Or(style, discordgo.SecondaryButton)})
	}
	if buttons == nil {
		return nil
	}
	return []discordgo.MessageComponent{row}
}

func (s *service) Typing(ctx context.Context, at channel.Address) error {
	return s.failure(s.rest.ChannelTyping(cmp.Or(at.Thread, at.ID()), discordgo.WithContext(ctx)))
}

const hookName = "Aetheel"

// A hook is a channel's one webhook. Its token is a secret, so it is asked for anew after a restart, and never stored.
type hook struct {
	finding sync.Mutex // so that only one is made; never held over a post, as the channel's threads share it
	atomic.Pointer[discordgo.Webhook]
}

func (h *hook) get(find func() (*discordgo.Webhook, error)) (*discordgo.Webhook, error) {
	h.finding.Lock()
	defer h.finding.Unlock()
	if known := h.Load(); known != nil {
		return known, nil
	}
	found, err := find()
	if err == nil {
		h.Store(found)
	}
	return found, err
}

// sendAs posts under the agent's name. It reports false, with no error, where the bot has to speak for it.
func (s *service) sendAs(ctx context.Context, to channel.Address, part channel.Part) (sent bool, err error) {
	in, err := s.lookUp(ctx, to.ID())
	if err != nil || in.GuildID == "" || s.hookless.Has(in.ID) {
		return false, err
	}
	known, _ := s.hooks.LoadOrStore(in.ID, &hook{})
	h := known.(*hook)
	webhook, err := h.get(func() (*discordgo.Webhook, error) { return s.findHook(ctx, in.ID) })
	if channel.Refused(err) {
		s.hookless.Add(in.ID, 0)
		s.Tell("agents speak through the bot in %s; for names of their own, give it Manage Webhooks: %v", to.Chat, err)
		return false, nil
	} else if err != nil {
		return false, err
	}
	params := &discordgo.WebhookParams{Username: part.Agent, Content: part.Text, AllowedMentions: noMentions(), Flags: discordgo.MessageFlagsSuppressEmbeds}
	_, err = s.rest.WebhookThreadExecute(webhook.ID, webhook.Token, true, to.Thread, params, discordgo.WithContext(ctx))
	if err = s.failure(err); !channel.Refused(err) {
		return err == nil, err
	}
	if channel.Status(err) != http.StatusBadRequest { // which is for a name that Discord forbids
		h.CompareAndSwap(webhook, nil)
	}
	return false, nil
}

func (s *service) findHook(ctx context.Context, id string) (*discordgo.Webhook, error) {
	hooks, err := s.rest.ChannelWebhooks(id, discordgo.WithContext(ctx))
	if err != nil {
		return nil, s.failure(err)
	}
	for _, h := range hooks {
		if h.Token != "" && h.User != nil && h.User.ID == s.me {
			return h, nil
		}
	}
	h, err := s.rest.WebhookCreate(id, hookName, "", discordgo.WithContext(ctx))
	return h, s.failure(err)
}
