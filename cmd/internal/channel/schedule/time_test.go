package schedule

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func utc(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

func TestRunTimes(t *testing.T) {
	for _, c := range []struct{ name, expression, zone, from, want string }{
		{"the job's zone counts", "0 9 * * *", "Asia/Shanghai", "2027-01-01 00:00", "01-01 01:00, 01-02 01:00"},
		{"a skipped time", "30 2 * * *", "America/New_York", "2027-03-13 00:00", "03-13 07:30, 03-14 07:00, 03-15 06:30"},
		{"several skipped times", "0,30 2,3 * * *", "America/New_York", "2027-03-14 00:00", "03-14 07:00, 03-14 07:30, 03-15 06:00"},
		{"a repeated time", "30 1 * * *", "America/New_York", "2027-11-06 00:00", "11-06 05:30, 11-07 05:30, 11-08 06:30"},
		{"made between the two", "30 1 * * *", "America/New_York", "2027-11-07 06:10", "11-08 06:30"},
		{"a repeated time east of Greenwich", "30 2 * * *", "Europe/Berlin", "2027-10-30 12:00", "10-31 00:30, 11-01 01:30"},
		{"a skipped midnight", "@daily", "America/Santiago", "2027-09-04 00:00", "09-04 04:00, 09-05 04:00, 09-06 03:00"},
		{"a change of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02 00:00", "10-02 15:30, 10-03 15:15"},
		{"a skipped day", "0 12 * * *", "Pacific/Apia", "2011-12-29 00:00", "12-29 22:00, 12-30 10:00, 12-30 22:00"},
		{"hourly jobs keep their pace", "*/30 * * * *", "America/New_York", "2027-11-07 05:10", "11-07 05:30, 11-07 06:00, 11-07 06:30, 11-07 07:00"},
		{"intervals count elapsed time", "@every 24h", "America/New_York", "2027-03-13 12:00", "03-14 12:00, 03-15 12:00"},
		{"a leap day", "0 0 29 2 *", "UTC", "2027-01-01 00:00", "02-29 00:00"},
		{"a leap year's last day", "0 23 * * *", "Europe/Berlin", "2040-12-31 01:00", "12-31 22:00, 01-01 22:00"},
		{"7 is Sunday", "0 0 * * 7", "UTC", "2027-01-01 00:00", "01-03 00:00, 01-10 00:00"},
		{"a range to 7", "0 0 * * 6-7", "UTC", "2027-01-01 00:00", "01-02 00:00, 01-03 00:00, 01-09 00:00"},
		{"all week", "0 0 * * MON-SUN", "UTC", "2027-01-01 00:00", "01-02 00:00, 01-03 00:00, 01-04 00:00"},
		{"over the weekend", "0\t0 * * FRI-MON", "UTC", "2027-01-01 00:00", "01-02 00:00, 01-03 00:00, 01-04 00:00, 01-08 00:00"},
		{"a step that reaches 7", "0 0 * * 1-7/3", "UTC", "2027-01-01 00:00", "01-03 00:00, 01-04 00:00, 01-07 00:00"},
		{"an uneven step, spelled out", "0-59/45 * * * *", "UTC", "2027-01-01 00:00", "01-01 00:45, 01-01 01:00"},
	} {
		j, err := Plan{Prompt: "p", Cron: c.expression, Zone: c.zone}.job(utc(c.from))
		var got []string
		for err == nil && len(got) <= strings.Count(c.want, ",") {
			got = append(got, j.Next.Format("01-02 15:04"))
			j.Next, err = j.after(j.Next)
		}
		if err != nil || strings.Join(got, ", ") != c.want {
			t.Errorf("%s: %v, %v; want %s", c.name, got, err, c.want)
		}
	}
}

// The model is a person who looks at the clock every minute, and remembers the latest time that it has shown.
func TestClockChangesAgainstAWatchedClock(t *testing.T) {
	zones := []string{"America/New_York", "Europe/Berlin", "Europe/Dublin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll", "Africa/Cairo"}
	rapid.Check(t, func(t *rapid.T) {
		zone, err := loadZone(rapid.SampledFrom(zones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		_, change := time.Date(rapid.IntRange(2024, 2036).Draw(t, "year"), time.Month(rapid.SampledFrom([]int{2, 7}).Draw(t, "month")), 1, 0, 0, 0, 0, zone).ZoneBounds()
		minutes := rapid.SliceOfN(rapid.IntRange(0, 59), 1, 3).Draw(t, "minutes")
		hours := rapid.SliceOfN(rapid.SampledFrom([]int{23, 0, 1, 2, 3, 4}), 0, 3).Draw(t, "hours")
		field := func(values []int) string {
			if len(values) == 0 {
				return "*"
			}
			return strings.Join(strings.Fields(strings.Trim(fmt.Sprint(values), "[]")), ",")
		}
		table, err := parse(field(minutes)+" "+field(hours)+" * * *", zone)
		if err != nil {
			t.Fatal(err)
		}
		matches := func(r time.Time) bool {
			return slices.Contains(minutes, r.Minute()) && (len(hours) == 0 || slices.Contains(hours, r.Hour()))
		}

		var want []time.Time
		start := change.UTC().Add(-30 * time.Hour)
		latest := start.Add(offset(start, zone))
		for now := start.Add(time.Minute); now.Before(change.Add(60 * time.Hour)); now = now.Add(time.Minute) {
			reading := now.Add(offset(now, zone))
			due := len(hours) == 0 && matches(reading)
			for latest.Before(reading) {
				latest = latest.Add(time.Minute)
				due = due || matches(latest)
			}
			if due {
				want = append(want, now)
			}
		}
		asked := change.Add(time.Duration(rapid.IntRange(-4*3600, 4*3600).Draw(t, "seconds from the change")) * time.Second)
		for _, from := range append([]time.Time{start, asked}, want[:len(want)-1]...) {
			if got, next := table.after(from, from), want[slices.IndexFunc(want, from.Before)]; !got.Equal(next) {
				t.Fatalf("after %v comes %v, want %v", from.In(zone), got.In(zone), next.In(zone))
			}
		}
	})
}

func TestBadPlans(t *testing.T) {
	refused := func(p Plan, want string) {
		t.Helper()
		if _, err := p.job(utc("2027-01-01 12:00")); !misused(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80v: %v, want %q", p, err, want)
		}
	}
	for want, expressions := range map[string][]string{
		"zone apart":          {"TZ=UTC", "CRON_TZ=UTC", "TZ=UTC\t0\t9\t*\t*\t*", "TZ=UTC 0 9 * * *"},
		"never runs":          {"0 0 30 2 *", "0 0 31 4,6 *"},
		"not a list":          {", * * * *", "1,,2 * * * *", "*-5 * * * *", "+5 * * * *", "0 0 * * 5#3"},
		"five fields":         {" ", "* * *", "0 0 9 * * *", "@daily 9"},
		"at least 1m":         {"@every 0s", "@every -5m", "@every 59s", "@every 1d", "@every", "@every 60.5s"},
		"count starts again":  {"*/90 * * * *", "*/45 * * * *", "0 */5 * * *", "0 0 */45 * *"},
		"runs on either":      {"0 0 1 * mon", "0 0 */2 * 1"},
		"is not a schedule: ": {"61 * * * *", "0 0 L * *", "@reboot", "0 0 * * 8", "0 0 * * 1-8", "*/0 * * * *", "0 0 * * 1/0", "5-1 * * * *"},
		"longer than":         {strings.Repeat("1,", 300) + "1 * * * *"},
	} {
		for _, expression := range expressions {
			refused(Plan{Prompt: "p", Cron: expression, Zone: "UTC"}, want)
		}
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "localtime", "../UTC", "+02:00"} {
		refused(Plan{Prompt: "p", Cron: "@daily", Zone: zone}, "not a time zone")
	}
	for _, at := range []string{"2027-01-01 11:59", "-5m", "0s", "tomorrow", "25:00", "2027-02-30 10:00"} {
		refused(Plan{Prompt: "p", At: at, Zone: "UTC"}, "it is now Fri 2027-01-01 12:00 UTC")
	}
	refused(Plan{Prompt: "p"}, "either")
	refused(Plan{Prompt: "p", Cron: "@daily", At: "1h"}, "either")
	refused(Plan{Prompt: " ", Cron: "@daily"}, "needs a prompt")
	refused(Plan{Prompt: strings.Repeat("x", maxPrompt+1), Cron: "@daily"}, "16 KiB")
}

func TestNoExpressionPanicsOrIsOverdue(t *testing.T) {
	field := rapid.StringMatching(`(\*|\?|[0-9]{1,2}|sun|FRI|feb|L|TZ=|@every|@daily|1m)([-,/]([0-9]{1,2}|sun|\*)?){0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		now := utc("2027-01-01 12:00")
		expression := strings.Join(rapid.SliceOfN(rapid.OneOf(rapid.Just("*"), field), 1, 6).Draw(t, "fields"), " ")
		if j, err := (Plan{Prompt: "p", Cron: expression, Zone: "Europe/Berlin"}).job(now); !misused(err) && !j.Next.After(now) {
			t.Fatalf("%q is due at %v, %v", expression, j.Next, err)
		}
	})
}

func TestSingleRuns(t *testing.T) {
	for at, want := range map[string]string{
		"90m":                       "2027-03-13 13:30",
		"08:00":                     "2027-03-13 13:00",
		"6:30":                      "2027-03-14 10:30",
		"2027-03-14 02:30":          "2027-03-14 07:00",
		"2027-11-07T01:30:00":       "2027-11-07 05:30",
		"2027-04-01T09:00:00+02:00": "2027-04-01 07:00",
	} {
		if j, err := (Plan{Prompt: "p", At: at, Zone: "America/New_York"}).job(utc("2027-03-13 12:00")); err != nil || !j.Next.Equal(utc(want)) {
			t.Errorf("%s is %v, %v; want %s", at, j.Next, err, want)
		}
	}
}

func TestTheLocalZoneIsStoredByName(t *testing.T) {
	file, link := filepath.Join(t.TempDir(), "zoneinfo", "Asia", "Kolkata"), filepath.Join(t.TempDir(), "localtime")
	for _, err := range []error{os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600), os.Symlink(file, link)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for tz, want := range map[string]string{"Europe/Paris": "Europe/Paris", ":Asia/Tokyo": "Asia/Tokyo", "": "UTC", ":" + link: "Asia/Kolkata", "CET-1CEST,M3.5.0,M10.5.0/3": ""} {
		t.Setenv("TZ", tz)
		if j, err := (Plan{Prompt: "p", Cron: "@daily"}).job(time.Now()); j.Zone != want || (want == "") != misused(err) {
			t.Errorf("TZ=%s gives %q, %v", tz, j.Zone, err)
		}
	}
}
