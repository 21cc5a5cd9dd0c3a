package relay

import (
	"encoding/json"
	"errors"

	"whatsapp-channel/store"
)

// AnsweredAtDesk is what the phone sees on a prompt that was overtaken.
const AnsweredAtDesk = "It was answered at the computer."

// eachOpen runs do on the prompts that a session waits for.
func eachOpen(tx *store.Tx, session string, do func(store.Prompt) error) error {
	open, err := tx.OpenPrompts()
	for _, p := range open {
		if err == nil && p.Session == session {
			err = do(p)
		}
	}
	return err
}

// ClosePermissions closes those of a session's permission prompts that fit, because
// their calls are over.
func (r *Relay) ClosePermissions(tx *store.Tx, session string, fits func(ToolCall) bool) error {
	return eachOpen(tx, session, func(p store.Prompt) error {
		var call ToolCall
		if p.Kind != Permission || json.Unmarshal(p.Subject, &call) != nil || !fits(call) {
			return nil
		}
		return r.Close(tx, p, AnsweredAtDesk)
	})
}

// DenyPermissions says no to all of them on an admin's behalf.
func (r *Relay) DenyPermissions(tx *store.Tx, session, how string) error {
	return eachOpen(tx, session, func(p store.Prompt) error {
		if p.Kind != Permission {
			return nil
		}
		_, err := r.end(tx, p, store.Denied, "", "❌ Denied "+how+".")
		return err
	})
}

// Withdraw closes a call's prompt, if that is still open.
func (r *Relay) Withdraw(tx *store.Tx, call string) error {
	p, found, err := tx.PromptByCall(call)
	if !found || p.Outcome != store.Pending {
		return err
	}
	return r.Close(tx, p, "It is no longer needed.")
}

// EndSession closes an ended session's permission prompts. Its drafts and polls stay
// open, since they do not need it.
func (r *Relay) EndSession(tx *store.Tx, session string) error {
	return eachOpen(tx, session, func(p store.Prompt) error {
		if p.Kind != Permission {
			return tx.Abandon(p.ID)
		}
		// A session that was only slow to come back will ask again.
		return errors.Join(r.Close(tx, p, "Its session has ended."), tx.ForgetCall(p.ID))
	})
}
