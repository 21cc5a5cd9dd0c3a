package ops

import (
	"encoding/json"
	"fmt"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// TurnArgs are the arguments of the agent's operations. Each uses what it needs.
type TurnArgs struct {
	Chat         chat.JID                `json:"chat"`
	Seq          int64                   `json:"seq,omitempty"`
	Sender       chat.Address            `json:"sender,omitzero"`
	Conversation claudecode.Conversation `json:"conversation,omitempty"`
	Folder       string                  `json:"folder,omitempty"`
	Tool         string                  `json:"tool,omitempty"`
	Input        json.RawMessage         `json:"input,omitempty"`
	Question     string                  `json:"question,omitempty"`
	Options      []string                `json:"options,omitempty"`
	Ending       hub.Ending              `json:"ending,omitzero"`
}

// forAgent defines an operation of the agent's session, which the hub alone
// accepts from it. What it sends meets its rights check in the outbox.
func forAgent[R Result](name string, handle func(*call, TurnArgs) (R, error)) Typed[TurnArgs, R] {
	return define(Op{Name: name}, func(c *call, a TurnArgs) (none R, err error) {
		err = c.DB.Update(func(tx *store.Tx) (err error) { c.chat, err = tx.Meet(chat.AddressOf(a.Chat)); return err })
		if err != nil {
			return none, err
		}
		return handle(c, a)
	})
}

// Yes is a result that is only yes or no.
type Yes bool

func (y Yes) String() string { return fmt.Sprint(bool(y)) }

// The agent's operations: see the methods of hub.Hub with the same names.
var (
	Locate = forAgent("locate", func(c *call, a TurnArgs) (hub.Origin, error) {
		return c.Hub.Locate(c.Caller, c.chat, a.Seq)
	})
	MayCommand = forAgent("may_command", func(c *call, a TurnArgs) (Yes, error) {
		may, err := c.Hub.MayCommand(c.Caller, c.chat, a.Sender, a.Seq)
		return Yes(may), err
	})
	BeginTurn = forAgent("begin_turn", func(c *call, a TurnArgs) (Events, error) {
		event, err := c.Hub.BeginTurn(c.Caller, c.chat, a.Seq)
		if event == nil {
			return nil, err
		}
		return Events{*event}, err
	})
	Progress = forAgent("progress", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.Progress(c.Caller, c.chat, a.Tool, a.Input)
	})
	Approve = forAgent("approve", func(c *call, a TurnArgs) (Yes, error) {
		c.Hub.SettleSpellings(c.ctx)
		c.Project, c.Process.First = a.Folder, a.Conversation // the prompt names the folder, and any guest
		yes, err := c.Hub.Approve(c.ctx, c.Caller, c.chat, relay.ToolCall{Tool: a.Tool, Input: a.Input})
		return Yes(yes), err
	})
	Consult = forAgent("consult", func(c *call, a TurnArgs) (Answer, error) {
		p, err := c.Hub.Consult(c.ctx, c.Caller, choiceOf(c.chat.Address, a.Question, a.Options))
		return Answer{Answered: p.Outcome == store.Answered, Text: p.Answer}, err
	})
	EndTurn = forAgent("end_turn", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.EndTurn(c.Caller, c.chat, a.Ending)
	})
	Say = forAgent("say", func(c *call, a TurnArgs) (Text, error) {
		return "", c.Hub.Say(c.Caller, c.chat, a.Sender, a.Ending.Answer)
	})
)

// choiceOf makes a poll of a question that no tool has checked. What would not
// fit one is asked in plain words, for a typed answer.
func choiceOf(in chat.Address, question string, options []string) relay.Choice {
	if checkPoll(question, options) != nil {
		return relay.Choice{In: in, Question: markup.Line(strings.Join(append([]string{question}, options...), " • "), markup.MaxPart/2)}
	}
	return relay.Choice{In: in, Question: question, Options: options}
}
