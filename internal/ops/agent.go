package ops

import (
	"cmp"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// TurnArgs are the arguments of the agent's operations. Each uses what it needs.
type TurnArgs struct {
	Chat         chat.Address            `json:"chat"`
	Seq          int64                   `json:"seq,omitempty"`
	Event        turn.Event              `json:"event,omitzero"`
	Sender       chat.Address            `json:"sender,omitzero"`
	Text         string                  `json:"text,omitempty"`
	Call         relay.ToolCall          `json:"call,omitzero"`
	Folder       string                  `json:"folder,omitempty"`
	Conversation claudecode.Conversation `json:"conversation,omitempty"`
}

// forAgent defines an operation that the agent calls for one chat. What it sends
// meets its rights check in the outbox.
func forAgent[R Result](name string, handle func(*call, TurnArgs) (R, error)) Typed[TurnArgs, R] {
	return define(Op{Name: name}, func(c *call, a TurnArgs) (R, error) {
		c.Chat = a.Chat
		return handle(c, a)
	})
}

// A Location is a chat under every name known for it.
type Location struct{ chat.Address }

// The agent's operations: see the methods of hub.Hub that they call.
var (
	Locate = forAgent("locate", func(c *call, a TurnArgs) (Location, error) {
		return c.view(func(tx *store.Tx) (Location, error) {
			in, _, err := tx.Find(a.Chat.JID)
			return Location{cmp.Or(in.Address, a.Chat)}, err
		})
	})
	Claim = forAgent("claim", func(c *call, a TurnArgs) (Events, error) {
		event, err := c.Hub.Claim(c.Caller, a.Seq)
		if event == nil {
			return nil, err
		}
		return Events{*event}, err
	})
	Report = forAgent("report", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.Report(c.ctx, c.Caller, a.Event)
	})
	Approve = forAgent("approve", func(c *call, a TurnArgs) (relay.Decision, error) {
		c.Hub.Numbers.SettleSoon(c.ctx)
		c.Project, c.Process.First = a.Folder, a.Conversation // the prompt names the folder, and any guest
		return c.Hub.Permit(c.ctx, c.Caller, a.Call)
	})
	Diff = forAgent("diff", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.OrderDiff(c.ctx, c.Caller, a.Folder, a.Sender)
	})
	Say = forAgent("say", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.Say(c.ctx, c.Caller, a.Sender, a.Text)
	})
)
