package main

import (
	"database/sql"
	"sync"

	_ "modernc.org/sqlite"

	"github.com/aetheel/aetheel/bench/internal/peer"
)

// A journal is as durable as Aetheel's, and like it has one writer that commits all that is waiting.
type journal struct {
	db     *sql.DB
	queue  chan entry
	writer sync.WaitGroup
}

type entry struct {
	agent    int64
	first    int
	messages [][]byte
	done     chan struct{}
}

func openJournal(path string) *journal {
	db := peer.Must(sql.Open("sqlite", "file:"+path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"))
	db.SetMaxOpenConns(1)
	peer.Must(db.Exec(`CREATE TABLE journal (agent INTEGER, seq INTEGER, message BLOB)`))
	j := &journal{db: db, queue: make(chan entry, 4096)}
	j.writer.Go(j.write)
	return j
}

// commit returns once the messages are on disk.
func (j *journal) commit(agent int64, first int, messages [][]byte) {
	done := make(chan struct{})
	j.queue <- entry{agent, first, messages, done}
	<-done
}

func (j *journal) write() {
	prepared := peer.Must(j.db.Prepare(`INSERT INTO journal VALUES (?, ?, ?)`))
	var batch []entry
	for first := range j.queue {
		batch = append(batch[:0], first)
		for range len(j.queue) {
			batch = append(batch, <-j.queue)
		}
		tx := peer.Must(j.db.Begin())
		insert := tx.Stmt(prepared)
		for _, e := range batch {
			for i, m := range e.messages {
				peer.Must(insert.Exec(e.agent, e.first+i, m))
			}
		}
		peer.Check(tx.Commit())
		for _, e := range batch {
			close(e.done)
		}
	}
}

func (j *journal) close() {
	close(j.queue)
	j.writer.Wait()
	peer.Check(j.db.Close())
}
