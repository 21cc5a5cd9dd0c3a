package hub

import (
	"errors"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/store"
)

// While WhatsApp cannot be asked about a number in access.json, a refused sender
// may be that very person. The message cannot be archived, since it may as well
// be a stranger's, and to withhold its acknowledgement would hold up everyone's.
// So it waits in a table that only the gate reads, and is erased from there once
// its sender is known.

// unverified is the reason of such a refusal.
const unverified = "it may be from a number in access.json that WhatsApp has not confirmed yet, and waits for that"

func (st *step) keepUnverified(in, sender store.Peer, m chat.Message) error {
	st.tallies.count(st.log, "kept back", m, unverified)
	st.mayUnverified = true
	return errors.Join(st.tx.KeepUnverified(in.Key, sender.Key, m), st.tx.Refuse(in.Key, unverified))
}

// verifySenders puts those messages to the gate again, once it has all its answers.
func (st *step) verifySenders() error {
	if !st.mayUnverified {
		return nil
	}
	if err := st.tx.ExpireUnverified(st.now); err != nil || len(st.policy.Unsettled()) > 0 {
		return err
	}
	for range delivery.LineLength {
		in, sender, found, err := st.tx.FirstUnverified()
		if err != nil {
			return err
		} else if !found {
			st.tx.OnCommit(func() { st.mayUnverified = false })
			return st.tx.ForgetRefusals(unverified)
		}
		if err := st.receiveUnverified(in, sender); err != nil {
			return err
		}
	}
	st.wakeIn(0)
	return nil
}

// receiveUnverified puts what one sender has waiting in a chat to the gate again.
func (st *step) receiveUnverified(in, sender store.Key) error {
	messages, err := st.tx.TakeUnverified(in, sender)
	if err != nil {
		return err
	}
	return st.receiveAll(messages)
}
