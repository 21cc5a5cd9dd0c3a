package waclient

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types/events"
)

// Left to itself, whatsmeow fetches a collection of settings at every notice, even
// whole, drops the events of a whole fetch, and does not say when it has raised the
// last of the others. So it is kept from fetching, and its steps are taken here.

// errFetchedHere stops a fetch that whatsmeow has begun.
var errFetchedHere = errors.New("the link fetches the settings itself")

// errBrokenSettings marks patches that arrived but do not add up.
var errBrokenSettings = errors.New("the account's settings are damaged at WhatsApp")

// neededSettings have the account's name, its address book and its deletions. No
// other collection is worth a second try, or waking the phone.
var neededSettings = []appstate.WAPatchName{appstate.WAPatchCriticalBlock, appstate.WAPatchCriticalUnblockLow, deletionsCollection}

// A fetchGuard turns whatsmeow's fetches into jobs. Each begins by asking for the version.
type fetchGuard struct {
	store.AppStateStore
	link *Link
}

func (g fetchGuard) GetAppStateVersion(_ context.Context, name string) (uint64, [128]byte, error) {
	if c, err := g.link.current(); err == nil && slices.Contains(appstate.AllPatchNames[:], appstate.WAPatchName(name)) {
		c.syncSoon(appstate.WAPatchName(name))
	}
	return 0, [128]byte{}, errFetchedHere
}

func (c *connection) syncSoon(name appstate.WAPatchName) {
	c.jobs.add("fetch the settings in "+string(name), func(ctx context.Context) error { return c.syncSettings(ctx, name) })
}

// lockSettings lets one goroutine at a time work on a collection.
func (c *connection) lockSettings(name appstate.WAPatchName) (unlock func()) {
	mu := &c.settings[slices.Index(appstate.AllPatchNames[:], name)]
	mu.Lock()
	return mu.Unlock
}

// syncSettings brings a collection up to date, as far as the paces allow.
func (c *connection) syncSettings(ctx context.Context, name appstate.WAPatchName) error {
	defer c.lockSettings(name)()
	if key, err := c.link.device.AppStateKeys.GetLatestAppStateSyncKeyID(ctx); err != nil || key == nil {
		return err // its arrival calls for another fetch
	}
	failures, needed := failedFetchPace.of(string(name)), slices.Contains(neededSettings, name)
	wait := c.link.wait(failures)
	if wait > 0 && needed {
		return tooSoon(wait)
	} else if wait > 0 {
		return nil
	}
	err := c.fetchOrRepair(ctx, name, needed)
	if err == nil || ctx.Err() != nil {
		return err
	}
	c.link.spend(failures, 1)
	if !needed {
		return nil
	}
	return err
}

// fetchOrRepair tries the new patches, then the whole collection, then the phone's copy.
func (c *connection) fetchOrRepair(ctx context.Context, name appstate.WAPatchName, needed bool) error {
	l := c.link
	version, hash, err := l.settingsStore.GetAppStateVersion(ctx, string(name))
	if err != nil {
		return err
	}
	if version > 0 && (name != deletionsCollection || c.hasDeletionsUpTo(version)) {
		_, err := c.fetchPatches(ctx, name, appstate.HashState{Version: version, Hash: hash})
		if !errors.Is(err, errBrokenSettings) || name == appstate.WAPatchRegular { // nothing in that one is read
			return err
		}
	}
	whole := wholeFetchPace.of(string(name))
	if wait := l.wait(whole); wait > 0 {
		return tooSoon(wait)
	}
	if err := l.settingsStore.DeleteAppStateVersion(ctx, string(name)); err != nil {
		return err
	}
	arrived, err := c.fetchPatches(ctx, name, appstate.HashState{})
	if ctx.Err() != nil {
		return err
	}
	if arrived {
		l.spend(whole, 1)
	}
	if err != nil && needed {
		err = c.forgetVersion(ctx, name, err)
	}
	if errors.Is(err, errBrokenSettings) && needed && l.take(recoveryPace.of(string(name))) == nil {
		_, sendErr := c.client.SendPeerMessage(ctx, whatsmeow.BuildAppStateRecoveryRequest(name))
		return errors.Join(err, sendErr)
	}
	return err
}

