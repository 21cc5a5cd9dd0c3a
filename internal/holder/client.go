package holder

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
)

const (
	// retryPause follows a failure that the next moment will not cure, such as a
	// damaged database.
	retryPause = 2 * time.Second
	// detachTime is how long the holder has to note that a session has ended.
	detachTime = 100 * time.Millisecond
)

// A Client calls operations, wherever they run and whoever holds the link.
type Client struct {
	node    *Node
	caller  hub.Caller
	profile *session.Profile // nil unless it is a session

	events   chan session.Event
	received atomic.Int64
	writing  sync.Mutex // held from the start of an event's write until written counts it
	written  atomic.Int64

	connecting chan struct{} // a lock that a context can stop waiting for
	current    atomic.Pointer[connection]
	life       context.Context
	end        context.CancelFunc
}

// Client returns a client that is no session, acting from a project folder.
func (n *Node) Client(project string) *Client {
	c := &Client{node: n, caller: hub.Caller{Project: project}, connecting: make(chan struct{}, 1)}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Session returns a client that is a session. It fills in the profile's ID, PID
// and start. The session is attached whenever the client is connected: run Stay.
//
// Under an agent's child it is no session of its own, but speaks for that turn.
func (n *Node) Session(p session.Profile) *Client {
	p.ID, p.PID, p.Started = rand.Text(), os.Getpid(), time.Now()
	c := n.Client(p.Project)
	c.caller.Session, c.caller.Process, c.events = p.ID, p.Process, make(chan session.Event, session.Window)
	if n.Turn == "" {
		c.profile = &p
		return c
	}
	id, in, _ := strings.Cut(n.Turn, " ")
	jid, lid, _ := strings.Cut(in, " ")
	c.caller.Session, c.caller.Chat = id, chat.AddressOf(chat.JID(jid), chat.JID(lid))
	return c
}

// TurnOf returns the value of TurnEnv for a child of this client, which is the agent.
func (c *Client) TurnOf(in chat.Address) string {
	return c.caller.Session + " " + string(in.JID) + " " + string(in.LID)
}

// Connect reaches the holder, or becomes it.
func (c *Client) Connect(ctx context.Context) error {
	_, err := c.connect(ctx, true)
	return err
}

// Stay keeps the client connected, which keeps some process holding the link,
// until ctx ends or the client is closed.
func (c *Client) Stay(ctx context.Context) {
	var reported string
	for {
		var lost <-chan struct{}
		var retry <-chan time.Time
		if conn, err := c.connect(ctx, true); err == nil {
			lost = conn.lost
		} else {
			retry = time.After(retryPause)
			// A first line in the log would make the folder again.
			if err.Error() != reported && ctx.Err() == nil && c.life.Err() == nil && !c.node.folderIsGone() {
				reported = err.Error()
				c.node.log.Error("cannot reach the link", "err", err)
			}
		}
		select {
		case <-lost:
		case <-retry:
		case <-ctx.Done():
			return
		case <-c.life.Done():
			return
		}
	}
}

// Deliver gives a session's events to write, in order, until ctx ends or write
// fails. Only an event that write has returned from counts as written.
func (c *Client) Deliver(ctx context.Context, write func(session.Event) error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-c.events:
			c.writing.Lock()
			err := write(event)
			if err == nil {
				c.written.Store(event.Seq)
			}
			c.writing.Unlock()
			if err != nil {
				return err
			}
			c.reportWritten()
		}
	}
}

// AwaitWrite returns once the event that is being written, if any, counts as written.
// A call answers only events that do, and a quick reader's call can come before that.
func (c *Client) AwaitWrite() {
	c.writing.Lock()
	defer c.writing.Unlock()
}

func (c *Client) reportWritten() {
	if conn, seq := c.current.Load(), c.written.Load(); conn != nil && seq > 0 {
		conn.send(frame{Wrote: seq})
	}
}

// Close ends the client, and its session.
func (c *Client) Close() {
	c.end()
	if conn := c.current.Load(); conn != nil {
		_ = conn.Conn.(*net.UnixConn).CloseWrite() // if it fails, the holder has gone already
		select {
		case <-conn.lost:
		case <-time.After(detachTime):
		}
		conn.Close()
	}
}

// Call runs an operation with typed arguments.
func (c *Client) Call[A any, R ops.Result](ctx context.Context, op ops.Typed[A, R], args A) (R, error) {
	return typed[R](args, func(raw json.RawMessage) (ops.Result, error) { return c.Do(ctx, op.Op, raw) })
}

