package waclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/backoff"
)

// A linked device gets every message of the account. Of those in a chat that is
// not kept, nothing stays behind: no secret, no entry in the decryption buffer,
// and no line in the log.

// tidyEvery is how often counts are logged, and how long the secrets of a chat
// may outlast the right to keep them.
const tidyEvery = time.Hour

// keeps reports whether a message from sender in a chat may leave a trace.
func (l *Link) keeps(ctx context.Context, in, sender types.JID) bool {
	if in.IsBroadcastList() && !l.people.isSelf(sender) {
		in = sender // as the phone shows it
	}
	address, keeps := l.people.address(ctx, in), l.keepsChat.Load()
	return keeps != nil && !address.IsZero() && (*keeps)(address)
}

// secrets is whatsmeow's store of the keys that seal votes and edits, for the
// chats that are kept.
type secrets struct {
	store.MsgSecretStore
	link *Link
}

func (s secrets) PutMessageSecret(ctx context.Context, in, sender types.JID, id types.MessageID, secret []byte) error {
	if bytes.Equal(secret, s.link.secret(id)) || !s.link.keeps(ctx, in, sender) {
		return nil
	}
	return s.MsgSecretStore.PutMessageSecret(ctx, in, sender, id, secret)
}

func (s secrets) PutMessageSecrets(ctx context.Context, inserts []store.MessageSecretInsert) error {
	kept := map[[2]types.JID]bool{}
	return s.MsgSecretStore.PutMessageSecrets(ctx, slices.DeleteFunc(inserts, func(insert store.MessageSecretInsert) bool {
		key := [2]types.JID{insert.Chat, insert.Sender}
		if _, asked := kept[key]; !asked {
			kept[key] = s.link.keeps(ctx, insert.Chat, insert.Sender)
		}
		return !kept[key]
	}))
}

// GetMessageSecret needs no row for a message that we sent, whose secret follows from its id.
func (s secrets) GetMessageSecret(ctx context.Context, in, sender types.JID, id types.MessageID) ([]byte, types.JID, error) {
	secret, author, err := s.MsgSecretStore.GetMessageSecret(ctx, in, sender, id)
	if err == nil && secret == nil && s.link.people.isSelf(sender) {
		return s.link.secret(id), sender, nil
	}
	return secret, author, err
}

// secretsOwner tells apart the rows of whatsmeow_message_secrets as far as keeps does.
const secretsOwner = `chat_jid, iif(chat_jid LIKE '%@broadcast', sender_jid, '')`

// clearSecrets deletes the secrets of the chats that are not kept.
func (l *Link) clearSecrets(ctx context.Context) error {
	owners, err := l.secretOwners(ctx)
	if err != nil {
		return err
	}
	unkept := slices.DeleteFunc(owners, func(owner [2]string) bool {
		return l.keeps(ctx, parseJID(owner[0]), parseJID(owner[1]))
	})
	if len(unkept) == 0 || ctx.Err() != nil { // a look-up that was cut short proves nothing
		return ctx.Err()
	}
	list, err := json.Marshal(unkept)
	if err != nil {
		return err
	}
	_, err = l.keys.db.ExecContext(ctx, `DELETE FROM whatsmeow_message_secrets
		WHERE (`+secretsOwner+`) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))`, string(list))
	if err != nil {
		return err
	}
	return l.keys.scrub(ctx)
}

func (l *Link) secretOwners(ctx context.Context) ([][2]string, error) {
	rows, err := l.keys.db.QueryContext(ctx, `SELECT DISTINCT `+secretsOwner+` FROM whatsmeow_message_secrets`)
	if err != nil {
		return nil, err
	}
	var owners [][2]string
	for err == nil && rows.Next() {
		var owner [2]string
		err = rows.Scan(&owner[0], &owner[1])
		owners = append(owners, owner)
	}
	return owners, errors.Join(err, rows.Err(), rows.Close())
}

// keepSecretsClear runs until the connection ends.
func (c *connection) keepSecretsClear() {
	for ok := true; ok; ok = backoff.Sleep(c.ctx, tidyEvery) {
		c.jobs.add("clear the secrets of chats that are not kept", c.link.clearSecrets)
	}
}

// skipCounts counts, by reason, the messages that get no line of their own in the log.
type skipCounts struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *skipCounts) add(why string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[why]++
}

// report logs the counts every tidyEvery, and once more when ctx ends.
func (t *skipCounts) report(ctx context.Context, log *slog.Logger) {
	for running := true; running; {
		running = backoff.Sleep(ctx, tidyEvery)
		t.mu.Lock()
		counts := t.counts
		t.counts = nil
		t.mu.Unlock()
		for _, why := range slices.Sorted(maps.Keys(counts)) {
			log.Info("not forwarded", "why", why, "count", counts[why])
		}
	}
}

// countInstead counts a message that cannot be read, if its chat is not kept. It
// reports whether it has, in which case nothing is to be logged.
func (c *connection) countInstead(in, sender types.JID) bool {
	if c.link.keeps(c.ctx, in, sender) {
		return false
	}
	c.link.unlogged.add("unreadable, in a chat that is not kept")
	return true
}
