// Package catalogue knows the windows and prices of hosted models.
//
// The figures are those of catwalk (https://github.com/charmbracelet/catwalk), © Charmbracelet, Inc., under the MIT
// licence in catwalk.LICENSE. They are kept as text and searched in place, so nothing is loaded at start-up.
package catalogue

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:generate go run generate.go v0.52.1

//go:embed models.txt
var table string

// An Entry describes one model.
type Entry struct {
	// Window and MaxOutput count tokens.
	Window, MaxOutput int
	// The prices are per million tokens.
	InputUSD, OutputUSD, CacheReadUSD, CacheWriteUSD float64
	Images                                           bool
}

// Find looks up a model by its provider's preset and its id.
func Find(provider, id string) (e Entry, found bool) {
	_, row, found := strings.Cut(table, "\n"+provider+"/"+id+"\t")
	if !found {
		return e, false
	}
	_, err := fmt.Sscanln(row, &e.Window, &e.MaxOutput, &e.InputUSD, &e.OutputUSD, &e.CacheReadUSD, &e.CacheWriteUSD, &e.Images)
	return e, err == nil
}
