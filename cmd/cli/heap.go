package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage may gather between collections, within half and four times what is live.
const headroom = 72 << 20

// paceCollector has a small heap collected less often than Go would, and a large one more often. That spares a short
// command any collection and a busy one a tenth of its time, and keeps thousands of agents from doubling their memory.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	var pace func(size uint64)
	pace = func(size uint64) {
		debug.SetGCPercent(int(min(max(100*headroom/max(size, 1), 50), 400)))
		runtime.AddCleanup(new([64]byte), func(struct{}) { // after the next collection
			metrics.Read(live)
			pace(live[0].Value.Uint64() + live[1].Value.Uint64())
		}, struct{}{})
	}
	pace(0)
}
