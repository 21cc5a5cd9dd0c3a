package hub

import (
	"math"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// erase applies what the account has deleted on its phone. The sessions are told
// last, since telling one pushes whatever is still in its chat's queue.
func (st *step) erase(updates []chat.Update) error {
	var deleted []store.Message
	for _, u := range updates {
		if u.Erased == nil {
			continue
		}
		gone, err := st.eraseIn(u.Address, *u.Erased)
		if err != nil {
			return err
		}
		deleted = append(deleted, gone...)
	}
	for _, m := range deleted {
		deletion := chat.Message{ID: waclient.MessageID("deletion of " + m.ID), Kind: chat.Deletion, Target: m.ID, Time: st.now}
		if err := st.queue.Correct(deletion, m); err != nil {
			return err
		}
	}
	return nil
}

// eraseIn returns the messages whose session should hear of it. Clearing a chat
// is tidying up, so that is told only of what has had no answer yet.
func (st *step) eraseIn(address chat.Address, erased chat.Erasure) (deleted []store.Message, err error) {
	in, err := st.tx.UpsertPeer(address)
	if err != nil {
		return nil, err
	}
	for _, key := range erased.Messages {
		st.showCheck(in, chat.Message{Kind: chat.Deletion, Target: key.ID})
		m, found, err := st.tx.DeleteForMe(in.Key, key)
		if err != nil {
			return nil, err
		}
		if found {
			deleted = append(deleted, m)
		}
	}
	if erased.Through.IsZero() {
		return deleted, nil
	}
	if err := st.tx.Clear(in.Key, erased.Through); err != nil {
		return nil, err
	}
	return st.unansweredAndGone(in.Key)
}

// unansweredAndGone returns the messages that a session is at work on, and the archive lacks.
func (st *step) unansweredAndGone(in store.Key) (gone []store.Message, err error) {
	handed, err := st.tx.Line(store.Line{Stage: store.Pushed, Chat: in, Limit: math.MaxInt32})
	if err != nil {
		return nil, err
	}
	for _, d := range handed {
		_, found, err := st.tx.MessageAt(d.Row)
		if err != nil {
			return nil, err
		}
		if !found && d.Row != 0 && d.Target == "" {
			gone = append(gone, store.Message{ID: d.MessageID, ChatKey: d.Chat, SenderKey: d.Sender})
		}
	}
	return gone, nil
}
