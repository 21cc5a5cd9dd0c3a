package delivery

import (
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/store"
)

// gitSession stands in a session's place for a /diff that waits for git. That way the
// order is stored like any other, and outlasts a holder.
const gitSession = "git"

// AcceptDiff stores a /diff of a folder, unless one with this id has been stored before.
func (st *Step) AcceptDiff(id, folder string, in, admin store.Key) error {
	id = "diff-" + id
	if _, repeat, err := st.Tx.Delivery(in, admin, id, ""); repeat || err != nil {
		return err
	}
	return st.store(store.Delivery{
		Chat: in, Sender: admin, MessageID: id, Kind: session.Command, Role: chat.Admin, SentAt: st.Now, Session: gitSession, Project: folder,
	}, store.Pushed)
}

// Diffs returns those that have not been answered, oldest first.
func Diffs(tx *store.Tx) ([]store.Delivery, error) { return tx.HandedTo(gitSession) }

// FinishDiff belongs in the step that answers one.
func (st *Step) FinishDiff(d store.Delivery) error { return st.move(d, finish) }
