package outbox

import (
	"context"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// Confirm records a receipt for any of our messages that it settles. Most settle
// none, and cost no write.
func (o *Outbox) Confirm(_ context.Context, r waclient.Receipt) error {
	var settled []int64
	err := o.db.View(func(tx *store.Tx) error {
		for _, id := range r.IDs {
			send, found, err := tx.Send(id)
			if err != nil {
				return err
			}
			if !found || send.Received {
				continue
			}
			settles, err := o.settles(tx, r, send)
			if err != nil {
				return err
			}
			if settles {
				settled = append(settled, send.ID)
			}
		}
		return nil
	})
	if err != nil || len(settled) == 0 {
		return err
	}
	return o.db.Update(func(tx *store.Tx) error {
		tx.OnCommit(o.confirmed.Fire)
		for _, id := range settled {
			if err := tx.ConfirmSend(id); err != nil {
				return err
			}
		}
		return nil
	})
}

// settles reports whether a receipt is from someone whom the send was for. The
// account's phone gets a copy of everything, so it counts only where it is alone.
func (o *Outbox) settles(tx *store.Tx, r waclient.Receipt, send store.Send) (bool, error) {
	to, err := tx.Peer(send.Chat)
	if err != nil || !to.Address.IsGroup() {
		return to.Address.Is(r.From), err
	}
	if !to.Address.Is(r.In) {
		return false, nil
	}
	policy := o.gate.Policy()
	if !policy.IsSelf(r.From) {
		return true, nil
	}
	people, err := People(tx, to)
	return !slices.ContainsFunc(people, func(person chat.Address) bool { return !policy.IsSelf(person) }), err
}

// WaitReceived returns those of some messages that a phone has, once that is all
// of them or ctx has ended.
func (o *Outbox) WaitReceived(ctx context.Context, ids []string) (received []string, err error) {
	err = o.db.Await(ctx, &o.confirmed, func(tx *store.Tx) (bool, error) {
		received = nil
		for _, id := range ids {
			send, _, err := tx.Send(id)
			if err != nil {
				return false, err
			}
			if send.Received {
				received = append(received, id)
			}
		}
		return len(received) == len(ids), nil
	})
	if ctx.Err() != nil {
		return received, nil
	}
	return received, err
}
