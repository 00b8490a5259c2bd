package command

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/cmd/internal/channel/schedule"
	"github.com/aetheel/aetheel/cmd/internal/group"
)

func TestCronInAChat(t *testing.T) {
	t.Setenv("TZ", "Europe/Paris")
	rt := start(t)
	sessions := map[string]*Session{"owner": {Runtime: rt}}
	for i, name := range []string{"main", "family"} {
		chat := fmt.Sprint("telegram:", i)
		g, err := group.Add(t.Context(), rt, name, chat, "")
		if err != nil {
			t.Fatal(err)
		}
		view, err := g.Runtime(rt)
		if err != nil {
			t.Fatal(err)
		}
		sessions[name] = &Session{Runtime: view, Address: chat + ":9"}
		sessions[name+" guest"] = &Session{Runtime: view, Address: chat, Guest: true}
	}
	for _, c := range [][3]string{
		{"family", `/cron add 0 9 * * 1,3 say "it's  time"`, `0 9 * * 1,3|say "it's  time"|Europe/Paris|family|telegram:1:9`},
		{"family", `/cron add --tz UTC "0 9 * * *" 5 tips`, `0 9 * * *|5 tips|UTC|family|telegram:1:9`},
		{"family", `/cron add “0 9 * * *” hello`, `0 9 * * *|hello|Europe/Paris|family|telegram:1:9`},
		{"family", "/cron add @every 2h one\ntwo", "@every 2h|one\ntwo|Europe/Paris|family|telegram:1:9"},
		{"family", `/cron add "@every 2h" hello`, `@every 2h|hello|Europe/Paris|family|telegram:1:9`},
		{"main", `/cron add --group family @daily hello`, `@daily|hello|Europe/Paris|family|telegram:1`},
		{"main", `/cron add @daily hello`, `@daily|hello|Europe/Paris|main|telegram:0:9`},
		{"owner", `/cron add @daily hello`, `@daily|hello|Europe/Paris||`},
		{"family", `/cron add 0 0 9 * * * hello`, "five fields"},
		{"family", `/cron add 0 9 * * * --tz UTC hello`, "put --tz before"},
		{"family", `/cron add 0 9 * * *`, "and then a prompt"},
		{"family", `/cron add --group main @daily hello`, "only main"},
		{"main", `/cron add --group nobody @daily hello`, "there is no group"},
		{"family guest", `/cron add @daily hello`, "not open to you"},
		{"family guest", `/cron remove abc`, "not open to you"},
		{"family guest", `/cron resume abc`, "not open to you"},
		{"family guest", `/cron list`, "6 jobs"},
		{"main guest", `/cron list`, "1 jobs"},
		{"main", `/cron list`, "8 jobs"},
	} {
		s := sessions[c[0]]
		command, rest, _ := s.Recognize(c[1])
		out, err := command.CallLine(t.Context(), s, rest)
		got := fmt.Sprint(err)
		switch r := out.Report.(type) {
		case schedule.Job:
			got = strings.Join([]string{r.Expression, r.Prompt, r.Zone, r.Group, r.Address}, "|")
		case []schedule.Job:
			got = fmt.Sprint(len(r), " jobs")
		}
		if got != c[2] && (err == nil || !strings.Contains(got, c[2])) {
			t.Errorf("%s: %s gives %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
