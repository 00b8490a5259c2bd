package cli_test

import (
	"testing"
	"time"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/cmd/internal/channel/schedule"
)

func TestCronStoresAZoneAndShowsTheNextRun(t *testing.T) {
	d := newDesk(t)
	d.env = append(d.env, "TZ=UTC")
	d.has(d.fail(2, "cron", "add", "0 0 30 2 *", "report"), "never runs")
	job := decode[schedule.Job](d, d.run("cron", "add", "--json", "--tz", "Asia/Shanghai", "0 9 * * *", "far report"))
	if job.Next.UTC().Hour() != 1 || time.Until(job.Next) > 24*time.Hour {
		t.Errorf("09:00 in Shanghai is %v", job.Next)
	}

	d.env = append(d.env, "TZ=Asia/Tokyo")
	stdout, stderr := d.start("cron", "add", "30 7 * * 7", "near report").exits(0)
	d.has(stdout, "Sun ", "07:30 JST (Asia/Tokyo)")
	d.has(stderr, "no server is running")

	d.env = append(d.env, "TZ=UTC")
	d.has(d.run("cron", "list"), "far report", "09:00 CST", "near report", "Asia/Tokyo", "07:30 JST")
	d.run("cron", "remove", job.ID)
	d.lacks(d.run("cron", "list"), "far report")
	d.fail(2, "cron", "remove", job.ID)
}

func TestAScheduledRunSurvivesAKill(t *testing.T) {
	d := newDesk(t)
	d.configure("[server]\nlisten = \"127.0.0.1:0\"")
	d.model.On("remind me", aetheeltest.Use("Schedule", aetheeltest.Args{"prompt": "water the plants", "at": "1s", "timezone": "UTC"}), aetheeltest.Echo)
	write := aetheeltest.Use("Write", aetheeltest.Args{"file_path": "plants.txt", "content": "watered"})
	d.model.On("water the plants", write, aetheeltest.Hang)
	d.has(d.run("run", "remind me"), "needs approval")
	d.has(d.run("cron", "list"), "no schedule")

	serve := func() *process { return d.start("serve", "-C", t.TempDir()) }
	server := serve()
	d.has(d.run("run", "--yes", "remind me"), "next runs on")
	d.await("water the plants", 2)
	stdout, stderr := d.start("cron", "list").exits(0)
	d.has(stdout, "under way")
	d.lacks(stderr, "no server")
	server.kill()

	d.model.On("water the plants", write, aetheeltest.Say("Watered."))
	defer serve().kill()
	d.await("water the plants", 3)
	for waiting := d.patience(); d.run("cron", "list", "--json") != "[]\n"; { // the job goes once its run has ended
		if waiting.Err() != nil {
			t.Fatal("the run never ended")
		}
	}
	if calls := len(d.model.Requests("water the plants")); calls != 3 || d.read("plants.txt") != "watered" {
		t.Errorf("%d model calls left %q", calls, d.read("plants.txt"))
	}
}
