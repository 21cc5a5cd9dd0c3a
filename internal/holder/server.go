package holder

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/waclient"
)

// A server is what a process runs while it is the holder, for one account. A new
// pairing ends it like any other departure, and the next server opens the new account.
type server struct {
	env  ops.Env
	stop context.CancelFunc
	done chan struct{}
}

// startServer opens everything and starts to serve. It owns the lock from here on.
func startServer(dir config.Dir, log *slog.Logger, lock *flock.Flock) (_ *server, err error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &server{env: ops.Env{Dir: dir, Gate: access.Open(dir), Log: log}, stop: stop, done: make(chan struct{})}
	release := func() {
		stop()
		if s.env.DB != nil {
			s.env.DB.Close()
		}
		if s.env.Link != nil {
			s.env.Link.Close()
		}
		_ = lock.Unlock() // exiting frees it in any case
		close(s.done)
	}
	listener, err := s.open(ctx)
	if err != nil {
		release()
		return nil, err
	}
	log.Info("holding the link", "pid", os.Getpid())
	go func() {
		defer release()
		var clients sync.WaitGroup
		clients.Go(func() { s.accept(ctx, listener, &clients) })
		clients.Go(func() { returnMemory(ctx) })
		if err := s.env.Hub.Run(ctx); err != nil && !errors.Is(err, waclient.ErrPaired) {
			log.Error("the link has stopped", "err", err)
		}
		stop()
		clients.Wait()
	}()
	return s, nil
}

func (s *server) open(ctx context.Context) (_ net.Listener, err error) {
	env := &s.env
	if env.Link, err = waclient.Open(ctx, env.Dir, env.Log); err != nil {
		return nil, err
	}
	if env.DB, err = openArchive(env.Dir, env.Link.Status().Account); err != nil {
		return nil, err
	}
	if env.Hub, err = hub.New(env.Dir, env.DB, env.Gate, env.Link, env.Log); err != nil {
		return nil, err
	}
	return listen(env.Dir)
}

func (s *server) stopped() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *server) shutDown(linger time.Duration) {
	if s.env.Link.Status().Ready {
		ctx, cancel := context.WithTimeout(context.Background(), linger)
		_ = s.env.Hub.Outbox.Drain(ctx) // what is left waits for the next holder
		cancel()
	}
	s.stop()
	<-s.done
}

func (s *server) accept(ctx context.Context, listener net.Listener, clients *sync.WaitGroup) {
	context.AfterFunc(ctx, func() { listener.Close() })
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(redial) // closed, or out of descriptors for the moment
			continue
		}
		clients.Go(func() { s.serve(ctx, newWire(conn)) })
	}
}

// serve answers one client until it goes or the server ends.
func (s *server) serve(serving context.Context, w *wire) {
	defer w.Close()
	defer context.AfterFunc(serving, func() { w.Close() })()
	hello, err := w.receive()
	if err != nil {
		return
	}
	var stream <-chan session.Event
	greeting := frame{Protocol: protocol, PID: os.Getpid()}
	if hello.Protocol == protocol && hello.Profile != nil {
		if stream, err = s.env.Hub.Attach(*hello.Profile, hello.Cursor); err != nil {
			greeting.Error = chat.AsError(err)
		}
	}
	w.send(greeting)

	ctx, withdraw := context.WithCancelCause(serving)
	var work sync.WaitGroup
	work.Go(func() {
		for {
			select {
			case event := <-stream:
				w.send(frame{Event: &event})
			case <-ctx.Done():
				return
			}
		}
	})
	if hello.Protocol == protocol && err == nil {
		s.takeCalls(ctx, w, hello.Caller, &work)
	}
	// A session and its calls outlive their holder: they end only if it is the one that left.
	why := serving.Err()
	if why == nil {
		why = hub.ErrWithdrawn
		if stream != nil {
			if err := s.env.Hub.Detach(stream); err != nil {
				s.env.Log.Error("cannot end a session", "err", err)
			}
		}
	}
	withdraw(why)
	w.Close()
	work.Wait()
}

func (s *server) takeCalls(ctx context.Context, w *wire, caller hub.Caller, work *sync.WaitGroup) {
	var running sync.Map // call id to the function that withdraws it
	for {
		f, err := w.receive()
		switch {
		case err != nil:
			return
		case f.Wrote > 0:
			s.env.Hub.Wrote(caller.Session, f.Wrote)
		case f.Withdraw:
			if withdraw, ok := running.Load(f.Call); ok {
				withdraw.(context.CancelCauseFunc)(hub.ErrWithdrawn)
			}
		default:
			ctx, withdraw := context.WithCancelCause(ctx)
			running.Store(f.Call, withdraw)
			work.Go(func() {
				// A call that was cut short gets no answer, so it is put to the next holder.
				answer := s.run(ctx, caller, f)
				if ctx.Err() == nil {
					w.send(answer)
				}
				running.Delete(f.Call)
				withdraw(nil)
			})
		}
	}
}

func (s *server) run(ctx context.Context, caller hub.Caller, f frame) frame {
	answer := frame{Call: f.Call}
	op := ops.Named(f.Op)
	if op == nil || op.Place == ops.Locally {
		answer.Error = chat.AsError(errOtherVersion(os.Getpid()))
		return answer
	}
	caller.Call, caller.Shown = f.Call, f.Shown
	result, err := op.Run(ctx, s.env, caller, f.Args)
	if err == nil {
		answer.Result, err = json.Marshal(result)
	}
	if err != nil {
		answer.Error = chat.AsError(err)
	}
	return answer
}

func errOtherVersion(pid int) error {
	return chat.Unavailable.Errorf("process %d holds the link and is another version of whatsapp-channel. "+
		"Restart that session or service, and this one carries on by itself", pid)
}
