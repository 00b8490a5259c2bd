package discord

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/gorilla/websocket"

	"github.com/aetheel/aetheel/cmd/internal/channel"
)

// backlog bounds the messages that wait while older ones are fetched. Past it, the connection is dropped, and the next
// one fetches them.
const backlog = 4096

var errBacklog = errors.New("too many messages are waiting")

// Listen is one connection. Each begins a session of its own and fetches what it has missed, which a restart needs anyway.
func (s *service) Listen(ctx context.Context, desk *channel.Desk) error {
	if err := s.logins.Wait(ctx); err != nil {
		return err
	}
	place, err := s.bookmark(ctx, desk)
	if err != nil {
		return err
	}
	connected, drop := context.WithCancelCause(ctx)
	defer drop(nil)
	arrived := make(chan []byte, backlog)
	session := s.session()
	session.SyncEvents = true // in their order
	session.Identify.Intents = discordgo.IntentGuildMessages | discordgo.IntentDirectMessages | discordgo.IntentMessageContent
	session.AddHandler(func(*discordgo.Session, *discordgo.Disconnect) {
		drop(errors.New("the gateway has closed the connection"))
	})
	session.AddHandler(func(_ *discordgo.Session, e *discordgo.Event) {
		if e.Type == "MESSAGE_CREATE" && connected.Err() == nil {
			select {
			case arrived <- e.RawData:
			default:
				drop(errBacklog)
			}
		}
	})
	session.AddHandler(func(_ *discordgo.Session, e *discordgo.InteractionCreate) {
		desk.Aside(func(ctx context.Context) { // not behind the messages: Discord waits for three seconds
			if err := s.press(ctx, desk, e.Interaction); err != nil {
				s.Runtime.Logger().Warn("a button could not be answered", "service", name, "error", err)
			}
		})
	})
	if err := s.open(connected, session); err != nil {
		return err
	}
	defer session.Close()
	return errors.Join(place.follow(connected, arrived), place.save(ctx))
}

// open gives the library's Open the deadline that it lacks. Only here does the library show a close code.
func (s *service) open(ctx context.Context, session *discordgo.Session) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	session.Client.Transport = bounded{session.Client.Transport, ctx}
	keep := func() bool { return true }
	session.Dialer = &websocket.Dialer{Proxy: http.ProxyFromEnvironment, NetDial: func(network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			keep = context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}}
	opened := make(chan error, 1)
	go func() {
		err := session.Open()
		keep()
		opened <- err
	}()
	var err error
	select {
	case err = <-opened:
	case <-ctx.Done():
		select {
		case err = <-opened: // if it has just succeeded, the caller must close the session
		case <-time.After(3 * time.Second): // Open deadlocks if it is told to reconnect
			return context.Cause(ctx)
		}
	}
	closed, _ := errors.AsType[*websocket.CloseError](err)
	fatal := func(why string) error {
		return &channel.Failure{Status: http.StatusForbidden, RetryAfter: channel.Penalty, Text: why}
	}
	switch {
	case closed == nil:
	case closed.Code == 4004:
		return s.BadToken(s.TokenEnv)
	case closed.Code == 4014:
		return fatal("the bot may not read messages: switch on its Message Content intent in Discord's developer portal")
	case closed.Code >= 4010 && closed.Code <= 4013:
		return fatal(fmt.Sprintf("the gateway has refused the bot, with the code %d", closed.Code))
	}
	return s.failure(err)
}

// bounded gives a context to requests that the library makes without one.
type bounded struct {
	http.RoundTripper
	ctx context.Context
}

func (t bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	return t.RoundTripper.RoundTrip(r.WithContext(t.ctx))
}

func (s *service) press(ctx context.Context, desk *channel.Desk, i *discordgo.Interaction) error {
	data, isButton := i.Data.(discordgo.MessageComponentInteractionData)
	if !isButton || i.Message == nil {
		return nil
	}
	user := i.User
	if i.Member != nil {
		user = i.Member.User
	}
	in, err := s.lookUp(ctx, i.ChannelID)
	if err != nil || user == nil {
		return err
	}
	refusal, err := desk.Press(ctx, channel.Message{ID: i.ID, At: addressOf(in), From: person(user), Pressed: data.CustomID})
	if err != nil {
		return err
	}
	response := &discordgo.InteractionResponse{Type: discordgo.InteractionResponseUpdateMessage, Data: &discordgo.InteractionResponseData{
		Content: i.Message.Content, Components: []discordgo.MessageComponent{}, AllowedMentions: noMentions(), Flags: discordgo.MessageFlagsSuppressEmbeds,
	}}
	if refusal != "" {
		response.Type, response.Data.Content, response.Data.Flags = discordgo.InteractionResponseChannelMessageWithSource, refusal, discordgo.MessageFlagsEphemeral
	}
	return s.failure(s.rest.InteractionRespond(i, response, discordgo.WithContext(ctx)))
}
