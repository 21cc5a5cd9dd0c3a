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
	"whatsapp-channel/internal/durable"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/waclient"
)

// A server is what a process runs while it is the holder, for one account. A new
// pairing or a gate that has shut ends it like any other departure, and the next server
// opens everything afresh.
type server struct {
	env    ops.Env
	output *durable.Gate
	stop   context.CancelFunc
	done   chan struct{}
}

// startServer opens everything and starts to serve. It owns the lock from here on.
func startServer(dir config.Dir, log *slog.Logger, lock *flock.Flock) (_ *server, err error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &server{env: ops.Env{Dir: dir, Gate: access.Open(dir), Log: log}, output: durable.NewGate(), stop: stop, done: make(chan struct{})}
	release := func() {
		stop()
		if s.env.Link != nil {
			s.env.Link.Close() // first, since it syncs the archive to clear its decrypted copies
		}
		if s.env.DB != nil {
			s.env.DB.Close()
		}
		_ = lock.Unlock() // exiting frees it in any case
		close(s.done)
	}
	listener, err := s.open(ctx, lock.Path())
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
		clients.Go(func() {
			if err := s.output.Run(ctx); err != nil {
				log.Error("nothing more is acknowledged until the state folder has been opened again", "why", err)
				stop()
			}
		})
		if err := s.env.Hub.Run(ctx); err != nil && !errors.Is(err, waclient.ErrPaired) {
			log.Error("the link has stopped", "err", err)
		}
		stop()
		clients.Wait()
	}()
	return s, nil
}

func (s *server) open(ctx context.Context, lock string) (_ net.Listener, err error) {
	env := &s.env
	if err := s.output.Watch(lock); err != nil {
		return nil, err
	}
	if env.Link, err = waclient.OpenBehind(ctx, s.output, env.Dir, env.Log); err != nil {
		return nil, err
	}
	if env.DB, err = openArchive(env.Dir, env.Link.Status().Account); err != nil {
		return nil, err
	}
	if err := env.DB.SyncBy(s.output); err != nil {
		return nil, err
	}
	if env.Hub, err = hub.New(env.Dir, env.DB, env.Gate, env.Link, env.Log); err != nil {
		return nil, err
	}
	if err := s.output.Sync(); err != nil {
		return nil, chat.Unavailable.Errorf("%v. Check the disk and its free space", err)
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
	hangUp := sync.OnceFunc(func() { s.hangUp(w) })
	defer hangUp()
	defer context.AfterFunc(serving, hangUp)()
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
	s.send(w, greeting)

	ctx, withdraw := context.WithCancelCause(serving)
	var work sync.WaitGroup
	work.Go(func() {
		for {
			select {
			case event := <-stream:
				frames := []frame{{Event: &event}}
				for range len(stream) { // they share the sync
					frames = append(frames, frame{Event: new(<-stream)})
				}
				s.send(w, frames...)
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
	hangUp()
	work.Wait()
}

// send lets frames out once all that was written before them is on disk. If that
// fails they are dropped, and the server is about to end.
func (s *server) send(w *wire, frames ...frame) {
	if s.output.Sync() != nil {
		return
	}
	for _, f := range frames {
		w.send(f)
	}
}

func (s *server) hangUp(w *wire) {
	if s.output.Check() != nil {
		_ = w.SetWriteDeadline(time.Now().Add(detachTime)) // the client may have stopped reading
		w.send(frame{Reopen: true})
	}
	w.Close()
}

func (s *server) takeCalls(ctx context.Context, w *wire, caller hub.Caller, work *sync.WaitGroup) {
	var running sync.Map // call id to the function that withdraws it
	for {
		f, err := w.receive()
		switch {
		case err != nil:
			return
		case f.Wrote > 0:
			w.whileBusy(func() { s.env.Hub.Wrote(caller.Session, f.Wrote) }) // a call may be waiting behind it
		case f.Withdraw:
			if withdraw, ok := running.Load(f.Call); ok {
				withdraw.(context.CancelCauseFunc)(hub.ErrWithdrawn)
			}
		default:
			ctx, withdraw := context.WithCancelCause(ctx)
			running.Store(f.Call, withdraw)
			work.Go(func() {
				w.whileBusy(func() {
					// A call that was cut short gets no answer, so it is put to the next holder.
					answer := s.run(ctx, caller, f)
					if ctx.Err() == nil {
						s.send(w, answer)
					}
				})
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
	return chat.Unavailable.Errorf("process %d is connected to WhatsApp and is another version of whatsapp-channel. "+
		"Restart that session or service, and this one carries on by itself", pid)
}
