package waserver_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/store/sqlstore"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	_ "modernc.org/sqlite"

	"whatsapp-channel/internal/watest/waserver"
)

// A scene is a server, three phones and a bare whatsmeow client.
type scene struct {
	*testing.T
	ctx             context.Context
	s               *waserver.Server
	owner, ada, bob *waserver.Phone
	client          *whatsmeow.Client
	events          chan any
}

// undeletable keeps whatsmeow from overwriting a device on logout, while its other
// goroutines read it.
type undeletable struct{ *sqlstore.Container }

var errKept = errors.New("the device is kept")

func (undeletable) DeleteDevice(context.Context, *store.Device) error { return errKept }

func (u undeletable) PutDevice(ctx context.Context, device *store.Device) error {
	if !device.Initialized {
		defer func() { device.Container = u }() // the first save replaces it
	}
	return u.Container.PutDevice(ctx, device)
}

func unlinked(t *testing.T) *scene {
	t.Parallel()
	s := must(waserver.Start())
	ctx, cancel := context.WithTimeout(s.Context(t.Context()), time.Minute)
	db := must(sqlstore.New(ctx, "sqlite", "file:"+filepath.Join(t.TempDir(), "keys.db")+
		"?_pragma=foreign_keys(1)&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(0)&_txlock=immediate", nil))
	device := db.NewDevice()
	device.Container = undeletable{db}
	c := &scene{
		T: t, ctx: ctx, s: s, events: make(chan any, 10_000), client: whatsmeow.NewClient(device, nil),
		owner: s.NewPhone("15555550100", "Owner"), ada: s.NewPhone("15555550101", "Ada"), bob: s.NewPhone("15555550102", "Bob"),
	}
	c.client.BackgroundEventCtx, c.client.SynchronousAck, c.client.EnableAutoReconnect = ctx, true, false
	c.client.AddEventHandler(func(e any) { c.events <- e })
	t.Cleanup(func() {
		cancel()
		c.client.Disconnect()
		s.Close()
		db.Close()
	})
	return c
}

func linked(t *testing.T) *scene {
	c := unlinked(t)
	c.link()
	return c
}

func (c *scene) code() string {
	c.ok(c.client.ConnectContext(c.ctx))
	return next[*events.QR](c).Codes[0]
}

func (c *scene) link() {
	c.ok(c.owner.Scan(c.ctx, c.code()))
	c.ok(c.s.WaitOnline(c.ctx))
	c.ok(c.s.WaitAcked(c.ctx))
}

func (c *scene) reconnect() {
	c.client.Disconnect()
	c.ok(c.client.ConnectContext(c.ctx))
}

func (c *scene) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// next skips to the next event of a type.
func next[E any](c *scene) E {
	c.Helper()
	for {
		select {
		case e := <-c.events:
			if found, ok := e.(E); ok {
				return found
			}
		case <-c.ctx.Done():
			c.Fatalf("no %T; server: %+v", *new(E), c.s.Stats())
		}
	}
}

// message skips to the event that has the body of a message.
func (c *scene) message(id string) *events.Message {
	c.Helper()
	for {
		e := next[*events.Message](c)
		if e.Info.ID == id && (e.Message.SenderKeyDistributionMessage == nil || e.RetryCount > 0) {
			return e
		}
	}
}

func (c *scene) say(to types.JID, text string) string {
	return must(c.client.SendMessage(c.ctx, to, &waE2E.Message{Conversation: &text})).ID
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T comparable](c *scene, got, want T) {
	c.Helper()
	if got != want {
		c.Fatalf("got %v, want %v", got, want)
	}
}
