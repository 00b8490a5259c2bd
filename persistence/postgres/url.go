package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrURL means that the store's URL cannot be used.
var ErrURL = errors.New("store.url must be postgres://USER@HOST:PORT/DATABASE")

const (
	// callLimit bounds every call to the database, at both ends.
	callLimit = 30 * time.Second
	// idleLimit is how long a process that stops between two statements of a transaction keeps its row locks.
	idleLimit = time.Second
)

// parse keeps the password away from pgx until it connects, as its errors quote the URL.
func parse(address, password string) (*pgx.ConnConfig, error) {
	u, err := url.Parse(address)
	// An @ after the host is the end of a password that has a /, ? or # in it.
	if err != nil || u.Opaque != "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return nil, fmt.Errorf("%w, with any special character percent-encoded", ErrURL)
	}
	query := u.Query()
	if u.Host == "" && !query.Has("host") {
		return nil, fmt.Errorf("%w: it has no host", ErrURL)
	}
	own, _ := u.User.Password()
	password = cmp.Or(own, query.Get("password"), password)
	if query.Del("password"); u.User != nil {
		u.User = url.User(u.User.Username())
	}
	// What the URL leaves out, pgx would take from the environment and the user's home.
	defaults := map[string]string{"sslmode": "prefer", "passfile": "", "sslcert": "", "sslkey": "", "sslrootcert": "", "sslpassword": "", "options": ""}
	if !strings.Contains(u.Host, ":") {
		defaults["port"] = "5432"
	}
	for key, value := range defaults {
		if !query.Has(key) {
			query.Set(key, value)
		}
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")

	settings, err := pgx.ParseConfig(u.String())
	if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		failure.ConnString = "the URL"
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrURL, err)
	}
	settings.Password = password
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, 5*time.Second)
	maps.Copy(settings.RuntimeParams, map[string]string{
		"statement_timeout":                   strconv.FormatInt(callLimit.Milliseconds(), 10),
		"idle_in_transaction_session_timeout": strconv.FormatInt(idleLimit.Milliseconds(), 10),
		"default_transaction_isolation":       "read committed", // each statement sees what was committed while it waited for a lock
		"client_encoding":                     "UTF8",
		"tcp_keepalives_idle":                 "30", // frees the connections of a machine that has vanished
		"tcp_keepalives_interval":             "5",
	})
	return settings, nil
}
