package waserver

import (
	"strconv"
	"time"

	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waSyncAction"
	"go.mau.fi/whatsmeow/types"
)

// DeleteForMe deletes a message on the owner's phone alone. The client hears of
// it through app state, after all that is queued for it.
func (s *Server) DeleteForMe(in Chat, author Person, id string) {
	defer s.lock().unlock()
	fromMe, participant := "0", "0"
	if author.phone() == s.device.owner {
		fromMe = "1"
	} else if in.address().Server == types.GroupServer {
		participant = author.phone().LID.String()
	}
	s.changeSetting(appstate.WAPatchRegularHigh,
		&waSyncAction.SyncActionValue{DeleteMessageForMeAction: &waSyncAction.DeleteMessageForMeAction{DeleteMedia: new(true)}},
		appstate.IndexDeleteMessageForMe, in.address().String(), id, fromMe, participant)
}

// ClearChat empties a chat on the owner's phone, up to the time of its last message
// there. The range may name later messages too.
func (s *Server) ClearChat(in Chat, last time.Time, also ...string) {
	defer s.lock().unlock()
	s.changeSetting(appstate.WAPatchRegularHigh,
		&waSyncAction.SyncActionValue{ClearChatAction: &waSyncAction.ClearChatAction{MessageRange: s.messageRange(in, last, also)}},
		appstate.IndexClearChat, in.address().String(), "1", "0")
}

// DeleteChat is ClearChat that also takes the chat off the phone's list.
func (s *Server) DeleteChat(in Chat, last time.Time, also ...string) {
	defer s.lock().unlock()
	s.changeSetting(appstate.WAPatchRegularHigh,
		&waSyncAction.SyncActionValue{DeleteChatAction: &waSyncAction.DeleteChatAction{MessageRange: s.messageRange(in, last, also)}},
		appstate.IndexDeleteChat, in.address().String(), "1")
}

func (s *Server) messageRange(in Chat, last time.Time, ids []string) *waSyncAction.SyncActionMessageRange {
	span := &waSyncAction.SyncActionMessageRange{LastMessageTimestamp: new(last.Unix())}
	for _, id := range ids {
		author := s.records[id].from
		key := &waCommon.MessageKey{RemoteJID: new(in.address().String()), ID: &id, FromMe: new(author == s.device.owner)}
		if in.address().Server == types.GroupServer {
			key.Participant = new(author.LID.String())
		}
		span.Messages = append(span.Messages, &waSyncAction.SyncActionMessage{Key: key})
	}
	return span
}

// TouchSettings changes something in a collection that means nothing to the client.
func (s *Server) TouchSettings(name appstate.WAPatchName) {
	defer s.lock().unlock()
	s.changeSetting(name, &waSyncAction.SyncActionValue{}, "unknown", strconv.Itoa(s.next()))
}

func (s *Server) changeSetting(name appstate.WAPatchName, value *waSyncAction.SyncActionValue, index ...string) {
	version := s.device.appState.apply(appstate.PatchInfo{Type: name, Mutations: []appstate.MutationInfo{{Index: index, Version: 3, Value: value}}})
	s.notify("server_sync", nil, el("collection", attrs{"name": string(name), "version": version}))
}
