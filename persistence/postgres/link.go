package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/aetheel/aetheel/persistence"
)

const (
	// patience is how long a call waits for a database that is restarting.
	patience = 20 * time.Second
	retry    = 100 * time.Millisecond
)

// A link makes the connections of one process.
type link struct {
	settings *pgx.ConnConfig
	// patient is unset while the store opens, so that a wrong address is reported at once.
	patient atomic.Bool
	// life ends every connection, and every wait for one.
	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	era     context.Context
	endsEra context.CancelFunc
}

func newLink(settings *pgx.ConnConfig) *link {
	l := &link{settings: settings}
	l.life, l.end = context.WithCancel(context.Background())
	l.era, l.endsEra = context.WithCancel(l.life)
	return l
}

// cut closes every connection. After a network fault, new ones work long before TCP gives the old ones up.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endsEra()
	l.era, l.endsEra = context.WithCancel(l.life)
}

// Connect implements [driver.Connector].
func (l *link) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	for {
		pg, err := pgx.ConnectConfig(ctx, l.settings)
		if err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			socket := pg.PgConn().Conn()
			return &conn{pg: pg, used: time.Now(), era: l.era, unwatch: context.AfterFunc(l.era, func() { socket.Close() })}, nil
		}
		if !l.patient.Load() {
			return nil, err
		}
		if !sleep(ctx, retry) {
			return nil, fmt.Errorf("%w: %w", persistence.ErrUnavailable, err)
		}
	}
}

// Driver implements [driver.Connector].
func (l *link) Driver() driver.Driver { return l }

// Open implements [driver.Driver], which only a registered driver needs.
func (*link) Open(string) (driver.Conn, error) { return nil, errors.ErrUnsupported }

// sleep reports false if ctx has ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
