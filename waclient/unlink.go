package waclient

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/store"

	"whatsapp-channel/internal/chat"
)

// A deviceGuard refuses whatsmeow the deletion of the device, which it attempts on a
// logout. After a deletion it overwrites the device's fields, with no lock, while
// its other goroutines and ours still read them.
// [Link.unlink] does the erasing.
type deviceGuard struct {
	store.DeviceContainer

	mu     sync.Mutex
	erased bool
}

var errDeletionRefused = errors.New("the device is left for the link to erase")

func (*deviceGuard) DeleteDevice(context.Context, *store.Device) error { return errDeletionRefused }

// PutDevice may be called after the erasing, by a sync that was under way.
func (k *deviceGuard) PutDevice(ctx context.Context, device *store.Device) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.erased {
		return store.ErrDeviceDeleted
	}
	return k.DeviceContainer.PutDevice(ctx, device)
}

// close returns once the device can no longer be saved.
func (k *deviceGuard) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.erased = true
}

// Logout removes this device from the account and erases its keys.
//
// While WhatsApp refuses the device it cannot be told. The keys are then erased
// all the same, so that a new pairing is possible, and the error says so. Any
// other error leaves the link as it was.
func (l *Link) Logout(ctx context.Context) error {
	c, err := l.await(ctx)
	if err != nil {
		if r := l.currentRecord(); !r.linked() || r.Hold.Cause == "" {
			return err
		}
		if filed, err := l.keys.hasFiled(ctx); filed || err != nil {
			return cmp.Or(err, errUnsaved)
		}
		if err := l.unlink(ctx, ""); err != nil {
			return err
		}
		return chat.Unavailable.Errorf(
			"the keys were erased here, but WhatsApp could not be told. On the phone, remove this device under Linked devices.")
	}
	if !c.commit(c.backlog.finish) {
		return errUnsaved
	}
	if err := c.client.Logout(ctx); !errors.Is(err, errDeletionRefused) {
		// WhatsApp may throw the device out before it answers.
		select {
		case <-c.ctx.Done():
		case <-time.After(2 * lastWordWait):
		}
		if r, ok := errors.AsType[refusal](context.Cause(c.ctx)); !ok || r.cause != chat.LoggedOut {
			return chat.Unavailable.Errorf("WhatsApp did not confirm the unlinking: %v. Try again, or remove this device under Linked devices on the phone.", err)
		}
	}
	defer c.end(errors.New("unlinked"))
	return l.unlink(ctx, "")
}

var errUnsaved error = &chat.Error{Code: chat.Unavailable, Message: "messages that have arrived may not be in the archive yet, and unlinking would erase them. " +
	"Try again. If that fails too, see why with: whatsapp-channel log"}

// unlink erases the account, whose backlog must have been handed over. An empty
// cause means that the user asked for it, and outranks the logout that WhatsApp
// reports as a result.
func (l *Link) unlink(ctx context.Context, cause chat.Cause) error {
	l.deviceGuard.close()
	l.buffer.close()
	_ = l.gate.Sync() // the keys have to go even if the disk has failed
	err := l.keys.forget(context.WithoutCancel(ctx))
	l.updateRecord(func(r *record) {
		if r.linked() || cause == "" {
			r.unlink(cause)
		}
	})
	return err
}
