package agent

import (
	"hash/maphash"
	"slices"
)

// rememberedRounds is the longest loop that is noticed.
const rememberedRounds = 64

// A loopWatch notices an agent that goes round in circles, over one call or over several.
// A round is the calls of one reply, with their results.
type loopWatch struct {
	rounds []round
	// repeats is how often the last round has come since the agent last did or learnt anything new.
	repeats int
}

type round struct {
	hash  uint64
	count int
}

// The hashes are never stored, so each process may have its own seed.
var roundSeed = maphash.MakeSeed()

func (w *loopWatch) add(calls []Call) {
	hash := hashRound(calls)
	i := slices.IndexFunc(w.rounds, func(r round) bool { return r.hash == hash })
	if i < 0 {
		if len(w.rounds) == rememberedRounds {
			w.rounds = slices.Delete(w.rounds, 0, 1)
		}
		for j := range w.rounds {
			w.rounds[j].count = 0
		}
		i = len(w.rounds)
		w.rounds = append(w.rounds, round{hash: hash})
	}
	w.rounds[i].count++
	w.repeats = w.rounds[i].count
}

func hashRound(calls []Call) uint64 {
	var h maphash.Hash
	h.SetSeed(roundSeed)
	for i := range calls {
		call := &calls[i]
		maphash.WriteComparable(&h, [...]string{call.Name, call.Args, call.Text})
		for j := range call.Mail {
			maphash.WriteComparable(&h, call.Mail[j].Text)
		}
	}
	return h.Sum64()
}
