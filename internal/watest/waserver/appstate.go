package waserver

import (
	"context"
	"strconv"
	"strings"

	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waServerSync"
	"go.mau.fi/whatsmeow/proto/waSyncAction"
	"go.mau.fi/whatsmeow/store"
	waLog "go.mau.fi/whatsmeow/util/log"
	"google.golang.org/protobuf/proto"
)

type contact struct {
	phone *Phone
	name  string
}

// SaveContact puts a person in the phone's address book. A linked client gets
// it through app state, at linking or now.
func (p *Phone) SaveContact(who Person, name string) {
	s := p.s
	defer s.lock().unlock()
	c := contact{who.phone(), name}
	p.contacts = append(p.contacts, c)
	if d := s.device; d != nil && d.owner == p && d.appState != nil {
		version := d.appState.apply(contactPatch(c))
		s.notify("server_sync", nil, el("collection", attrs{"name": string(appstate.WAPatchCriticalUnblockLow), "version": version}))
	}
}

func contactPatch(contacts ...contact) appstate.PatchInfo {
	patch := appstate.PatchInfo{Type: appstate.WAPatchCriticalUnblockLow}
	// EncodePatch miscounts a patch that sets one index twice.
	latest := map[*Phone]string{}
	for _, c := range contacts {
		latest[c.phone] = c.name
	}
	for p, name := range latest {
		first, _, _ := strings.Cut(name, " ")
		patch.Mutations = append(patch.Mutations, appstate.MutationInfo{
			Index:   []string{appstate.IndexContact, p.PN.String()},
			Version: 2,
			Value: &waSyncAction.SyncActionValue{ContactAction: &waSyncAction.ContactAction{
				FullName: &name, FirstName: &first, LidJID: new(p.LID.String()),
			}},
		})
	}
	return patch
}

// appState is the account's settings, as patches under a key that the phone
// shares with the client. It is its own store for whatsmeow's patch codec.
type appState struct {
	store.AppStateSyncKeyStore // nil: the methods that the codec never calls
	store.AppStateStore

	keyID, key []byte
	codec      *appstate.Processor
	macs       map[string][]byte
	hashes     map[appstate.WAPatchName]appstate.HashState
	patches    map[appstate.WAPatchName][]node
	mutations  map[appstate.WAPatchName][]appstate.Mutation
}

func newAppState(p *Phone) *appState {
	a := &appState{
		keyID: random(6), key: random(32), macs: map[string][]byte{},
		hashes: map[appstate.WAPatchName]appstate.HashState{}, patches: map[appstate.WAPatchName][]node{},
		mutations: map[appstate.WAPatchName][]appstate.Mutation{},
	}
	a.codec = appstate.NewProcessor(&store.Device{AppStateKeys: a, AppState: a}, waLog.Noop)
	a.apply(appstate.BuildSettingPushName(p.Name))
	if len(p.contacts) > 0 {
		a.apply(contactPatch(p.contacts...))
	}
	return a
}

func (a *appState) keyShare() *waE2E.ProtocolMessage {
	return &waE2E.ProtocolMessage{
		Type: waE2E.ProtocolMessage_APP_STATE_SYNC_KEY_SHARE.Enum(),
		AppStateSyncKeyShare: &waE2E.AppStateSyncKeyShare{Keys: []*waE2E.AppStateSyncKey{{
			KeyID: &waE2E.AppStateSyncKeyId{KeyID: a.keyID},
			KeyData: &waE2E.AppStateSyncKeyData{
				KeyData: a.key, Timestamp: new(now()), Fingerprint: &waE2E.AppStateSyncKeyFingerprint{RawID: new(uint32(1))},
			},
		}}},
	}
}

// apply adds a patch and returns its collection's new version.
func (a *appState) apply(info appstate.PatchInfo) uint64 {
	before, patch := a.hashes[info.Type], new(waServerSync.SyncdPatch)
	must(0, proto.Unmarshal(must(a.codec.EncodePatch(inMemory, a.keyID, before, info)), patch))
	patch.Version = &waServerSync.SyncdVersion{Version: new(before.Version + 1)}
	a.patches[info.Type] = append(a.patches[info.Type], leaf("patch", marshal(patch)))
	// Only decoding gives the hash that the next patch builds on.
	mutations, after, err := a.codec.DecodePatches(inMemory, &appstate.PatchList{Name: info.Type, Patches: []*waServerSync.SyncdPatch{patch}}, before, true)
	a.hashes[info.Type] = must(after, err)
	a.mutations[info.Type] = append(a.mutations[info.Type], mutations...)
	return after.Version
}

func (s *Server) settingsQuery(iq node) node {
	wanted := children(iq, "sync")
	s.stats.SettingsFetches++
	if attr(wanted[0], "return_snapshot") == "true" && len(s.device.appState.patches[appstate.WAPatchName(attr(wanted[0], "name"))]) > 0 {
		s.stats.WholeFetches++
	}
	if s.faults.failSettings {
		return refusal(iq, 500, "internal-server-error")
	}
	return result(iq, s.device.appState.since(wanted))
}

// since answers a request for the patches after given versions.
func (a *appState) since(wanted []node) node {
	var collections []node
	for _, c := range wanted {
		all := a.patches[appstate.WAPatchName(attr(c, "name"))]
		from, _ := strconv.ParseUint(attr(c, "version"), 10, 31)
		collections = append(collections, el("collection", attrs{"name": attr(c, "name"), "version": len(all)},
			el("patches", nil, all[min(int(from), len(all)):]...)))
	}
	return el("sync", nil, collections...)
}

func (a *appState) GetAppStateSyncKey(context.Context, []byte) (*store.AppStateSyncKey, error) {
	return &store.AppStateSyncKey{Data: a.key}, nil
}

func (a *appState) PutAppStateVersion(context.Context, string, uint64, [128]byte) error { return nil }

func (a *appState) DeleteAppStateMutationMACs(context.Context, string, [][]byte) error { return nil }

func (a *appState) PutAppStateMutationMACs(_ context.Context, _ string, _ uint64, macs []store.AppStateMutationMAC) error {
	for _, mac := range macs {
		a.macs[string(mac.IndexMAC)] = mac.ValueMAC
	}
	return nil
}

func (a *appState) GetAppStateMutationMAC(_ context.Context, _ string, index []byte) ([]byte, error) {
	return a.macs[string(index)], nil
}
