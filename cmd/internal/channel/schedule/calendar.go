package schedule

import (
	"time"

	"github.com/robfig/cron/v3"
)

// maxShift is more than any zone's clocks go back by.
const maxShift = 3 * time.Hour

// A calendar matches what a zone's clocks read. The library is only ever shown readings, as times in UTC, since it
// drops a time that the clocks skip and doubles one that they repeat.
type calendar struct {
	spec *cron.SpecSchedule
	zone *time.Location
}

func (c calendar) after(t, _ time.Time) (next time.Time) {
	for reading := c.spec.Next(t.UTC().Add(offset(t, c.zone) - maxShift)); !reading.IsZero(); reading = c.spec.Next(reading) {
		first, again := moments(reading, c.zone)
		if first.After(t) {
			if next.IsZero() || first.Before(next) {
				next = first
			}
			break
		}
		if next.IsZero() && c.hourly() && again.After(t) {
			next = again
		}
	}
	return next
}

// hourly jobs name no time of day. They keep their pace through a repeated hour, and do not fall silent for it.
func (c calendar) hourly() bool {
	const allHours = 1<<24 - 1
	return c.spec.Hour&allHours == allHours
}

// moments returns when a zone's clocks show a reading. The two differ only if they show it twice. If they skip it,
// both are the moment of the jump.
func moments(reading time.Time, zone *time.Location) (first, again time.Time) {
	const day = 24 * time.Hour
	first, again = reading.Add(-offset(reading.Add(-day), zone)), reading.Add(-offset(reading.Add(day), zone))
	shows := func(t time.Time) bool { return t.Add(offset(t, zone)).Equal(reading) }
	switch {
	case shows(first) && shows(again):
		return first, again
	case shows(first):
		return first, first
	case shows(again):
		return again, again
	}
	jump, _ := first.In(zone).ZoneBounds()
	return jump, jump
}

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// parseMoment reads the time of a single run. A model has no clock, so it may also be a delay or a time of day.
func parseMoment(text string, zone *time.Location, now time.Time) (time.Time, bool) {
	if delay, err := time.ParseDuration(text); err == nil {
		return now.Add(delay), true
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, true
	}
	if clock, err := time.Parse("15:04", text); err == nil {
		daily, _ := parse(clock.Format("4 15 * * *"), zone)
		return daily.after(now, now), true
	}
	for _, layout := range []string{"2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, "2006-01-02T15:04:05"} {
		if reading, err := time.Parse(layout, text); err == nil {
			first, _ := moments(reading, zone)
			return first, true
		}
	}
	return time.Time{}, false
}
