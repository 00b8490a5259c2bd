package inuse

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// askLsof is Find for the systems that have no /proc. macOS comes with lsof.
func askLsof(files []string) map[string]string {
	const perCall = 500
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	byTarget := map[string]string{}
	for _, file := range files {
		if target, err := filepath.EvalSymlinks(file); err == nil {
			byTarget[target] = file
		}
	}
	found := map[string]string{}
	for some := range slices.Chunk(slices.Collect(maps.Keys(byTarget)), perCall) {
		// It fails unless every file is open.
		out, _ := exec.CommandContext(ctx, "lsof", append([]string{"-w", "-F", "pcaln", "--"}, some...)...).Output()
		// Each line is one field, named by its first letter. A process's come first, then those of each of its files.
		fields := map[byte]string{}
		for line := range strings.Lines(string(out)) {
			fields[line[0]] = strings.TrimSpace(line[1:])
			file, wanted := byTarget[fields['n']]
			if line[0] == 'n' && wanted && (fields['a'] == "w" || fields['a'] == "u" || fields['l'] != "") {
				found[file] = fmt.Sprintf("%q (process %s)", fields['c'], fields['p'])
			}
		}
	}
	return found
}
