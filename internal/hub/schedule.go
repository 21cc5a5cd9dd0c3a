package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/worker"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// Schedule asks an admin whether work is to run, and returns nil once it is set.
func (h *Hub) Schedule(ctx context.Context, c Caller, admin store.Peer, work relay.Work) error {
	when := worker.Schedule(store.Reminder{DueAt: work.DueAt, Days: work.Days})
	p, err := h.ask(ctx, func(st *step) (store.Prompt, error) {
		if err := st.reminders().CheckRoom(); err != nil {
			return store.Prompt{}, err
		}
		return st.relay.ProposeWork(st.tx, st.asker(c), admin, work, when)
	})
	if err == nil {
		p, err = h.await(ctx, p.ID)
	}
	return cmp.Or(err, relay.Refusal(p, "scheduled work"))
}

// setWork carries out an admin's yes, in the step that records it. Only the admin
// who was shown a prompt can allow it, so the work is theirs.
func (st *step) setWork(p *store.Prompt, admin chat.Address) error {
	if p == nil || p.Kind != relay.Schedule || p.Outcome != store.Allowed {
		return nil
	}
	var work relay.Work
	if err := json.Unmarshal(p.Subject, &work); err != nil {
		return err
	}
	in, err := st.tx.PeerAt(admin)
	if err != nil {
		return err
	}
	return st.reminders().SetWork(p.Call, in, work.Text, work.DueAt, work.Days)
}

// runReminder queues a reminder's work as its admin's message. The same step moves the
// reminder on, so that no crash can queue it twice. The queue checks the admin's rights.
func (st *step) runReminder(r store.Reminder, admin store.Peer) error {
	st.wakeIn(0)
	return st.queue.Accept(store.Delivery{
		Chat: admin.Key, Sender: admin.Key, MessageID: fmt.Sprintf("%s%d-%d", session.ScheduledPrefix, r.ID, r.DueAt.Unix()),
		Kind: session.Scheduled, Role: chat.Admin, Text: r.Text, Prepared: true, SentAt: r.DueAt, FreshAt: r.DueAt,
	})
}
