package hub

import (
	"cmp"
	"context"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/worker"
	"whatsapp-channel/store"
)

// mostDiffs is how many /diff commands can wait for git.
const mostDiffs = 8

// A diffOrder is a /diff that waits for git, which no step may do.
type diffOrder struct {
	folder     string
	in, sender chat.Address
}

// diff does /diff.
func (st *step) diff(o *order) (string, error) {
	switch {
	case o.isForAgent(): // only it knows the chat's folder
		o.forward(o.to, "", true)
	case o.to == nil || o.to.Project == "":
		return "No session is running, so there is no project to look at.", nil
	case len(st.diffs) == mostDiffs:
		return "Earlier /diff commands are still being answered. Wait for those.", nil
	default:
		st.tx.OnCommit(func() { st.diffs <- diffOrder{o.to.Project, o.in.Address, o.sender} }) // only steps add to it
	}
	return "", nil
}

func (h *Hub) answerDiffs(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case d := <-h.diffs:
			if err := h.SendDiff(ctx, d.folder, d.in, d.sender); err != nil {
				h.log.Warn("/diff was not answered", "err", err)
			}
		}
	}
}

// SendDiff answers an admin's /diff with a folder's uncommitted changes.
func (h *Hub) SendDiff(ctx context.Context, folder string, in, admin chat.Address) error {
	project := session.Folder(folder)
	changes, err := worker.ReadChanges(ctx, folder, h.dir)
	summary := changes.Summary(project)
	if err != nil {
		summary = "⚠️ The changes in " + project + " cannot be shown: " + err.Error()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return h.report(ctx, func(st *step) error {
		asked, err := st.tx.PeerAt(in)
		if err != nil {
			return err
		}
		admin = cmp.Or(admin, in)
		if err := st.answerCommand(asked, admin, summary); err != nil || changes.Patch == "" {
			return err
		}
		to, err := st.answerChat(asked, admin)
		if err != nil {
			return err
		}
		document, err := st.Outbox.Document(markup.Visible(changes.Patch), "changes.diff.txt")
		if err == nil {
			_, err = st.Outbox.Post(st.tx, outbox.Letter{To: to, Purpose: store.Private, Parts: []chat.Outgoing{document}})
		}
		return err
	})
}
