package waclient

import (
	"context"

	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"google.golang.org/protobuf/proto"
)

// The account's name and address book are among its settings, which WhatsApp
// keeps sealed under keys that the phone sends once. They are fetched when
// those arrive (fetch.go). This file sees to it that an exit at any point loses neither.

// receiveSettingsKeys stores the keys before they are acknowledged. whatsmeow
// stores them too, but from a goroutine that nothing waits for.
func (c *connection) receiveSettingsKeys(share *waE2E.AppStateSyncKeyShare) bool {
	return c.commit(func(ctx context.Context) error {
		for _, key := range share.GetKeys() {
			id, data := key.GetKeyID().GetKeyID(), key.GetKeyData()
			fingerprint, err := proto.Marshal(data.GetFingerprint())
			if err != nil || id == nil || data.GetKeyData() == nil || fingerprint == nil {
				continue // it could never be stored, and must not hold up the rest
			}
			err = c.link.device.AppStateKeys.PutAppStateSyncKey(ctx, id,
				store.AppStateSyncKey{Data: data.GetKeyData(), Fingerprint: fingerprint, Timestamp: data.GetTimestamp()})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// resetUnfinished has the settings that never arrived whole fetched again.
// whatsmeow marks them as fetched before it stores what is in them.
func (l *Link) resetUnfinished(ctx context.Context) {
	for name, whole := range map[appstate.WAPatchName]bool{
		appstate.WAPatchCriticalBlock:      l.device.PushName != "",
		appstate.WAPatchCriticalUnblockLow: l.currentRecord().AddressBook,
	} {
		if whole {
			continue
		}
		if err := l.device.AppState.DeleteAppStateVersion(ctx, string(name)); err != nil {
			l.log.Warn("cannot have the account's settings fetched again", "error", err)
		}
	}
}

// finishFirstSync fetches the account's name and address book, if a lost
// connection prevented that when their key arrived.
func (c *connection) finishFirstSync(ctx context.Context) error {
	for _, name := range []appstate.WAPatchName{appstate.WAPatchCriticalBlock, appstate.WAPatchCriticalUnblockLow} {
		version, _, err := c.link.settingsStore.GetAppStateVersion(ctx, string(name))
		if err != nil {
			return err
		}
		if version == 0 {
			c.syncSoon(name)
		}
	}
	return nil
}

// takeAddressBook follows a fetch of the whole, which raises no event for each entry.
func (c *connection) takeAddressBook(ctx context.Context) error {
	if err := c.reportContacts(ctx); err != nil {
		return err
	}
	c.link.updateRecord(func(r *record) {
		r.AddressBook = r.linked()
		r.progress(r.SyncPercent)
	})
	return nil
}
