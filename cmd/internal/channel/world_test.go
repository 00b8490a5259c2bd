package channel_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/channel"
	"github.com/aetheel/aetheel/cmd/internal/channel/discord"
	"github.com/aetheel/aetheel/cmd/internal/channel/schedule"
	"github.com/aetheel/aetheel/cmd/internal/channel/telegram"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The chats. The first two are private.
const (
	ownerChat  = "101" // in main
	familyChat = "102"
	clubChat   = "601"
)

// A world is a home, a scripted model, a chat service, and perhaps a server between them.
type world struct {
	*board
	fake
	model         *aetheeltest.Server
	home, project string
	env           map[string]string
	options       []aetheel.Option
	rt            *aetheel.Runtime
	server        *actors.Server
	// These are guarded by the board.
	printed []string
	desk    *channel.Desk
}

// onBoth runs a test on each service.
func onBoth(t *testing.T, test func(*world)) {
	t.Parallel()
	t.Run("telegram", func(t *testing.T) { test(newWorld(newTelegram(t))) })
	t.Run("discord", func(t *testing.T) { test(newWorld(newDiscord(t))) })
}

func newWorld(f fake) *world {
	w := &world{board: f.common(), fake: f, model: aetheeltest.NewServer()}
	w.Parallel()
	root, err := filepath.EvalSymlinks(w.TempDir())
	w.must(err)
	w.home, w.project = filepath.Join(root, "user", ".aetheel"), filepath.Join(root, "project")
	w.env = map[string]string{
		"HOME": filepath.Dir(w.home), "PATH": os.Getenv("PATH"), "DISCORD_BOT_TOKEN": discordSecret,
		"TELEGRAM_BOT_TOKEN": "1:" + telegramSecret, "SPARE": "2:" + telegramSecret,
	}
	w.put(filepath.Join(w.project, "README.md"), "A project.\n")
	w.configure("")
	w.model.On("", aetheeltest.Func(func(r aetheeltest.Request) aetheeltest.Reply { return aetheeltest.Say("heard " + r.Last) }))
	w.Cleanup(func() {
		w.stop()
		w.model.Close()
		for _, fault := range w.model.Faults() {
			w.Error("the model saw a fault:", fault)
		}
		w.lacks(w.get("aetheel.log")+w.told()+w.text(""), telegramSecret, discordSecret, hookSecret)
		w.lacks(w.get("aetheel.db")+w.get("aetheel.db-wal"), telegramSecret, discordSecret, hookSecret)
	})
	return w
}

// configure goes on inside the service's section.
func (w *world) configure(toml string) {
	w.put("aetheel.toml", fmt.Sprintf("%s\n[server]\nlisten = \"127.0.0.1:0\"\n[channels.%s]\napi_url = %q\nadmins = [%s]\nallow_from = [%s]\n%s\n",
		w.model.TOML(), w.name, w.url, admin, member, toml))
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// path is relative to the home.
func (w *world) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.home, name)
}

func (w *world) put(name, text string) {
	w.Helper()
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w *world) get(name string) string {
	data, _ := os.ReadFile(w.path(name))
	return string(data)
}

func (w *world) agent(name string) {
	w.put("workspace/agents/"+name+"/AGENT.md", "---\nname: "+name+"\n---\nYou are the "+name+".\n")
}

// open starts a runtime that does not serve, and lists the chats if this is the first.
func (w *world) open() {
	w.Helper()
	cfg, err := config.Load(config.Source{Project: w.project, Getenv: func(name string) string { return w.env[name] }})
	w.must(err)
	fresh := w.get("aetheel.db") == ""
	w.rt, err = aetheel.Start(w.Context(), cfg, append(w.options, aetheel.WithTool(schedule.Tool(func() *aetheel.Runtime { return w.rt })))...)
	if w.must(err); fresh {
		w.owner("group add main " + w.name + ":" + ownerChat)
		w.owner("group add family " + w.name + ":" + familyChat)
		w.owner("group add club " + w.name + ":" + clubChat)
	}
}

func (w *world) channels() (channel.Channels, error) {
	tell := func(line string) { w.do(func() { w.printed = append(w.printed, line) }) }
	return channel.Open(w.Context(), w.rt, tell, w.watch(telegram.Kind), w.watch(discord.Kind))
}

func (w *world) start() {
	w.Helper()
	if w.rt == nil {
		w.open()
	}
	chats, err := w.channels()
	w.must(err)
	w.server = w.rt.Serve(nil)
	chats.Start(w.server)
	schedule.Serve(w.server, w.rt)
	if d, ok := w.fake.(*fakeDiscord); ok && d.closeCode == 0 {
		d.connected()
	}
}

func (w *world) stop() {
	if w.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = w.server.Drain(ctx) // a reply may be held back on purpose
	}
	if w.rt != nil {
		w.must(w.rt.Close())
	}
	w.rt, w.server = nil, nil
	if d, ok := w.fake.(*fakeDiscord); ok {
		d.until("the connection to end", func() bool { return d.conn == nil })
	}
}

func (w *world) restart() {
	w.stop()
	w.start()
}

func (w *world) try(line string) (string, error) {
	s := &command.Session{Runtime: w.rt}
	c, rest, _ := s.Recognize("/" + line)
	out, err := c.CallLine(w.Context(), s, rest)
	return out.Text, err
}

// owner runs a command as the terminal does.
func (w *world) owner(line string) string {
	w.Helper()
	out, err := w.try(line)
	w.must(err)
	return out
}

// say writes to the bot.
func (w *world) say(chat, from, text string) {
	w.write(note{chat: chat, from: from, text: text, mention: !private(chat)})
}

// ask returns the next post in a chat that is otherwise quiet.
func (w *world) ask(chat, from, text string) string {
	w.Helper()
	before := len(w.in(chat))
	w.say(chat, from, text)
	w.until("an answer to "+text, func() bool {
		n := 0
		for _, p := range w.posts {
			if p.chat == chat {
				n++
			}
		}
		return n > before
	})
	return w.in(chat)[before].text
}

func (w *world) told() (all string) {
	w.do(func() { all = strings.Join(w.printed, "\n") })
	return all
}

func (w *world) awaitTold(text string) {
	w.Helper()
	w.until("the owner to be told "+text, func() bool { return strings.Contains(strings.Join(w.printed, "\n"), text) })
}

// heard is all that the model has been sent.
func (w *world) heard() string {
	var bodies []string
	for _, r := range w.model.All() {
		bodies = append(bodies, r.Body)
	}
	return strings.Join(bodies, "\n")
}

func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("missing %q in:\n%.3000s", part, text)
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if i := strings.Index(text, part); i >= 0 {
			w.Errorf("unexpected %q in: %q", part, text[max(i-200, 0):min(i+200, len(text))])
		}
	}
}

func (w *world) once(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if n := strings.Count(text, part); n != 1 {
			w.Errorf("%q is there %d times in:\n%.3000s", part, n, text)
		}
	}
}
