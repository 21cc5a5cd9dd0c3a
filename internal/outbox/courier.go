package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

const (
	// EditWindow is how long phones accept an edit of a message.
	EditWindow = 15 * time.Minute
	// attemptTime bounds the wait for WhatsApp's acknowledgement, since sends
	// share one lock. An upload gets more, by slowestUpload bytes a second.
	attemptTime   = 20 * time.Second
	slowestUpload = 20_000
	// The pause between attempts doubles from firstPause to longestPause.
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// haltedPause is the longest while halted or unlinked, when looking again costs one stat.
	haltedPause = time.Second
	// maxAttempts on a working link keeps one message that can never go from
	// blocking its chat for good. Attempts that an outage cut short do not count.
	maxAttempts = 30
	// copyLife is how long a phone that was off may still ask for a message again.
	copyLife = 7 * 24 * time.Hour
)

// Run sends what is posted until ctx ends. Each chat has its own courier, so an
// upload to one does not hold up a prompt to another.
func (o *Outbox) Run(ctx context.Context) {
	var couriers sync.WaitGroup
	defer couriers.Wait()
	busy := map[store.Key]bool{}
	idle := make(chan store.Key)
	for {
		posted := o.posted.Next()
		var chats []store.Key
		var retry <-chan time.Time
		if err := o.db.View(func(tx *store.Tx) (err error) { chats, err = tx.UnsentChats(); return err }); err != nil {
			o.log.Error("cannot read the outbox", "err", err)
			retry = time.After(longestPause)
		}
		for _, to := range chats {
			if !busy[to] {
				busy[to] = true
				couriers.Go(func() {
					o.carry(ctx, to)
					select {
					case idle <- to:
					case <-ctx.Done():
					}
				})
			}
		}
		select {
		case <-posted:
		case <-retry:
		case to := <-idle:
			delete(busy, to)
		case <-ctx.Done():
			return
		}
	}
}

// carry sends a chat's messages in order, until there are none.
func (o *Outbox) carry(ctx context.Context, key store.Key) {
	retry := backoff.Delay{First: firstPause}
	attempts := 0
	for ctx.Err() == nil {
		more, err := o.sendNext(ctx, key, &attempts)
		if err == nil {
			if !more {
				return
			}
			retry.Reset()
			attempts = 0
			continue
		}
		retry.Longest = longestPause
		if attempts == 0 {
			retry.Longest = haltedPause
		}
		backoff.Sleep(ctx, retry.Next())
	}
}

