package schedule

import (
	"cmp"
	"os"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/aetheel/aetheel/actors"
)

// loadZone takes only names that mean the same on every machine.
func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		return nil, actors.Misuse("%.60q is not a time zone: give a name such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

// localZone finds this machine's zone by its real name, which package time does not tell.
func localZone() (*time.Location, error) {
	name, set := os.LookupEnv("TZ")
	if name = strings.TrimPrefix(name, ":"); !set {
		name = "/etc/localtime"
	}
	if strings.HasPrefix(name, "/") {
		name = zoneOfFile(name)
	}
	zone, err := loadZone(cmp.Or(name, "UTC"))
	if err != nil {
		return nil, actors.Misuse("this machine's time zone has no name that can be stored: give one, such as Europe/Berlin, with --tz or timezone")
	}
	return zone, nil
}

// zoneOfFile returns nothing for a missing file, which means UTC, and the path itself if it cannot tell.
func zoneOfFile(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	target, _ := os.Readlink(path)
	if _, name, found := strings.Cut(cmp.Or(target, path), "zoneinfo/"); found {
		return strings.TrimPrefix(name, "posix/")
	}
	// The file is a copy. A container's may be its host's, and then /etc/timezone is about another.
	listed, _ := os.ReadFile("/etc/timezone")
	for _, name := range []string{strings.TrimSpace(string(listed)), "UTC"} {
		if zone, err := loadZone(name); err == nil && keepsLocalTime(zone) {
			return name
		}
	}
	return path
}

func keepsLocalTime(zone *time.Location) bool {
	for month := range 12 {
		if t := time.Now().AddDate(0, month, 0); offset(t, zone) != offset(t, time.Local) {
			return false
		}
	}
	return true
}
