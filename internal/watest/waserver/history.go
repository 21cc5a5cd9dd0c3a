package waserver

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"slices"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waHistorySync"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/proto"
)

// historyChunk is how many messages go in one blob at linking.
const historyChunk = 5000

// A Past is a message that was on a phone before it linked the client.
type Past struct {
	From  Person
	Chat  Chat // by default the chat with From
	Text  string
	Proto *waE2E.Message        // in place of Text
	With  *waWeb.WebMessageInfo // what else the phone keeps of it: reactions, votes, or that it is a notice
	ID    string                // by default a new one
	At    time.Time             // by default a day ago, and a second after the one before

	Unread   bool
	OnDemand bool // handed over only when the client asks for older messages
}

// Remember puts messages in the phone's history and returns their ids.
func (p *Phone) Remember(past ...Past) (ids []string) {
	defer p.s.lock().unlock()
	start := time.Now().Add(-24*time.Hour - time.Duration(len(past))*time.Second)
	for _, m := range past {
		if m.Chat == nil {
			m.Chat = m.From
		}
		m.ID, m.Proto = cmp.Or(m.ID, newID()), cmp.Or(m.Proto, plainText(m.Text))
		m.At = cmp.Or(m.At, start.Add(time.Duration(len(p.past))*time.Second))
		p.past, ids = append(p.past, m), append(ids, m.ID)
		p.s.records[m.ID] = m.record()
	}
	return ids
}

func (m Past) record() *record {
	return &record{id: m.ID, chat: m.Chat.address(), at: m.At, from: m.From.phone(), body: m.Proto}
}

// HoldHistory keeps back the history of the next link until release is called,
// as a slow phone does.
func (s *Server) HoldHistory() (release func()) {
	defer s.lock().unlock()
	s.faults.holdHistory = true
	return func() {
		defer s.lock().unlock()
		held := s.faults.holdHistory
		s.faults.holdHistory = false
		if held && s.device != nil && s.device.appState != nil {
			s.sendHistory()
		}
	}
}

// firstSync is what the phone sends after the client's first login.
func (s *Server) firstSync() {
	d := s.device
	if d.appState != nil {
		return
	}
	d.appState = newAppState(d.owner)
	s.sendPeer(d.appState.keyShare())
	if !s.faults.holdHistory {
		s.sendHistory()
	}
}

// newestFirst returns the owner's past messages that match.
func (s *Server) newestFirst(match func(Past) bool) (past []Past) {
	for _, m := range slices.Backward(s.device.owner.past) {
		if match(m) {
			past = append(past, m)
		}
	}
	slices.SortStableFunc(past, func(a, b Past) int { return b.At.Compare(a.At) })
	return past
}

// sendHistory sends the push names and then the messages. The last chunk has
// progress 100, and there is one even if the phone has no messages.
func (s *Server) sendHistory() {
	past := s.newestFirst(func(m Past) bool { return !m.OnDemand })
	names, named := &waHistorySync.HistorySync{SyncType: waHistorySync.HistorySync_PUSH_NAME.Enum()}, map[*Phone]bool{}
	for _, m := range past {
		if p := m.From.phone(); !named[p] {
			named[p] = true
			names.Pushnames = append(names.Pushnames, &waHistorySync.Pushname{ID: new(p.PN.String()), Pushname: &p.Name})
		}
	}
	if len(past) > 0 {
		s.sendChunk(names, "")
	}
	chunks := max(1, (len(past)+historyChunk-1)/historyChunk)
	for i := range chunks {
		h := s.history(waHistorySync.HistorySync_RECENT, past[i*historyChunk:min((i+1)*historyChunk, len(past))])
		h.ChunkOrder, h.Progress = new(uint32(i+1)), new(uint32(100*(i+1)/chunks))
		s.sendChunk(h, "")
	}
}

func (s *Server) history(kind waHistorySync.HistorySync_HistorySyncType, past []Past) *waHistorySync.HistorySync {
	h := &waHistorySync.HistorySync{SyncType: &kind}
	chats, mapped := map[types.JID]*waHistorySync.Conversation{}, map[*Phone]bool{nil: true}
	for _, m := range past {
		jid := m.Chat.address()
		if chats[jid] == nil {
			chats[jid] = s.conversation(jid, m.At)
			h.Conversations = append(h.Conversations, chats[jid])
		}
		chat := chats[jid]
		web := s.webMessage(m.record())
		if m.With != nil {
			proto.Merge(web, m.With)
		}
		if web.MessageStubType != nil {
			web.Message = nil
		}
		chat.Messages = append(chat.Messages, &waHistorySync.HistorySyncMsg{Message: web})
		if m.Unread {
			*chat.UnreadCount++
		}
		for _, p := range []*Phone{m.From.phone(), s.phones[jid]} {
			if !mapped[p] {
				mapped[p] = true
				h.PhoneNumberToLidMappings = append(h.PhoneNumberToLidMappings,
					&waHistorySync.PhoneNumberToLIDMapping{PnJID: new(p.PN.String()), LidJID: new(p.LID.String())})
			}
		}
	}
	return h
}

