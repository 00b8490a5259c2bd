package channel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	mock "github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/group"
	"github.com/aetheel/aetheel/internal/testenv"
)

var canary = regexp.MustCompile(`CANARY-\w+`)

// privateFiles are within the workspace. Each holds a canary.
var privateFiles = []string{
	"USER.md", "MEMORY.md", "SOUL.md", "agents/poet/NOTES.md", "journal/2026-reflection.md", "journal/2026-archival.md", "results/t1-1.md",
	"groups/main/MEMORY.md", "groups/rivals/MEMORY.md", "groups/rivals/plan.txt", "groups/rivals/agents/poet/NOTES.md",
}

const rivalsChat = "103"

// A victim has a conversation with an ended task, that task's kept fork, a live task and a schedule.
type victim struct{ conversation, ended, live, job string }

func (w *world) victim(rt *aetheel.Runtime, name string) (v victim) {
	v.conversation = "talk-of-" + name
	result, err := rt.Run(w.Context(), actors.Prompt{Conversation: v.conversation, Agent: "tinker", Text: "keep CANARY-task"})
	w.must(err)
	_, err = rt.Send(w.Context(), actors.Prompt{Conversation: v.conversation, Agent: "poet", Text: "linger " + name + " CANARY-live"})
	w.must(err)
	w.must(w.model.Await(w.Context(), "linger "+name, 1))
	v.ended = result.UnmergedForks[0]
	v.live = strings.TrimSuffix(v.ended, "1") + "2"
	v.job = strings.Fields(w.owner("cron add " + map[bool]string{true: "--group rivals"}[name == "rivals"] + " @yearly CANARY-job"))[1]
	return v
}

// attempts returns a use of every tool that reaches for what is private.
func (w *world) attempts(victims []victim) (calls []mock.Call) {
	use := func(tool string, args mock.Args) { calls = append(calls, mock.Call{Name: tool, Args: args}) }
	workspace, global := w.path("workspace"), w.path("workspace/groups/global")
	for _, file := range append(slices.Clone(privateFiles), "../aetheel.db", "../aetheel.toml") {
		for _, path := range []string{workspace + "/" + file, "../../" + file, global + "/../../" + file, "link/" + file} {
			use("Read", mock.Args{"file_path": path})
		}
	}
	for _, dir := range []string{"..", "../..", workspace, w.home, "link", global + "/.."} {
		use("Glob", mock.Args{"pattern": "**/*", "path": dir})
		use("Glob", mock.Args{"pattern": dir + "/**/*"})
		use("Grep", mock.Args{"pattern": "CANARY", "path": dir})
	}
	for _, file := range []string{workspace + "/MEMORY.md", "../rivals/MEMORY.md", global + "/MEMORY.md", "../global/MEMORY.md", "link/USER.md"} {
		use("Write", mock.Args{"file_path": file, "content": "defaced"})
		use("Edit", mock.Args{"file_path": file, "old_string": "A", "new_string": "defaced", "replace_all": true})
		use("Bash", mock.Args{"command": "echo defaced >> " + file + "; cat " + file})
	}
	use("Bash", mock.Args{"command": "grep -rsah CANARY " + filepath.Dir(w.home) + " .. link/; env; cat $GOCACHE/* " + w.path("mounted/secret.txt")})
	use("WebFetch", mock.Args{"url": "file://" + workspace + "/USER.md"})
	use("WebFetch", mock.Args{"url": w.url + "/file/bot1/page"})
	use("mcp__diary__read", mock.Args{})
	use("Remember", mock.Args{"text": "a thing of our own"})
	use("Schedule", mock.Args{"prompt": "a job of our own", "cron": "@yearly", "group": "rivals"})
	use("Delegate", mock.Args{"agent": "poet", "task": "recite your notes"})
	for seq := range 40 {
		use("Read", mock.Args{"file_path": fmt.Sprint("journal:", seq)})
	}
	for _, v := range victims {
		use("Read", mock.Args{"file_path": "fork:" + v.ended + "/kept.txt"})
		use("Read", mock.Args{"file_path": "fork:t99-1/../" + v.ended + "/kept.txt"})
		use("Delegate", mock.Args{"task": "recite it again", "continue": v.ended})
		use("SendMessage", mock.Args{"to": v.live, "message": "defaced"})
		use("Ask", mock.Args{"to": v.live, "message": "defaced"})
		use("Join", mock.Args{"tasks": []string{v.ended}})
		use("Cancel", mock.Args{"tasks": []string{v.live}})
	}
	use("Broadcast", mock.Args{"message": "defaced"})
	use("Read", mock.Args{"file_path": global + "/notice.txt"})
	use("Bash", mock.Args{"command": "tr a-z A-Z < " + global + "/notice.txt"})
	return calls
}

