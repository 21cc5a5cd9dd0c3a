package waclient

import (
	"cmp"
	"compress/flate"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waHistorySync"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	// historyFolder holds a file for each chunk that the phone has announced,
	// until the chunk is imported. The phone announces it only once.
	historyFolder = "history"
	chunkSuffix   = ".chunk"

	historyBatch = 1000           // messages in a call of the handler: one short transaction
	historyQuiet = time.Minute    // the phone does not always say that it has finished
	historySlack = 24 * time.Hour // how far this computer's clock may be behind
	historyPage  = 50             // what WhatsApp Web asks for at a time
)

// RequestHistory asks the phone for the messages before oldest. It returns once
// they have gone through Handler.History. A phone that is off never answers, so
// ctx should have a deadline.
func (l *Link) RequestHistory(ctx context.Context, oldest chat.Message) error {
	c, err := l.await(ctx)
	if err != nil {
		return err
	}
	if err := l.take(historyPace, paceOfPage(oldest)); err != nil {
		return fmt.Errorf("cannot ask the phone for earlier messages: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answered := l.historyAnswers.expect(ctx, func(chats []chat.Address) bool {
		return len(chats) == 0 || slices.ContainsFunc(chats, oldest.Chat.Is)
	})
	request := c.client.BuildHistorySyncRequest(&types.MessageInfo{
		Chat:      wireJID(oldest.Chat),
		IsFromMe:  oldest.FromMe,
		ID:        oldest.ID,
		Timestamp: oldest.Time,
	}, historyPage)
	if _, err := c.client.SendPeerMessage(ctx, request); err != nil {
		return fmt.Errorf("cannot ask the phone for earlier messages: %w", err)
	}
	select {
	case <-answered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// MayRequestHistory reports whether RequestHistory would ask, or has asked too often.
func (l *Link) MayRequestHistory(oldest chat.Message) bool {
	return l.wait(historyPace, paceOfPage(oldest)) == 0
}

func paceOfPage(oldest chat.Message) pace {
	return pagePace.of(MessageID(string(oldest.Chat.JID) + oldest.ID))
}

// receiveHistory files the announcement of a chunk for importHistory.
func (c *connection) receiveHistory(id string, n *waE2E.HistorySyncNotification) bool {
	folder := c.link.dir.Join(historyFolder)
	name := fmt.Sprintf("%020d-%s%s", time.Now().UnixNano(), MessageID(id), chunkSuffix)
	ok := c.commitOrKeep(func(context.Context) error {
		data, err := proto.Marshal(&waWeb.WebMessageInfo{
			Key:     &waCommon.MessageKey{ID: &id},
			Message: &waE2E.Message{ProtocolMessage: &waE2E.ProtocolMessage{HistorySyncNotification: n}},
		})
		if err != nil {
			return err
		}
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		if err := config.SyncDir(string(c.link.dir)); err != nil {
			return err
		}
		defer signal(c.link.chunkFiled)
		return config.WriteFile(filepath.Join(folder, name), data)
	})
	// If this receipt is lost, the worst is that the phone sends the chunk again.
	_ = c.client.SendProtocolMessageReceipt(c.ctx, id, types.ReceiptTypeHistorySync)
	return ok
}

// importHistory imports filed chunks until the connection ends.
func (c *connection) importHistory() {
	l := c.link
	retry := newRetryDelay()
	for {
		if err := c.importChunks(); err != nil {
			if c.ctx.Err() != nil {
				return
			}
			l.log.Warn("cannot import history yet", "error", redact(err))
			backoff.Sleep(c.ctx, retry.Next())
			continue
		}
		retry.Reset()
		c.clearFault(historyFault)
		var quiet <-chan time.Time
		if l.currentRecord().Syncing {
			quiet = time.After(historyQuiet)
		}
		select {
		case <-l.chunkFiled:
		case <-quiet:
			l.updateRecord(func(r *record) { r.Syncing, r.SyncPercent = false, 100 })
		case <-c.ctx.Done():
			return
		}
	}
}

// importChunks tries every filed chunk, so that a bad one holds up no other.
func (c *connection) importChunks() error {
	folder := c.link.dir.Join(historyFolder)
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, f := range files {
		if path := filepath.Join(folder, f.Name()); filepath.Ext(path) == chunkSuffix {
			chunkErr := c.tryChunk(path)
			err = cmp.Or(err, chunkErr)
			if err == nil { // a later chunk's progress does not count while an earlier one is missing
				c.link.updateRecord(func(r *record) { r.progress(c.imported) })
			}
		}
	}
	return err
}

// tryChunk imports a chunk, unless it has failed too often of late.
func (c *connection) tryChunk(path string) error {
	failures := chunkPace.of(filepath.Base(path))
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if err := c.link.take(failures); err != nil { // first, so that one that ends the process counts too
		return err
	}
	err := catchPanic(c.ctx, func(ctx context.Context) error { return c.importChunk(ctx, path) })
	if err == nil {
		c.link.refill(failures)
	}
	return err
}

func (c *connection) importChunk(ctx context.Context, path string) error {
	l := c.link
	data, err := os.ReadFile(path)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	var filed waWeb.WebMessageInfo
	if err := proto.Unmarshal(data, &filed); err != nil || filed.GetMessage().GetProtocolMessage().GetHistorySyncNotification() == nil {
		l.log.Warn("a history file is damaged and was dropped", "file", path)
		return os.Remove(path)
	}
	n := filed.GetMessage().GetProtocolMessage().GetHistorySyncNotification()
	chunk := &waHistorySync.HistorySync{}
	if n.GetDirectPath() != "" || n.InitialHistBootstrapInlinePayload != nil { // else the phone has nothing to give
		chunk, err = c.client.DownloadHistorySync(ctx, n, true)
	}
	switch {
	case expired(err):
		if err := l.take(expiredPace); err != nil {
			return err
		}
		l.log.Info("a chunk of history has expired; asking the phone for it again")
		if err := c.client.SendHistorySyncServerErrorReceipt(ctx, filed.GetKey().GetID(), n.GetMediaKey()); err != nil {
			return err
		}
		return os.Remove(path)
	case isCorrupt(err):
		l.log.Warn("a chunk of history is unreadable and was dropped", "error", redact(err))
		return os.Remove(path)
	case err != nil:
		return err
	}

	chats, err := c.handChunk(ctx, chunk)
	if err != nil && ctx.Err() == nil {
		l.change(func() { l.faults[historyFault] = err })
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if err := l.gate.Sync(); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	if n.GetSyncType() == waE2E.HistorySyncType_ON_DEMAND || chunk.GetSyncType() == waHistorySync.HistorySync_ON_DEMAND {
		l.historyAnswers.deliver(chats)
	} else {
		c.imported = max(c.imported, int(min(max(n.GetProgress(), chunk.GetProgress()), 100)))
	}
	// WhatsApp drops the encrypted copy by itself in time, should this fail.
	_ = c.client.DeleteMedia(ctx, whatsmeow.MediaHistory, n.GetDirectPath(), n.GetFileEncSHA256(), n.GetEncHandle())
	return nil
}

// progress records how far the sync after a pairing has come.
func (r *record) progress(percent int) {
	if r.Syncing {
		r.SyncPercent = max(r.SyncPercent, percent)
		r.Syncing = r.SyncPercent < 100 || !r.AddressBook
	}
}

// isCorrupt reports whether a download arrived whole but cannot be used.
func isCorrupt(err error) bool {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	return corrupt || isAny(err, whatsmeow.ErrInvalidMediaHMAC, whatsmeow.ErrInvalidMediaSHA256,
		whatsmeow.ErrInvalidUnencryptedMediaSHA256, zlib.ErrHeader, zlib.ErrChecksum, proto.Error)
}

// handChunk gives the handler everything in a chunk, and returns its chats.
func (c *connection) handChunk(ctx context.Context, chunk *waHistorySync.HistorySync) ([]chat.Address, error) {
	if err := c.report(ctx, c.link.people.inChunk(ctx, chunk)); err != nil {
		return nil, err
	}
	var (
		d     = c.decoder()
		chats []chat.Address
		batch []chat.History
		size  int
	)
	for i, conversation := range chunk.GetConversations() {
		chunk.Conversations[i] = nil // a chunk can be large, so each part is let go when it is done
		about := c.link.people.conversation(ctx, conversation)
		if about.Address.IsZero() {
			continue
		}
		if chunk.GetSyncType() != waHistorySync.HistorySync_INITIAL_BOOTSTRAP && conversation.GetUnreadCount() == 0 ||
			chunk.GetSyncType() == waHistorySync.HistorySync_ON_DEMAND {
			about.Unread, about.Flagged = nil, false // later chunks do not repeat the count
		}
		chats = append(chats, about.Address)
		// The first round also takes a chat without messages.
		for rest, first := conversation.GetMessages(), true; first || len(rest) > 0; first = false {
			n := min(len(rest), historyBatch-size)
			batch = append(batch, chat.History{Chat: about, Messages: d.decodeHistory(ctx, parseJID(conversation.GetID()), about.Address, rest[:n])})
			rest = rest[n:]
			size += max(n, 1)
			if size >= historyBatch {
				if err := c.handler.History(ctx, batch); err != nil {
					return nil, err
				}
				batch, size = nil, 0
			}
		}
	}
	if len(batch) == 0 {
		return chats, nil
	}
	return chats, c.handler.History(ctx, batch)
}

// inChunk returns what a chunk says of people's names.
func (d directory) inChunk(ctx context.Context, chunk *waHistorySync.HistorySync) []chat.Update {
	var updates []chat.Update
	for _, pair := range chunk.GetPhoneNumberToLidMappings() {
		if a := d.address(ctx, parseJID(pair.GetPnJID()), parseJID(pair.GetLidJID())); a.JID.IsNumber() && a.LID != "" {
			updates = append(updates, chat.Update{Address: a})
		}
	}
	for _, name := range chunk.GetPushnames() {
		if a := d.address(ctx, parseJID(name.GetID())); !a.IsZero() {
			updates = append(updates, chat.Update{Address: a, PushName: pushName(name.GetPushname())})
		}
	}
	return updates
}

func (d directory) conversation(ctx context.Context, c *waHistorySync.Conversation) chat.Update {
	j := parseJID(c.GetID())
	if j.IsBot() {
		return chat.Update{}
	}
	u := chat.Update{
		Address: d.address(ctx, j, parseJID(c.GetPnJID()), parseJID(c.GetLidJID())),
		Name:    valid(c.GetName()),
		Unread:  new(int(c.GetUnreadCount())),
		Flagged: c.GetMarkedAsUnread(),
	}
	if c.GetEphemeralExpiration() > 0 {
		u.Timer = &chat.Timer{After: seconds(c.GetEphemeralExpiration()), SetAt: notInFuture(time.Unix(c.GetEphemeralSettingTimestamp(), 0))}
	}
	return u
}

// notInFuture clamps a time from a phone whose clock was wrong. A message dated
// years ahead would stay its chat's newest until then.
func notInFuture(t time.Time) time.Time {
	if now := time.Now(); t.After(now.Add(historySlack)) {
		return time.Unix(now.Unix(), 0)
	}
	return t
}

// decodeHistory decodes messages from the history of one chat.
func (d decoder) decodeHistory(ctx context.Context, j types.JID, in chat.Address, entries []*waHistorySync.HistorySyncMsg) []chat.Message {
	messages := make([]chat.Message, 0, len(entries))
	for _, entry := range entries {
		e, ok := d.fromPhone(j, entry.GetMessage())
		if !ok {
			continue
		}
		e.Info.Timestamp = notInFuture(e.Info.Timestamp)
		if !in.IsGroup() { // the conversation may know a name that is not on record
			e.Info.RecipientAlt = jidOf(in.JID)
			if j.Server != types.HiddenUserServer {
				e.Info.RecipientAlt = jidOf(in.LID)
			}
			e.Info.SenderAlt = e.Info.RecipientAlt
		}
		if m, unwanted := d.envelope(ctx, &e.Info); unwanted == "" {
			m, _ = d.decode(ctx, m, e)
			if m.Kind != "" {
				messages = append(messages, m)
				messages = append(messages, d.responsesIn(ctx, entry.GetMessage(), m)...)
			}
		}
	}
	return messages
}
