package hub

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// A command is an admin's order to this program. The model never sees it.
type command struct {
	name, help string
	run        func(*step, *order) (answer string, err error) // nil if only the agent can do it
	traits     traits
}

type traits int

const (
	adminsOnly traits = 1 << iota // it is refused in a chat with guests
	endsThread                    // and with that its standing rules
	neverLate                     // it only takes rights away, so it runs however late it arrives
)

// commands is the one table of what can be typed after a slash.
func commands() []command {
	return []command{
		{"status", "/status: what Claude is doing, and what waits for you", (*step).status, 0},
		{"stop", "/stop: stop what Claude is doing", (*step).stop, 0},
		{"diff", "/diff: the project's uncommitted changes", (*step).diff, 0},
		{"away", "/away: get questions and results here for work begun at the computer; /back ends that", (*step).away, adminsOnly},
		{"back", "", (*step).back, 0},
		{"sessions", "/sessions: list the open sessions", (*step).listSessions, 0},
		{"use", "/use NAME: talk only to that session; /use alone undoes that", (*step).use, 0},
		{"listen", "/listen: give Claude everything in this chat, with no need for @claude; /listen off ends that", (*step).listen, 0},
		{"reminders", "/reminders: list them; /reminders cancel N cancels one", (*step).manageReminders, 0},
		{"connect", "/connect: a code that lets an app such as claude.ai read your chats; /connect write lets it send too", (*step).connect, adminsOnly},
		{"disconnect", "/disconnect NAME: sign such an app out; /disconnect all for every one", (*step).disconnect, adminsOnly | neverLate},
		{"new", "\n/new or /clear: start a new conversation, and keep this one for /resume", nil, endsThread},
		{"clear", "", nil, endsThread},
		{"reset", "/reset: discard this conversation, so that /resume cannot bring it back", nil, endsThread},
		{"resume", "/resume: go back to the last conversation, or with NAME to another; /resume desk continues one from the computer", nil, adminsOnly | endsThread},
		{"title", "/title NAME: name this conversation", nil, 0},
		{"desk", "/desk: continue this conversation at the computer", nil, adminsOnly | endsThread},
		{"projects", "/projects: the folders that you have worked in", nil, adminsOnly},
		{"root", "/root NAME: switch to a project, by its name, number or path", nil, endsThread},
		{"model", "/model NAME: use another model; /model default goes back", nil, 0},
		{"mode", "/mode ask, edits or plan: choose what needs your yes", nil, 0},
		{"usage", "/usage: what this conversation has cost, and how full it is", nil, 0},
		{"compact", "/compact: summarise this conversation, to make room in it", nil, 0},
		{"memory", "/memory: show Claude's notes on this chat; /memory update rewrites them", nil, 0},
		{"help", "\nTo answer one particular session, reply to one of its messages.", (*step).help, 0},
	}
}

// An order is one use of a command.
type order struct {
	command
	argument string
	in       store.Peer
	sender   chat.Address
	route    store.Route
	to       *session.Session // where the chat's next message would go, if anywhere
	d        store.Delivery
}

// orderIn returns the order that m is, if an admin typed it. Any other /word is
// ordinary text.
func orderIn(m chat.Message, role chat.Role) *order {
	text, _ := access.CutCall(strings.TrimSpace(m.Text))
	text, slash := strings.CutPrefix(text, "/")
	if !slash || role != chat.Admin || m.Kind != chat.Text || m.Forwarded || m.Edited {
		return nil
	}
	name, argument, _ := strings.Cut(text, " ")
	for _, c := range commands() {
		if strings.EqualFold(c.name, name) {
			return &order{command: c, argument: strings.TrimSpace(argument)}
		}
	}
	return nil
}

func (o *order) isForAgent() bool { return o.to != nil && o.to.Kind == session.Agent }

// forward makes the order an event for the agent. One that waits behind a turn must
// outlast the agent, as the messages after it do.
func (o *order) forward(agent *session.Session, argument string, atOnce bool) {
	o.d.Kind, o.d.Row, o.d.Text, o.d.Session, o.d.NoReplyNeeded = session.Command, 0, o.name+" "+argument, agent.ID, atOnce
}

// obey answers an order, or queues it for the agent.
func (st *step) obey(o *order, sender chat.Address) (err error) {
	if o.route, err = st.tx.Route(o.in.Key); err != nil {
		return err
	}
	o.sender, o.to = sender, st.sessions.Choose(session.Wanted{Route: o.route})
	audience, err := st.Outbox.Audience(st.tx, o.in)
	var answer string
	switch {
	case err != nil:
	case o.traits&adminsOnly != 0 && audience != access.Admins:
		answer = "/" + o.name + " works only in a chat with nobody but admins in it, such as this one."
	case o.traits&neverLate == 0 && st.now.Sub(o.d.SentAt) > delivery.ShelfLife:
		answer = "/" + o.name + " arrived over an hour late and was not run. Send it again if you still want it."
	case o.run != nil:
		answer, err = o.run(st, o)
	case o.isForAgent():
		o.forward(o.to, o.argument, false)
	default:
		answer = "/" + o.name + " works only with the always-on agent, and this chat is not talking to that. " +
			"To start it, run this in a project's folder:\n```\nwhatsapp-channel serve --agent claude\n```"
	}
	switch {
	case err != nil:
		return err
	case o.d.Kind == session.Command:
		return st.queue.Accept(o.d)
	}
	return errors.Join(st.answerCommand(o.in, sender, answer), st.queue.Consume(o.d))
}

// answerCommand answers in a chat of admins, and for any other in the sender's own.
func (st *step) answerCommand(in store.Peer, sender chat.Address, text string) error {
	to, err := st.answerChat(in, sender)
	if err != nil || text == "" {
		return err
	}
	if to.Key != in.Key {
		text = "About " + relay.Identify(in) + ":\n" + text
	}
	return st.Outbox.Say(st.tx, to, store.Private, text)
}

func (st *step) answerChat(in store.Peer, sender chat.Address) (store.Peer, error) {
	if audience, err := st.Outbox.Audience(st.tx, in); audience == access.Admins || err != nil {
		return in, err
	}
	return st.tx.PeerAt(sender)
}

func (st *step) help(o *order) (string, error) {
	var lines []string
	for _, c := range commands() {
		if c.help != "" && (c.run != nil || o.isForAgent()) {
			lines = append(lines, c.help)
		}
	}
	return strings.Join(lines, "\n"), nil
}

func (st *step) manageReminders(o *order) (string, error) { return st.reminders().Manage(o.argument) }

func (st *step) use(o *order) (string, error) {
	answer := "Messages now go to whichever session last spoke here. To choose one, send /use NAME."
	o.route.Project, o.route.Chosen, o.route.Told = "", "", ""
	if o.argument != "" {
		s := st.sessions.Newest(func(s *session.Session) bool {
			return st.sessions.TakesMessages(s) && strings.EqualFold(s.Name, o.argument)
		})
		if s == nil {
			return fmt.Sprintf("There is no session named %s. %s", markup.Line(o.argument, 40), st.describeSessions(nil, false)), nil
		}
		o.route.Project, o.route.Chosen = s.Project, s.ID
		answer = "This chat now talks to " + s.Name + "."
		if !st.sessions.Listens(s) {
			answer += "\n⚠️ It may not get your messages: " + cmp.Or(s.ChannelOff, "it seems to have been started without the channel") + "."
		}
	}
	st.queue.Reconsider()
	return answer, st.tx.SaveRoute(o.route)
}