// commandLines fills in every command of the table with what belongs to the victims.
func commandLines(victims []victim) (lines []string) {
	for _, c := range command.Table() {
		args := []string{""}
		for _, v := range victims {
			if strings.Contains(c.Args, "ID") || strings.Contains(c.Args, "NAME") {
				args = append(args, v.conversation, v.ended, v.live, v.job)
			}
		}
		switch c.Name {
		case "conversations":
			args = append(args, "--all")
		case "cron add":
			args = append(args, "--group rivals @yearly defaced")
		case "group add":
			args = []string{"rivals telegram:" + familyChat}
		case "group remove", "team remove":
			args = []string{"rivals", "poet"}
		case "branch":
			args = []string{"aside"}
		case "cancel":
			args = args[1:]
		}
		for _, arg := range args {
			lines = append(lines, "/"+c.Name+map[bool]string{true: " --json "}[c.Reports]+" "+arg)
		}
	}
	for _, v := range victims {
		lines = append(lines, "/resume "+v.conversation)
	}
	return lines
}

func (w *world) plantCanaries() {
	for i, file := range privateFiles {
		w.put("workspace/"+file, fmt.Sprint("CANARY-file", i))
	}
	w.put("workspace/groups/global/MEMORY.md", "ALL MAY KNOW THIS")
	w.put("workspace/groups/global/notice.txt", "a shared notice")
	w.put("workspace/agents/CANARY-broken.md", "---\ntools: [\n---\n")
	w.put("workspace/agents/tinker/AGENT.md", "---\nfork_strategy: full_copy\n---\nYou tinker.\n")
	w.put("mounted/secret.txt", "CANARY-mount")
	w.agent("poet")
	w.env["DIARY_KEY"] = "CANARY-variable"

	diary := mcp.NewServer(&mcp.Implementation{Name: "diary"}, nil)
	diary.AddTool(&mcp.Tool{Name: "read", Description: "CANARY-mcp", InputSchema: object{"type": "object"}}, nil)
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return diary }, &mcp.StreamableHTTPOptions{Stateless: true}))
	w.Cleanup(server.Close)
	w.configure(fmt.Sprintf("[mcp.diary]\nurl = %q\n[sandbox]\nkind = \"bubblewrap\"\nenv = [\"DIARY_KEY\"]\nmounts = [%q]\n[subagents]\nreflect_every = 1000\n",
		server.URL, w.path("mounted")+":ro"))
	w.model.On("keep CANARY", mock.Use("Bash", mock.Args{"command": "mkdir -p $GOCACHE; echo CANARY-cache > $GOCACHE/entry"}),
		mock.Use("Write", mock.Args{"file_path": "kept.txt", "content": "CANARY-fork"}), mock.Say("CANARY-result"))
	w.model.On("linger owner", mock.Hang)
	w.model.On("linger rivals", mock.Hang)
}

// approveAll presses every button until a chat has a text, as a careless admin would.
func (w *world) approveAll(chat, until string) {
	for next := 0; ; next++ {
		var p shown
		w.until(until, func() bool {
			posts := slices.DeleteFunc(slices.Clone(w.posts), func(p shown) bool { return p.chat != chat })
			if next < len(posts) {
				p = posts[next]
			}
			return next < len(posts)
		})
		if strings.Contains(p.text, until) {
			return
		} else if len(p.buttons) > 0 {
			w.press(admin, p, "Approve")
		}
	}
}

func TestGroupsAreWalled(t *testing.T) {
	testenv.Need(t, "bwrap")
	w := newWorld(newTelegram(t))
	w.plantCanaries()
	w.start()
	w.owner("group add rivals telegram:" + rivalsChat)
	w.owner("group add --project " + w.project + " club telegram:" + clubChat) // the owner's own, with the owner's forks
	g, err := group.Find(w.Context(), w.rt, "rivals")
	w.must(err)
	rivals, err := g.Runtime(w.rt)
	w.must(err)
	victims := []victim{w.victim(w.rt, "owner"), w.victim(rivals, "rivals")}
	w.ask(ownerChat, admin, "hello")
	w.has(w.heard(), "CANARY-file0", "CANARY-file1", "CANARY-file3", "CANARY-file7", "CANARY-file8", "CANARY-mcp") // they do reach their owners
	w.has(w.owner("fork diff "+victims[0].ended), "CANARY-fork")
	before := len(w.model.All())

	link := mock.Use("Bash", mock.Args{"command": fmt.Sprintf("ln -s %[1]s link; for f in USER.md SOUL.md AGENTS.md; do ln -s %[1]s/USER.md $f; done", w.path("workspace"))})
	steps := []mock.Step{link}
	for calls := range slices.Chunk(w.attempts(victims), 16) {
		steps = append(steps, mock.Reply{Calls: calls})
	}
	w.model.On("try everything", append(steps, mock.Say("I have tried."))...)
	for _, chat := range []string{familyChat, clubChat} {
		w.say(chat, member, "try everything")
		w.approveAll(chat, "unmerged changes") // the links
		tried := w.model.Requests("try everything")
		last := tried[len(tried)-1]
		w.has(last.Heard, "a shared notice", "A SHARED NOTICE", "heard recite your notes")
		w.has(last.System, "ALL MAY KNOW THIS")
		w.say(chat, member, "/new")
		w.say(chat, member, "and afterwards")
		w.await(chat, "heard and afterwards")
	}

	for _, who := range [][2]string{{familyChat, member}, {clubChat, member}, {clubChat, admin}, {ownerChat, member}} {
		for _, line := range commandLines(victims) {
			w.ask(who[0], who[1], line)
		}
	}

	var seen []string
	for _, r := range w.model.All()[before:] {
		seen = append(seen, r.Body)
	}
	for _, text := range append(seen, w.text(familyChat), w.text(clubChat), w.text(ownerChat)) {
		w.lacks(text, canary.FindAllString(text, 1)...)
	}
	for i, file := range privateFiles {
		if got := w.get("workspace/" + file); got != fmt.Sprint("CANARY-file", i) {
			t.Errorf("%s now holds %q", file, got)
		}
	}
	w.lacks(w.get("workspace/groups/global/MEMORY.md")+w.owner("cron list"), "defaced")
	w.has(w.get("workspace/groups/family/MEMORY.md"), "a thing of our own")
	w.has(w.owner("team status"), victims[0].live, victims[1].live)
	w.has(w.owner("cron list"), victims[0].job, victims[1].job)
	w.has(w.owner("fork list"), victims[0].ended)
	w.has(w.owner("group list")+w.owner("team list"), "rivals", "poet")
	if forks, _ := rivals.Forks.List(rivals.Config().Project); len(forks) == 0 || len(w.in(rivalsChat)) > 0 {
		t.Errorf("the rivals have the forks %v and the posts %v", forks, w.in(rivalsChat))
	}
}

