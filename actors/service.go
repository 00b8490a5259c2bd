package actors

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/supervision"
)

const (
	// standby is how often a process asks whether a service has become its to run.
	standby = 250 * time.Millisecond
	// A service that keeps failing waits twice as long each time, up to maxServiceDelay.
	maxServiceDelay = time.Minute
	servicePrefix   = "service-"
)

// Supervise keeps a service running, on exactly one of the servers that share the store and supervise that name. Its
// ctx ends when this server drains or loses the right to run it. If it returns or panics before that, it is started
// again. The name must be safe as a file's.
func (s *Server) Supervise(name string, run func(ctx context.Context) error) {
	s.services.Add(1)
	s.rt.workers.Add(1)
	s.rt.system().Root.Spawn(s.rt.crew.props(&service{server: s, name: name, run: run}))
}

// Supervised reports whether any server on the store is running the service.
func (r *Runtime) Supervised(name string) (bool, error) { return r.store.Locked(servicePrefix + name) }

// A service is the actor that supervises one. Like an agent's supervisor, it runs none of the code that can fail.
type service struct {
	server *Server
	name   string
	run    func(context.Context) error
	delay  time.Duration
}

type serviceEnded struct {
	err error
	ran time.Duration
}

func (v *service) Receive(ctx actor.Context) {
	rt := v.server.rt
	switch m := ctx.Message().(type) {
	case *actor.Started:
		go v.incarnation(ctx.Self(), 0)
	case serviceEnded:
		if v.server.ctx.Err() != nil {
			ctx.Stop(ctx.Self())
			return
		}
		if v.delay = min(max(2*v.delay, standby), maxServiceDelay); m.ran > maxServiceDelay || errors.Is(m.err, persistence.ErrSuperseded) {
			v.delay = standby
		}
		rt.log.Warn("service stopped", "service", v.name, "error", m.err, "restart_in", v.delay)
		go v.incarnation(ctx.Self(), v.delay)
	case *actor.Stopped:
		v.server.services.Done()
		rt.workers.Done()
	}
}

func (v *service) incarnation(self *actor.PID, delay time.Duration) {
	var ended serviceEnded
	defer func() {
		if value := recover(); value != nil {
			reason := caught(value)
			v.server.rt.log.Error("service crashed", "service", v.name, "stack", reason.stack)
			ended.err = reason
		}
		v.server.rt.system().Root.Send(self, ended)
	}()
	ctx, cancel := context.WithCancelCause(v.server.ctx)
	defer cancel(nil)
	var lock persistence.Lock
	for ; lock == nil; delay = standby {
		if !supervision.Sleep(ctx, delay) {
			return
		}
		lock, _ = v.server.rt.store.TryLock(servicePrefix + v.name) // a store that is away is asked again
	}
	defer lock.Release()
	go func() {
		select {
		case <-lock.Lost():
			cancel(cmp.Or(lock.Check(), persistence.ErrSuperseded))
		case <-ctx.Done():
		}
	}()
	began := time.Now()
	err := v.run(context.WithValue(ctx, serviceLock{}, lock))
	ended = serviceEnded{errors.Join(err, context.Cause(ctx)), time.Since(began)}
}

type serviceLock struct{}

// StillOurs returns an error unless the service that was given ctx is still this process's to run. A service asks
// before it sends anything, since ctx ends a moment too late in a process that was paused.
func StillOurs(ctx context.Context) error {
	if lock, ok := ctx.Value(serviceLock{}).(persistence.Lock); ok && ctx.Err() == nil {
		return lock.Check()
	}
	return context.Cause(ctx)
}

// Ours returns a shelf that takes a service's changes while it is [StillOurs], as it also is while the server drains.
func Ours[T any](ctx context.Context, shelf persistence.Shelf[T]) persistence.Shelf[T] {
	return shelf.While(func() error { return StillOurs(context.WithoutCancel(ctx)) })
}
