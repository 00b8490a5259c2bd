package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// Store is the [store] section.
type Store struct {
	// URL is a PostgreSQL database. Empty means SQLite, in the home.
	URL string `toml:"url"`
	// PasswordEnv names the variable with the database's password, for a URL that has none.
	PasswordEnv string `toml:"password_env"`
}

// Server is the [server] section.
type Server struct {
	Listen string `toml:"listen"`
	// TokenEnv names the variable with the API's token. If that is unset, one is made and kept in the home.
	TokenEnv          string `toml:"token_env"`
	RequestsPerMinute int    `toml:"requests_per_minute"`
	// Origins are the addresses, besides the server's own, at which browsers load its page.
	Origins []string `toml:"origins"`
	// Drain is how long calls in flight get to finish when the server stops.
	Drain Seconds `toml:"drain_seconds"`
}

// Cluster is the [cluster] section. A server joins the others on its store if Listen is set.
type Cluster struct {
	Listen    string `toml:"listen"`
	Advertise string `toml:"advertise"`
}

// Channels holds the [channels.*] sections.
type Channels struct {
	Telegram Channel `toml:"telegram"`
	Discord  Channel `toml:"discord"`
}

// Channel is a chat service's section. The channel runs if TokenEnv is set.
type Channel struct {
	TokenEnv string `toml:"token_env"`
	// PoolTokenEnvs name further bots, one for each agent that speaks.
	PoolTokenEnvs []string `toml:"pool_token_envs"`
	// Admins may approve. They and those in AllowFrom may talk.
	Admins         []UserID `toml:"admins"`
	AllowFrom      []UserID `toml:"allow_from"`
	RequireMention bool     `toml:"require_mention"`
	APIURL         string   `toml:"api_url"`
}

// A UserID is a chat service's number for a person, written with or without quotes.
type UserID string

// UnmarshalText is what lets TOML give a number.
func (id *UserID) UnmarshalText(text []byte) error {
	*id = UserID(text)
	return nil
}

func (id UserID) valid() bool {
	return id != "" && strings.Trim(strings.TrimPrefix(string(id), "-"), "0123456789") == ""
}

// Webhook is a [webhooks.<name>] section.
type Webhook struct {
	SecretEnv string `toml:"secret_env"`
	Prompt    string `toml:"prompt"`
	// Schema is a JSON Schema file, relative to the aetheel.toml that names it.
	Schema string `toml:"schema"`
	// Group is [MainGroup] if empty.
	Group string `toml:"group"`
}

// switchOn gives the sections that take effect by being present the default of their one needed key.
func (c *Config) switchOn(key toml.Key) {
	in := func(section ...string) bool { return slices.Equal(key[:min(len(key), len(section))], section) }
	switch telegram, discord := &c.Channels.Telegram, &c.Channels.Discord; {
	case in("cluster"):
		c.Cluster.Listen = cmp.Or(c.Cluster.Listen, "127.0.0.1:7421")
	case in("channels", "telegram"):
		telegram.TokenEnv = cmp.Or(telegram.TokenEnv, "TELEGRAM_BOT_TOKEN")
	case in("channels", "discord"):
		discord.TokenEnv = cmp.Or(discord.TokenEnv, "DISCORD_BOT_TOKEN")
	}
}

func (p *problems) hostPort(key, value string) {
	_, _, err := net.SplitHostPort(value)
	p.need(value == "" || err == nil, key, `must be "host:port"`)
}

func (c *Config) validateServing(p *problems) {
	p.need(c.Server.Listen != "", "server.listen", "must not be empty")
	p.hostPort("server.listen", c.Server.Listen)
	p.variable("server.token_env", c.Server.TokenEnv)
	p.atLeast(1, "server.requests_per_minute", c.Server.RequestsPerMinute)
	p.seconds("server.drain_seconds", c.Server.Drain)
	for _, origin := range c.Server.Origins {
		p.address("server.origins", origin)
	}
	p.need(c.Store.URL == "" || strings.HasPrefix(c.Store.URL, "postgres://") || strings.HasPrefix(c.Store.URL, "postgresql://"),
		"store.url", `must begin with "postgres://", or be empty for SQLite`)
	p.variable("store.password_env", c.Store.PasswordEnv)
	p.need(c.Cluster.Listen == "" || c.Store.URL != "", "cluster", "needs a PostgreSQL database that its nodes share: set store.url")
	p.hostPort("cluster.listen", c.Cluster.Listen)
	p.hostPort("cluster.advertise", c.Cluster.Advertise)
	c.Channels.Telegram.validate(p, "channels.telegram.")
	c.Channels.Discord.validate(p, "channels.discord.")
	for _, name := range slices.Sorted(maps.Keys(c.Webhooks)) {
		p.need(c.Webhooks[name].SecretEnv != "", "webhooks."+name, "needs secret_env, the name of the variable that holds its secret")
		p.variable("webhooks."+name+".secret_env", c.Webhooks[name].SecretEnv)
	}
}

func (ch Channel) validate(p *problems, prefix string) {
	p.variable(prefix+"token_env", ch.TokenEnv)
	for _, name := range ch.PoolTokenEnvs {
		p.variable(prefix+"pool_token_envs", name)
	}
	for _, id := range ch.Admins {
		p.need(id.valid(), prefix+"admins", fmt.Sprintf("must hold user ids, which are numbers, not %q", id))
	}
	for _, id := range ch.AllowFrom {
		p.need(id.valid() || id == "*", prefix+"allow_from", fmt.Sprintf(`must hold user ids, which are numbers, or "*", not %q`, id))
	}
	p.address(prefix+"api_url", ch.APIURL)
}