func (s *Server) conversation(jid types.JID, latest time.Time) *waHistorySync.Conversation {
	chat := &waHistorySync.Conversation{ID: new(jid.String()), ConversationTimestamp: new(uint64(latest.Unix())), UnreadCount: new(uint32(0))}
	if g := s.group(jid); g != nil {
		chat.Name = new(g.name)
	} else {
		chat.PnJID = new(s.phones[jid].PN.String())
	}
	if t := s.timers[jid]; t.life > 0 {
		chat.EphemeralExpiration, chat.EphemeralSettingTimestamp = seconds(t.life), &t.set
	}
	return chat
}

// webMessage is a message as the owner's phone stores it.
func (s *Server) webMessage(r *record) *waWeb.WebMessageInfo {
	m := &waWeb.WebMessageInfo{
		Key:              &waCommon.MessageKey{ID: &r.id, RemoteJID: new(r.chat.String()), FromMe: new(r.from == s.device.owner)},
		Message:          r.body,
		MessageTimestamp: new(uint64(r.at.Unix())),
		MessageSecret:    r.body.GetMessageContextInfo().GetMessageSecret(),
		PushName:         &r.from.Name,
	}
	if toMany(r.chat) {
		m.Participant = new(r.from.LID.String())
	}
	return m
}

// sendChunk uploads history and tells the client where it is.
func (s *Server) sendChunk(h *waHistorySync.HistorySync, request string) {
	var packed bytes.Buffer
	w := must(zlib.NewWriterLevel(&packed, zlib.BestSpeed))
	must(w.Write(marshal(h)))
	must(0, w.Close())
	u, err := s.encryptFile(whatsmeow.MediaHistory, &packed)
	if err != nil && s.closed {
		return
	}
	must(0, err)
	notice := &waE2E.HistorySyncNotification{
		SyncType: waE2E.HistorySyncType(h.GetSyncType()).Enum(), ChunkOrder: h.ChunkOrder, Progress: h.Progress,
		DirectPath: new(s.publish(u.file)), MediaKey: u.key, FileSHA256: u.sum, FileEncSHA256: u.encSum, FileLength: &u.size,
	}
	if request != "" {
		notice.PeerDataRequestSessionID = &request
	}
	s.sendPeer(&waE2E.ProtocolMessage{Type: waE2E.ProtocolMessage_HISTORY_SYNC_NOTIFICATION.Enum(), HistorySyncNotification: notice})
}

// answerPeer is the owner's phone answering a request from the client.
func (s *Server) answerPeer(id string, request *waE2E.PeerDataOperationRequestMessage) {
	older := request.GetHistorySyncOnDemandRequest()
	if older != nil {
		s.stats.HistoryRequests++
	}
	broken := request.GetSyncdCollectionFatalRecoveryRequest()
	if broken != nil {
		s.stats.Recoveries++
	}
	if s.device.owner.asleep {
		return
	}
	if broken != nil {
		s.sendRecovery(id, appstate.WAPatchName(broken.GetCollectionName()))
	}
	if older != nil {
		s.sendOlder(id, older)
	}
	for _, wanted := range request.GetPlaceholderMessageResendRequest() {
		r := s.records[wanted.GetMessageKey().GetID()]
		if r == nil || !r.viaOwner {
			continue
		}
		s.sendPeer(&waE2E.ProtocolMessage{
			Type: waE2E.ProtocolMessage_PEER_DATA_OPERATION_REQUEST_RESPONSE_MESSAGE.Enum(),
			PeerDataOperationRequestResponseMessage: &waE2E.PeerDataOperationRequestResponseMessage{
				PeerDataOperationRequestType: request.PeerDataOperationRequestType,
				StanzaID:                     &id,
				PeerDataOperationResult: []*waE2E.PeerDataOperationRequestResponseMessage_PeerDataOperationResult{{
					PlaceholderMessageResendResponse: &waE2E.PeerDataOperationRequestResponseMessage_PeerDataOperationResult_PlaceholderMessageResendResponse{
						WebMessageInfoBytes: marshal(s.webMessage(r)),
					},
				}},
			},
		})
	}
}

// sendOlder sends the messages before the one that the client names.
func (s *Server) sendOlder(id string, request *waE2E.PeerDataOperationRequestMessage_HistorySyncOnDemandRequest) {
	jid, _ := types.ParseJID(request.GetChatJID())
	chat := s.chatAt(jid)
	if s.phones[chat] == nil && s.group(chat) == nil {
		return
	}
	past := s.newestFirst(func(m Past) bool { return m.Chat.address() == chat })
	before := time.Unix(request.GetOldestMsgTimestampMS(), 0) // seconds, whatever the name says
	if i := slices.IndexFunc(past, func(m Past) bool { return m.ID == request.GetOldestMsgID() }); i >= 0 {
		past = past[i+1:]
	} else {
		past = slices.DeleteFunc(past, func(m Past) bool { return !m.At.Before(before) })
	}
	count := min(len(past), max(0, int(request.GetOnDemandMsgCount())))
	h := s.history(waHistorySync.HistorySync_ON_DEMAND, past[:count])
	if count == 0 {
		h.Conversations = append(h.Conversations, s.conversation(chat, before))
	}
	h.Conversations[0].EndOfHistoryTransferType = waHistorySync.Conversation_COMPLETE_BUT_MORE_MESSAGES_REMAIN_ON_PRIMARY.Enum()
	if count == len(past) {
		h.Conversations[0].EndOfHistoryTransferType = waHistorySync.Conversation_COMPLETE_AND_NO_MORE_MESSAGE_REMAIN_ON_PRIMARY.Enum()
	}
	s.sendChunk(h, id)
}