// fetchPatches applies all that follows a state. It reports whether there was anything.
func (c *connection) fetchPatches(ctx context.Context, name appstate.WAPatchName, state appstate.HashState) (arrived bool, err error) {
	steps := c.client.DangerousInternals() //nolint:staticcheck // See the top of this file.
	whole := state.Version == 0
	var news []any
	for more := true; more; {
		patches, err := steps.FetchAppStatePatches(ctx, name, state.Version, whole && !arrived)
		if err != nil {
			return arrived, err
		}
		if patches.Snapshot == nil && len(patches.Patches) == 0 {
			break
		}
		arrived, more = true, patches.HasMorePatches
		next, err := steps.ApplyAppStatePatches(ctx, name, state, patches, whole, &news)
		switch {
		case errors.Is(err, appstate.ErrKeyNotFound):
			return true, err // whatsmeow asks the phone for the key
		case err != nil && next.Version > state.Version: // they added up, so the fault is this computer's
			return true, err
		case err != nil:
			return true, fmt.Errorf("%w: %w", errBrokenSettings, err)
		}
		state = next
	}
	c.takeSettings(name, state.Version, whole, news)
	return arrived, nil
}

// forgetVersion has a collection fetched whole again after a failure, which it returns.
// whatsmeow stores each version before what is in it.
func (c *connection) forgetVersion(ctx context.Context, name appstate.WAPatchName, cause error) error {
	return errors.Join(cause, c.link.settingsStore.DeleteAppStateVersion(ctx, string(name)))
}

// takeSettings acts on the events that brought a collection to a version. Of a
// whole collection, only the deletions are news.
func (c *connection) takeSettings(name appstate.WAPatchName, version uint64, whole bool, news []any) {
	if name == deletionsCollection {
		c.takeDeletions(version, news)
	}
	if whole {
		news = []any{&events.AppStateSyncComplete{Name: name, Version: version}}
	}
	for _, event := range news {
		c.handleUpdate(event)
	}
}

// receiveRecovery takes the phone's copy of a collection.
func (c *connection) receiveRecovery(r *waE2E.PeerDataOperationRequestResponseMessage) bool {
	for _, result := range r.GetPeerDataOperationResult() {
		if err := catchPanic(c.ctx, func(ctx context.Context) error { return c.applyRecovery(ctx, result) }); err != nil && c.ctx.Err() == nil {
			c.link.log.Warn("cannot use the phone's copy of the settings", "error", redact(err))
		}
	}
	return c.commit(func(context.Context) error { return nil })
}

func (c *connection) applyRecovery(ctx context.Context, result *waE2E.PeerDataOperationRequestResponseMessage_PeerDataOperationResult) error {
	snapshot, err := appstate.ParseRecovery(result.GetSyncdSnapshotFatalRecoveryResponse())
	name := appstate.WAPatchName(snapshot.GetCollectionName())
	if err != nil || !slices.Contains(neededSettings, name) {
		return err
	}
	defer c.lockSettings(name)()
	mutations, err := appstate.NewProcessor(c.link.device, c.client.Log).ProcessRecovery(ctx, snapshot)
	if err != nil {
		return err
	}
	var news []any
	steps := c.client.DangerousInternals() //nolint:staticcheck // As above.
	if err := steps.CollectEventsToDispatch(ctx, name, mutations, true, &news); err != nil {
		c.syncSoon(name)
		return c.forgetVersion(ctx, name, err)
	}
	c.takeSettings(name, snapshot.GetVersion().GetVersion(), true, news)
	c.link.refill(failedFetchPace.of(string(name)))
	c.syncSoon(name) // the copy may be older than the last patch
	return nil
}
