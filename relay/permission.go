package relay

import (
	"cmp"
	"encoding/json"
	"errors"

	"whatsapp-channel/store"
)

// AnsweredAtDesk is what the phone sees on a prompt that was overtaken.
const AnsweredAtDesk = "It was answered at the computer."

// useCall names the one prompt of a tool call that the hooks have an id for.
func useCall(session string, c ToolCall) string {
	if c.UseID == "" {
		return ""
	}
	return "use/" + session + "/" + c.UseID
}

// AskPermission asks about a tool call, once, whether the hook, the channel or both
// report it.
func (r *Relay) AskPermission(tx *store.Tx, from Asker, c ToolCall) (store.Prompt, error) {
	if p, asked, err := tx.PromptByCall(from.Call); asked || err != nil {
		return p, err
	}
	q := c.Question(from.Name)
	q.Asker = from
	q.Call = cmp.Or(useCall(from.Session, c), from.Call)
	if c.Code != "" {
		q.OtherCall = from.Call
	}
	p, err := r.Ask(tx, q)
	if err != nil || q.OtherCall == "" || p.OtherCall != "" {
		return p, err
	}
	return p, tx.JoinPrompt(p.ID, q.OtherCall)
}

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

// Stop says no to all of them, and to its questions, for an admin who sent /stop.
func (r *Relay) Stop(tx *store.Tx, session string) error {
	return eachOpen(tx, session, func(p store.Prompt) error {
		if p.Kind != Permission && p.Kind != AdminPoll {
			return nil
		}
		_, err := r.end(tx, p, store.Denied, "Stop here.", "❌ Denied by /stop.")
		return err
	})
}

// Withdraw closes the prompt of a call that waits no more, unless the channel still does.
func (r *Relay) Withdraw(tx *store.Tx, session, call string, c ToolCall, why string) error {
	p, found, err := tx.PromptByCall(cmp.Or(useCall(session, c), call))
	if !found || p.Outcome != store.Pending || p.OtherCall != "" && p.OtherCall != call && why != AnsweredAtDesk {
		return err
	}
	return r.Close(tx, p, why)
}

// EndSession closes an ended session's permission prompts. Its drafts and polls stay
// open, since they do not need it.
func (r *Relay) EndSession(tx *store.Tx, session string) error {
	return eachOpen(tx, session, func(p store.Prompt) error {
		if p.Kind != Permission && p.Kind != AdminPoll {
			return tx.Abandon(p.ID)
		}
		// A session that was only slow to come back will ask again.
		return errors.Join(r.Close(tx, p, "Its session has ended."), tx.ForgetCall(p.ID))
	})
}
