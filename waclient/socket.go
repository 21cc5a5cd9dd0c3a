package waclient

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCompanionReg"
	"go.mau.fi/whatsmeow/proto/waWa6"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
)

const (
	// deviceName is what the phone lists under Linked devices.
	deviceName = "whatsapp-channel"
	// whatsmeow may report that a socket closed just before it reports why.
	lastWordWait = 25 * time.Millisecond
	// loginTimeout allows for a slow network and the first upload of keys.
	loginTimeout = 45 * time.Second
)

// A socket is a whatsmeow client that connects once and lives as long as ctx,
// whose cause says why it ended.
type socket struct {
	client *whatsmeow.Client
	ctx    context.Context
	end    context.CancelCauseFunc
	pings  *latePings
}

func newSocket(ctx context.Context, device *store.Device, v version, log libraryLog) socket {
	ctx, end := context.WithCancelCause(ctx)
	log.ended = ctx.Done()
	client := whatsmeow.NewClient(device, log)
	client.BackgroundEventCtx = ctx
	client.EnableAutoReconnect = false
	client.DisableLoginAutoReconnect = true
	client.RefreshCAT = func(context.Context) error { return errors.ErrUnsupported } // called on 413 and 414, even if nil
	client.SetMediaHTTPClient(http.DefaultClient)                                    // one pool for all sockets; it honours HTTPS_PROXY
	client.GetClientPayload = func() *waWa6.ClientPayload { return clientPayload(device, v.current()) }
	return socket{client, ctx, end, new(latePings)}
}

// clientPayload returns what the device says about itself on connecting.
func clientPayload(device *store.Device, v store.WAVersionContainer) *waWa6.ClientPayload {
	payload := device.GetClientPayload()
	payload.UserAgent.AppVersion = v.ProtoAppVersion()
	if pairing := payload.DevicePairingData; pairing != nil {
		hash := v.Hash()
		pairing.BuildHash = hash[:]
		// In protobuf a field that is appended replaces the one before it.
		name, _ := proto.Marshal(&waCompanionReg.DeviceProps{Os: new(deviceName)})
		pairing.DeviceProps = append(pairing.DeviceProps, name...)
	}
	return payload
}

// serve connects, gives events to handle, and returns why the socket ended. An
// event for which handle returns false is not acknowledged.
func (s socket) serve(handle func(event any) bool) error {
	closed, done := make(chan struct{}), make(chan struct{})
	markClosed := sync.OnceFunc(func() { close(closed) })
	s.client.AddEventHandlerWithSuccessStatus(func(event any) bool {
		if _, ok := event.(*events.Disconnected); ok {
			markClosed()
			backoff.Sleep(s.ctx, lastWordWait)
		}
		if _, late := event.(*events.KeepAliveTimeout); late && s.pings.excuse() {
			return true
		}
		if err := endCause(event); err != nil {
			s.end(err)
			return true
		}
		return handle(event)
	})
	go func() {
		defer close(done)
		if err := s.client.ConnectContext(s.ctx); err != nil {
			s.end(err)
			return
		}
		<-s.ctx.Done()
		// The context closes the socket, which Disconnect must not do at the same
		// moment. It is called to release those who wait for a reconnection.
		select {
		case <-closed:
		case <-time.After(lastWordWait):
		}
		s.client.Disconnect()
	}()
	<-s.ctx.Done()
	// A handshake heeds no context. It is left to run into its own time-out.
	select {
	case <-done:
	case <-time.After(2 * lastWordWait):
	}
	return context.Cause(s.ctx)
}

// endCause returns why the event ends its socket, or nil if it does not.
func endCause(event any) error {
	switch e := event.(type) {
	case *events.Disconnected:
		return errors.New("the connection was closed")
	case *events.KeepAliveTimeout: // at most 40 s after the socket died
		return errors.New("WhatsApp stopped answering")
	case *events.StreamError:
		return errors.New("stream error " + e.Code)
	case *events.StreamReplaced:
		return refusal{cause: chat.Replaced}
	case *events.LoggedOut:
		return refusal{cause: chat.LoggedOut}
	case *events.ClientOutdated:
		return refusal{cause: chat.Outdated}
	case *events.TemporaryBan:
		return refusal{cause: chat.Banned, detail: e.Code.String(), lasts: e.Expire}
	case *events.ConnectFailure:
		if e.Reason >= http.StatusInternalServerError {
			return errors.New(e.PermanentDisconnectDescription())
		}
		return refusal{cause: chat.Rejected, detail: e.Reason.NumberString()}
	case *events.CATRefreshError:
		return refusal{cause: chat.Rejected, detail: "413 or 414"}
	case events.PermanentDisconnect:
		return errors.New(e.PermanentDisconnectDescription())
	}
	return nil
}

// during returns a context that ends with ctx or with the socket.
func (s socket) during(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}
