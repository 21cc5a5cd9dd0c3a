package hub

import (
	"encoding/json"
	"os"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

const (
	// CheckSession marks the outbox's letters that belong to a check.
	CheckSession = "whatsapp-channel check"
	// checkFile tells the next holder what was written for the last check.
	checkFile = "check.json"

	tooLateForCheck = "That was taken as an answer to the check, which is over, so it was not passed to Claude. " +
		"If it was meant for Claude, send it again in a few minutes, without quoting the check."
)

// A Check has one chat to itself for a time. What is written there meanwhile, or
// later in answer to its letters, is neither archived nor an order.
type Check struct {
	Chat  chat.Address `json:"chat"`
	From  time.Time    `json:"from"`
	Until time.Time    `json:"until"` // counts once Hear is nil
	// Hear gets those messages while the check runs. It must not block.
	Hear func(chat.Message) `json:"-"`
}

// SetCheck begins, prolongs or ends a check.
func (h *Hub) SetCheck(c Check) error {
	c.From, c.Until = c.From.Truncate(time.Second), c.Until.Truncate(time.Second) // as WhatsApp stamps messages
	h.mu.Lock()
	defer h.mu.Unlock()
	h.check = c
	return config.WriteFile(h.dir.Join(checkFile), config.Encode(c))
}

func lastCheck(dir config.Dir) (c Check) {
	if data, err := os.ReadFile(dir.Join(checkFile)); err != nil || json.Unmarshal(data, &c) != nil {
		return Check{}
	}
	return c
}

// showCheck gives a message to the check, if one is running in its chat.
func (st *step) showCheck(in store.Peer, m chat.Message) {
	if c := st.check; c.Hear != nil && c.Chat.Is(in.Address) {
		st.tx.OnCommit(func() { c.Hear(m) })
	}
}

// divertToCheck reports whether an admitted message is a check's, and deals with it if so.
func (st *step) divertToCheck(in store.Peer, m chat.Message) (bool, error) {
	c := st.check
	inChat := c.Chat.Is(in.Address)
	running := inChat && c.Hear != nil
	taken := inChat && !m.OurTime().Before(c.From) && (running || m.OurTime().Before(c.Until))
	if about := m.Target + m.ReplyTo; !taken && about != "" {
		send, _, err := st.tx.Send(about)
		if err != nil {
			return false, err
		}
		taken = send.Session == CheckSession && send.Chat == in.Key
	}
	if taken {
		st.showCheck(in, m)
	}
	switch {
	case !taken, m.Kind == chat.Edit, m.Kind == chat.Deletion: // these may take back an earlier order
		return false, nil
	case running, m.Kind.IsChange():
		return true, nil
	}
	return true, st.Outbox.Say(st.tx, in, store.Private, tooLateForCheck)
}
