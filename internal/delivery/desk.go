package delivery

import (
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/store"
)

// deskQuote returns the desk conversation that a message asks the agent to take up, if any.
func (st *Step) deskQuote(d loaded) (quote session.DeskQuote, _ error) {
	if d.m.ReplyTo == "" || d.Role != chat.Admin {
		return quote, nil
	}
	line, _, err := st.Tx.Send(d.m.ReplyTo)
	s := st.Sessions.Find(line.Session)
	if line.Purpose != store.AwayLine || s != nil && s.Listening {
		return quote, err
	}
	quote.Line = d.m.ReplyTo
	if s != nil {
		quote.Conversation = s.Process.Conversation(st.Dir)
	}
	return quote, err
}