// sendNext makes one attempt at a chat's first message. An error means that the
// message is still first.
func (o *Outbox) sendNext(ctx context.Context, key store.Key, attempts *int) (more bool, err error) {
	if err := o.link.WaitReady(ctx); err != nil {
		return true, err
	}
	if err := o.gate.Policy().Halted(); err != nil {
		return true, err
	}
	var send store.Send
	var to store.Peer
	var refusal error
	err = o.db.View(func(tx *store.Tx) (err error) {
		send, more, err = tx.NextSend(key)
		if err != nil || !more {
			return err
		}
		if to, err = tx.Peer(key); err != nil {
			return err
		}
		refusal, err = o.check(tx, send, to)
		return err
	})
	if !more || err != nil {
		return more, err
	}
	if refusal != nil {
		return true, o.finish(ctx, send, to, waclient.Sent{}, chat.AsError(refusal))
	}

	limit := attemptTime
	if file := send.Content.File; file != nil {
		limit += time.Duration(file.Size/slowestUpload) * time.Second
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	sent, err := o.link.Send(bounded, to.Address, send.MessageID, *send.Content, to.Timer, func(people []chat.Address) error {
		err := o.permit(send, to.Address, people)
		if chat.NotAllowed.Is(err) {
			o.learn(to.Address, people)
		}
		return err
	})
	if errors.As(err, new(waclient.OutreachError)) {
		o.bar(send)
	}
	failure, final := errors.AsType[*chat.Error](err)
	if err != nil && (!final || failure.Code == chat.NotLinked) {
		if ctx.Err() == nil && o.link.Status().Ready {
			*attempts++
		}
		if *attempts < maxAttempts {
			o.log.Info("send will be tried again", "to", to.Address, "id", send.MessageID, "err", err)
			return true, err
		}
		failure = chat.AsError(fmt.Errorf("WhatsApp did not confirm it in %d attempts: %w", maxAttempts, err))
	}
	return true, o.finish(ctx, send, to, sent, failure)
}

// learn tells the archive who is really in a chat, so that the next letter for it
// is judged rightly when it is posted.
func (o *Outbox) learn(in chat.Address, people []chat.Address) {
	if err := o.db.Update(func(tx *store.Tx) error { return tx.AddPeople(in, people) }); err != nil {
		o.log.Warn("cannot record who is in a chat", "chat", in, "err", err)
	}
}

// check refuses what WhatsApp need not be troubled with.
func (o *Outbox) check(tx *store.Tx, send store.Send, to store.Peer) (refusal, err error) {
	if err := o.gate.Policy().MayWrite(to.Address).Err(); err != nil && !isApproved(send.Purpose) {
		return err, nil
	}
	return o.checkOutreach(tx, to)
}

// finish takes a message out of the line, and archives and audits it. While the
// disk fails it keeps trying, since to give up would be to send the message again.
func (o *Outbox) finish(ctx context.Context, send store.Send, to store.Peer, sent waclient.Sent, failure *chat.Error) error {
	record := func(tx *store.Tx) error {
		tx.OnCommit(o.finished.Fire)
		if err := tx.FinishSend(send.ID, failure); err != nil {
			return err
		}
		if failure == nil {
			return errors.Join(keepCopy(tx, send, to, sent), o.archive(tx, send, to, sent))
		}
		// Whoever posted it may have been told "queued", or never have waited.
		if isApproved(send.Purpose) || rules[send.Purpose].fromModel && !o.isAwaited(send.MessageID) {
			return o.Warn(tx, "unsent "+string(to.Address.JID), time.Now().Add(-time.Minute),
				fmt.Sprintf("A message to %s was not sent: %s", markup.Line(to.Label(), 60), failure.Message))
		}
		return nil
	}
	for err := o.db.Update(record); err != nil; err = o.db.Update(record) {
		o.log.Error("cannot record a send", "id", send.MessageID, "err", err)
		if !backoff.Sleep(ctx, longestPause) {
			return err
		}
	}
	if file := send.Content.File; file != nil && o.db.Sync() == nil { // until then a power cut could bring the send back
		_ = os.Remove(file.Path) // the sweep of the spool gets what this misses
	}
	audit := []any{"to", to.Address, "id", send.MessageID, "kind", send.Content.Kind, "purpose", send.Purpose}
	if failure != nil {
		o.log.Warn("not sent", append(audit, "why", failure)...)
	} else {
		o.log.Info("sent", audit...)
	}
	return nil
}

// keepCopy keeps what was sent for a phone that cannot decrypt it, but no longer
// than the chat keeps its messages.
func keepCopy(tx *store.Tx, send store.Send, to store.Peer, sent waclient.Sent) error {
	of := send.MessageID
	if send.Content.Kind == chat.Edit {
		of = send.Content.Target.ID
	}
	return tx.KeepCopy(send.ID, sent.Copy, of, sent.Time.Add(min(cmp.Or(to.Timer.After, copyLife), copyLife)))
}

// Copy returns the copy of a message that went to this chat, or nil.
func (o *Outbox) Copy(to, _ chat.Address, id string) (sent []byte, err error) {
	err = o.db.View(func(tx *store.Tx) error {
		send, found, err := tx.Send(id)
		if !found {
			return err
		}
		in, err := tx.Peer(send.Chat)
		if err == nil && in.Address.Is(to) {
			sent, err = tx.Copy(send.ID)
		}
		return err
	})
	return sent, err
}

// MayResend reports whether someone who asks for a message again may hear it now.
func (o *Outbox) MayResend(to, requester chat.Address, id string) bool {
	if o.gate.Policy().IsSelf(requester) {
		return true
	}
	return o.db.View(func(tx *store.Tx) error {
		send, found, err := tx.Send(id)
		if !found {
			return cmp.Or(err, chat.NotFound.Errorf("no such send"))
		}
		in, err := tx.Peer(send.Chat)
		if err != nil || !in.Address.Is(to) {
			return cmp.Or(err, chat.NotFound.Errorf("it went to another chat"))
		}
		return o.permit(send, to, []chat.Address{requester})
	}) == nil
}

// archive stores what was sent, since WhatsApp does not echo it to its sender.
func (o *Outbox) archive(tx *store.Tx, send store.Send, to store.Peer, sent waclient.Sent) error {
	policy, out := o.gate.Policy(), send.Content
	if !policy.Keeps(to.Address) || !rules[send.Purpose].archived {
		return nil
	}
	m := chat.Message{
		ID: send.MessageID, Chat: to.Address, Sender: policy.Account(), Time: sent.Time, FromMe: true, Ours: true,
		Kind: out.Kind, Text: strings.Join(append([]string{cmp.Or(out.Gist, out.Text)}, out.Options...), "\n- "), Media: sent.Media, Timer: to.Timer.After,
	}
	if out.Kind == chat.Reaction {
		m.Target = out.Target.ID
		return tx.Respond(m)
	}
	if out.Kind == chat.Edit {
		m.Target = out.Target.ID
		_, _, err := tx.Edit(m)
		return err
	}
	if out.Target != nil {
		m.ReplyTo = out.Target.ID
	}
	_, _, err := tx.Add(m)
	return err
}
