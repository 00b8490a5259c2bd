package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// roomy is the size up to which memory is cheaper than collecting it.
const roomy = 96 << 20

// growth is how far, in percent, a heap with that much live may grow before the next collection.
func growth(live uint64) int {
	if live > roomy {
		return 30
	}
	return int(min(100*roomy/max(live, 1), 400))
}

// paceCollector has a small heap collected less often than Go would, and a large one more often. That spares a short
// command any collection and a busy one a tenth of its time, and keeps thousands of agents from doubling their memory.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	var pace func(size uint64)
	pace = func(size uint64) {
		debug.SetGCPercent(growth(size))
		runtime.AddCleanup(new([64]byte), func(struct{}) { // after the next collection
			metrics.Read(live)
			pace(live[0].Value.Uint64() + live[1].Value.Uint64())
		}, struct{}{})
	}
	pace(0)
}
