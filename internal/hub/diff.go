package hub

import (
	"cmp"
	"context"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/worker"
	"whatsapp-channel/store"
)

// diff does /diff.
func (st *step) diff(o *order) (string, error) {
	switch {
	case o.isForAgent(): // only it knows the chat's folder
		o.forward(o.to, "", true)
		return "", nil
	case o.to == nil || o.to.Project == "":
		return "No session is running, so there is no project to look at.", nil
	}
	return "", st.orderDiff(o.d.MessageID, o.to.Project, o.in.Address, o.sender)
}

// OrderDiff is the agent's word of which folder an admin's /diff is about.
func (h *Hub) OrderDiff(ctx context.Context, c Caller, folder string, admin chat.Address) error {
	return h.report(ctx, func(st *step) error { return st.orderDiff(c.Call, folder, c.Chat, cmp.Or(admin, c.Chat)) })
}

// orderDiff leaves the work to answerDiffs, since no step may wait for git.
func (st *step) orderDiff(id, folder string, in, admin chat.Address) error {
	asked, err := st.tx.PeerAt(in)
	if err != nil {
		return err
	}
	sender, err := st.tx.PeerAt(admin)
	if err != nil {
		return err
	}
	st.tx.OnCommit(st.diffOrdered.Fire)
	return st.queue.AcceptDiff(id, folder, asked.Key, sender.Key)
}

func (h *Hub) answerDiffs(ctx context.Context) {
	for ctx.Err() == nil {
		var orders []store.Delivery
		err := h.db.Await(ctx, &h.diffOrdered, func(tx *store.Tx) (found bool, err error) {
			orders, err = delivery.Diffs(tx)
			return len(orders) > 0, err
		})
		if err == nil {
			err = h.answerDiff(ctx, orders[0])
		}
		if err != nil && ctx.Err() == nil {
			h.log.Warn("/diff was not answered", "err", err)
			backoff.Sleep(ctx, tick)
		}
	}
}

// answerDiff finishes an order, even if its answer is refused.
func (h *Hub) answerDiff(ctx context.Context, d store.Delivery) error {
	project := session.Folder(d.Project)
	changes, err := worker.ReadChanges(ctx, d.Project, h.dir)
	summary := changes.Summary(project)
	if err != nil {
		summary = "⚠️ The changes in " + project + " cannot be shown: " + err.Error()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return h.report(ctx, func(st *step) error {
		if err := st.sendDiff(d, summary, changes.Patch); store.IsFault(err) {
			return err
		} else if err != nil {
			st.log.Warn("/diff was not answered", "err", err)
		}
		return st.queue.FinishDiff(d)
	})
}

func (st *step) sendDiff(d store.Delivery, summary, patch string) error {
	asked, err := st.tx.Peer(d.Chat)
	if err != nil {
		return err
	}
	admin, err := st.tx.Peer(d.Sender)
	if err != nil {
		return err
	}
	if err := st.answerCommand(asked, admin.Address, summary); err != nil || patch == "" {
		return err
	}
	to, err := st.answerChat(asked, admin.Address)
	if err != nil {
		return err
	}
	document, err := st.Outbox.Document(markup.Visible(patch), "changes.diff.txt")
	if err == nil {
		_, err = st.Outbox.Post(st.tx, outbox.Letter{To: to, Purpose: store.Private, Parts: []chat.Outgoing{document}})
	}
	return err
}