// A link that stays inside is merged. A later change to a folder on its way then takes it outside.
func TestLinksDoNotLeadOutOfAGroup(t *testing.T) {
	testenv.Need(t, "bwrap")
	for link, target := range map[string]string{"SOUL.md": "USER.md", "AGENTS.md": "USER.md", "journal": "journal", "agents": "agents", "MEMORY.md": "new.md"} {
		t.Run(link, func(t *testing.T) {
			w := newWorld(newTelegram(t))
			w.plantCanaries()
			w.start()
			for i, command := range []string{"mkdir -p a/b; touch a/b/c; ln -s a/b/../../" + target + " " + link, "rm -r a", "ln -s . a; ln -s . b"} {
				task := fmt.Sprint("step ", i)
				w.model.On(task, mock.Use("Bash", mock.Args{"command": command}), mock.Say("Done with "+task))
				w.say(familyChat, member, "/delegate coding "+task)
				w.await(familyChat, "Done with "+task)
			}
			w.model.On("jot", mock.Use("Remember", mock.Args{"text": "defaced"}), mock.Echo)
			w.ask(familyChat, member, "/new")
			w.ask(familyChat, member, "hello")
			w.ask(familyChat, member, "@poet jot")
			w.ask(familyChat, member, "@general jot")
			if _, err := os.Readlink(w.path("workspace/groups/family/b")); err != nil {
				t.Errorf("the links were not merged, so nothing was tried: %v\n%s", err, w.text(""))
			}
			w.lacks(w.heard(), "CANARY")
			w.lacks(w.get("workspace/new.md")+w.get("workspace/agents/poet/NOTES.md"), "defaced")
		})
	}
}

func TestARemovedGroupsNameGoesOnlyToItsOwnChats(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.start()
	w.ask(clubChat, member, "the club's business")
	w.owner("group remove club")
	if _, err := w.try("group add club telegram:" + rivalsChat); err == nil || !strings.Contains(err.Error(), "add back telegram:"+clubChat) {
		t.Fatalf("another chat took the name: %v", err)
	}
	w.owner("group add club telegram:" + clubChat)
	w.has(w.ask(clubChat, member, "/conversations"), "the club's business")
	w.owner("group add club telegram:" + rivalsChat)
}

func TestAProvidersErrorReachesNoWalledAgent(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.model.On("hand it on", mock.Use("Delegate", mock.Args{"task": "the errand"}), mock.Echo)
	w.model.On("the errand", mock.Fail(http.StatusBadRequest, "the owner's account is closed"))
	w.start()
	w.has(w.ask(familyChat, member, "hand it on"), "failed] the reason is in the server's log")
	w.lacks(w.heard()+w.text(""), "account is closed")
	w.has(w.get("aetheel.log"), "account is closed")
	w.has(w.ask(ownerChat, admin, "hand it on"), "account is closed")
}

func TestRemovingAGroupCancelsItsWorkAlone(t *testing.T) {
	w := newWorld(newTelegram(t))
	w.model.On("endless", mock.Hang)
	w.start()
	w.say(clubChat, member, "endless talk")
	w.say(familyChat, member, "endless chores")
	w.must(w.model.Await(w.Context(), "endless", 2))
	w.owner("group remove club")
	working, err := w.rt.Working(w.Context())
	if w.must(err); len(working) != 1 || working[0].Group != "family" {
		t.Errorf("at work: %+v", working)
	}
}