// CallIfHeld is Call for what is not worth starting a link for. With no holder it
// returns ErrNobody.
func (c *Client) CallIfHeld[A any, R ops.Result](ctx context.Context, op ops.Typed[A, R], args A) (R, error) {
	return typed[R](args, func(raw json.RawMessage) (ops.Result, error) { return c.remote(ctx, op.Op, raw, false) })
}

func typed[R ops.Result](args any, do func(json.RawMessage) (ops.Result, error)) (none R, err error) {
	raw, err := json.Marshal(args)
	if err != nil {
		return none, err
	}
	result, err := do(raw)
	if err != nil {
		return none, err
	}
	return result.(R), nil
}

// Do runs an operation in its place.
func (c *Client) Do(ctx context.Context, op *ops.Op, args json.RawMessage) (ops.Result, error) {
	if op.Place != ops.Locally {
		result, err := c.remote(ctx, op, args, op.Place == ops.AtHolder || c.caller.Session != "")
		if !errors.Is(err, ErrNobody) {
			return result, err
		}
	}
	env, err := c.node.env()
	if err != nil {
		return nil, err
	}
	env.Backfill = func(ctx context.Context, args ops.BackfillArgs) (ops.Backfilled, error) {
		return c.CallIfHeld(ctx, ops.Backfill, args)
	}
	return op.Run(ctx, env, c.caller, args)
}

// remote puts one call to as many holders as it takes.
func (c *Client) remote(ctx context.Context, op *ops.Op, args json.RawMessage, mayHold bool) (ops.Result, error) {
	call := frame{Call: rand.Text(), Op: op.Name, Shown: c.written.Load(), Args: args}
	for {
		conn, err := c.connect(ctx, mayHold)
		if err != nil {
			return nil, err
		}
		switch answer, err := conn.call(ctx, call); {
		case errors.Is(err, errLost):
		case err != nil:
			return nil, err
		case answer.Error != nil:
			return nil, answer.Error
		default:
			return op.Decode(answer.Result)
		}
	}
}

// connect returns the client's connection, opening one if the last was lost.
func (c *Client) connect(ctx context.Context, mayHold bool) (*connection, error) {
	select {
	case c.connecting <- struct{}{}:
		defer func() { <-c.connecting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if conn := c.current.Load(); conn != nil && !conn.isLost() {
		return conn, nil
	}
	ctx, cancel := context.WithTimeout(ctx, reachTime)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	for c.life.Err() == nil {
		socket, err := c.node.reach(ctx, mayHold)
		if err != nil {
			return nil, err
		}
		conn := &connection{wire: newWire(socket), lost: make(chan struct{})}
		if err = c.greet(ctx, conn); err == nil {
			c.current.Store(conn)
			go c.listen(conn)
			if c.life.Err() != nil { // Close has come too early to see this connection
				conn.Close()
			}
			c.reportWritten() // it may have moved on during the greeting
			return conn, nil
		}
		conn.Close()
		if !errors.Is(err, errLost) {
			return nil, err
		}
	}
	return nil, net.ErrClosed
}

func (c *Client) greet(ctx context.Context, conn *connection) error {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	conn.send(frame{Protocol: protocol, Caller: c.caller, Profile: c.profile, Cursor: session.Cursor{Received: c.received.Load(), Written: c.written.Load()}})
	greeting, err := conn.receive()
	switch {
	case !stop():
		return chat.Unavailable.Errorf(silentHolder)
	case err != nil:
		return errLost
	case greeting.Reopen:
		c.node.noteReopening()
		return errLost
	case greeting.Protocol != protocol:
		return errOtherVersion(greeting.PID)
	case greeting.Error != nil:
		return greeting.Error
	}
	return nil
}

// listen reads a connection until it is lost or closed.
func (c *Client) listen(conn *connection) {
	defer close(conn.lost)
	defer conn.Close()
	for {
		f, err := conn.receive()
		if err != nil {
			return
		}
		conn.heard.Add(1)
		if f.Reopen {
			c.node.noteReopening()
		} else if f.Event != nil {
			c.events <- *f.Event // the hub keeps within the window, so there is room
			c.received.Store(f.Event.Seq)
		} else if answer, ok := conn.calls.LoadAndDelete(f.Call); ok {
			answer.(chan frame) <- f
		}
	}
}
