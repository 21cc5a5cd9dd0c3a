package waserver

import (
	"encoding/json"

	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waSyncAction"
	"go.mau.fi/whatsmeow/proto/waSyncdSnapshotRecovery"
)

// BreakSettings gives a collection a patch whose hash does not add up. Only the
// phone's own copy gets a client past it.
func (s *Server) BreakSettings(name appstate.WAPatchName) {
	defer s.lock().unlock()
	a := s.device.appState
	state := a.hashes[name]
	state.Hash[0]++
	a.hashes[name] = state
	s.changeSetting(name, &waSyncAction.SyncActionValue{}, "unknown", s.stanzaID())
}

// sendRecovery is the phone handing over its copy of a collection.
func (s *Server) sendRecovery(id string, name appstate.WAPatchName) {
	a := s.device.appState
	state := a.hashes[name]
	snapshot := &waSyncdSnapshotRecovery.SyncdSnapshotRecovery{
		Version: &waSyncdSnapshotRecovery.SyncdVersion{Version: &state.Version}, CollectionName: new(string(name)), CollectionLthash: state.Hash[:],
	}
	for _, m := range a.mutations[name] {
		snapshot.MutationRecords = append(snapshot.MutationRecords, &waSyncdSnapshotRecovery.SyncdPlainTextRecord{
			Value: &waSyncAction.SyncActionData{Index: must(json.Marshal(m.Index)), Value: m.Action, Version: &m.Version}, KeyID: a.keyID, Mac: m.ValueMAC,
		})
	}
	s.sendPeer(&waE2E.ProtocolMessage{
		Type: waE2E.ProtocolMessage_PEER_DATA_OPERATION_REQUEST_RESPONSE_MESSAGE.Enum(),
		PeerDataOperationRequestResponseMessage: &waE2E.PeerDataOperationRequestResponseMessage{
			PeerDataOperationRequestType: waE2E.PeerDataOperationRequestType_COMPANION_SYNCD_SNAPSHOT_FATAL_RECOVERY.Enum(),
			StanzaID:                     &id,
			PeerDataOperationResult: []*waE2E.PeerDataOperationRequestResponseMessage_PeerDataOperationResult{{
				SyncdSnapshotFatalRecoveryResponse: &waE2E.PeerDataOperationRequestResponseMessage_PeerDataOperationResult_SyncDSnapshotFatalRecoveryResponse{
					CollectionSnapshot: marshal(snapshot),
				},
			}},
		},
	})
}
