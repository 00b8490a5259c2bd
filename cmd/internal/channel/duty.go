package channel

import (
	"context"
	"time"
)

// A duty is work of a room's that has a goroutine only while there is some to do. The desk's lock guards it.
type duty struct{ running, wanted bool }

// rouse has do run once more from its start, and never twice at a time. The caller must be in the room.
func (r *room) rouse(duty *duty, do func()) {
	r.door.Lock()
	defer r.door.Unlock()
	if duty.wanted = true; duty.running {
		return
	}
	duty.running = true
	r.users++
	r.Spawn(func() {
		defer r.leave()
		for r.stillWanted(duty) {
			do()
		}
	})
}

func (r *room) stillWanted(duty *duty) bool {
	r.door.Lock()
	defer r.door.Unlock()
	duty.running, duty.wanted = duty.wanted && r.ctx.Err() == nil, false
	return duty.running
}

// insist never gives a job up: it waits ever longer, and reports only the first failure. Each hope is an extra try,
// which does not move the next regular one.
func insist(ctx context.Context, hope <-chan struct{}, job func() error, report func(error)) {
	var timer <-chan time.Time
	for delay := time.Duration(0); ctx.Err() == nil; {
		err := job()
		if err == nil || ctx.Err() != nil {
			return
		}
		if delay == 0 {
			report(err)
		}
		if timer == nil {
			delay = min(max(2*delay, minDelay), maxDelay)
			timer = time.After(delay)
		}
		select {
		case <-hope:
		case <-timer:
			timer = nil
		case <-ctx.Done():
		}
	}
}
