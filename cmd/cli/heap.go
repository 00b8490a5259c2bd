package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// headroom is how much garbage a small heap may gather, up to four times its own size.
const headroom = 80 << 20

// paceCollector has a small heap collected less often than Go would, which spares a short command any collection and
// a busy one a tenth of its time. A heap larger than headroom doubles between collections, as usual.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	var pace func(size uint64)
	pace = func(size uint64) {
		debug.SetGCPercent(int(min(max(100*headroom/max(size, 1), 100), 400)))
		runtime.AddCleanup(new([64]byte), func(struct{}) { // after the next collection
			metrics.Read(live)
			pace(live[0].Value.Uint64())
		}, struct{}{})
	}
	pace(0)
}
