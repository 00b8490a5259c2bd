// Package peer is what the programs that Aetheel is compared with have in common.
package peer

import (
	"log"
	"net/http"
	"os"
	"time"
)

// What each program tells its model.
const (
	Model        = "standin"
	LeadPrompt   = "You are the lead."
	WorkerPrompt = "You are a worker."
	DelegateHelp = "Give a task to a worker."
	ReadHelp     = "Read a text file."
)

// MaxTurns is the same as Aetheel's setting.
const MaxTurns = 10_000

// Args returns the command line.
func Args() (baseURL, prompt string) {
	if len(os.Args) != 3 || os.Args[1] == "" {
		log.Fatalf("usage: %s BASE_URL PROMPT", os.Args[0])
	}
	return os.Args[1], os.Args[2]
}

// Client keeps its connections, where the default would open one for nearly every call.
func Client() *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 10_000, IdleConnTimeout: 90 * time.Second}}
}

// Check ends the program on an error.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Must is [Check] for a call with a result.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}
