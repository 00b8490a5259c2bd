package main

import (
	"database/sql"
	"time"

	_ "modernc.org/sqlite"
)

// A program is an agent under test.
type program interface {
	// launch says how to start the program, whose executable is given, on one job.
	launch(executable string, j job) launch
	// read collects what the program recorded, once it has ended.
	read(w workspace, stdout []byte) (record, error)
}

var programs = map[string]program{"aetheel": aetheel{}, "pi": pi{}, "opencode": opencode{}}

// limits are the same for every program.
type limits struct {
	turns, replyTokens, window int
	timeout                    time.Duration
}

// A job is one prompt for a program. Its model is always "eval/model" at baseURL, where the recorder puts in the real
// name, so that no program picks a prompt or tools by that name.
type job struct {
	limits
	workspace       workspace
	prompt, baseURL string
}

type launch struct {
	args, env []string
	stdin     string
	// home holds the program's settings.
	home files
}

// A record is a program's own account of a job.
type record struct {
	answer    string
	outcomes  []outcome
	subagents int
}

// eachRow runs a query on a program's SQLite database.
func eachRow(database, query string, visit func(*sql.Rows) error) error {
	db, err := sql.Open("sqlite", "file:"+database+"?mode=rw")
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
