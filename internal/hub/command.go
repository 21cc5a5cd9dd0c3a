package hub

import (
	"fmt"
	"slices"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// A command is an admin's order to this program. The model never sees it.
type command struct{ name, argument string }

var (
	ownCommands = []string{"sessions", "use", "status", "help", "stop", "reminders", "listen"}
	// agentCommands are done by the agent. A channel cannot do them to its session.
	agentCommands = []string{"new", "clear", "reset", "resume", "title", "root", "model", "compact", "memory"}
	// sharedCommands go to the agent too, where it has the chat.
	sharedCommands = []string{"status", "help", "stop"}
)

const help = `/status: the link, the queue and open questions
/sessions: the sessions that can take messages
/use NAME: tie this chat to one; /use alone unties it
/stop: end the running turn
/listen: give Claude everything in this chat; /listen off ends that
/reminders: list them; /reminders cancel N drops one
Quote a message to answer the session that wrote it.`

// commandIn returns the command that m is, if an admin typed it. Any other
// /word is ordinary text.
func commandIn(m chat.Message, role chat.Role) (command, bool) {
	if role != chat.Admin || m.Kind != chat.Text || m.Forwarded || m.Edited {
		return command{}, false
	}
	text, _ := access.CutCall(strings.TrimSpace(m.Text))
	text, slash := strings.CutPrefix(text, "/")
	name, argument, _ := strings.Cut(text, " ")
	if !slash {
		return command{}, false
	}
	c := command{strings.ToLower(name), strings.TrimSpace(argument)}
	return c, slices.Contains(ownCommands, c.name) || slices.Contains(agentCommands, c.name)
}

// obey answers a command, or turns its delivery into one for the agent.
func (h *Hub) obey(tx *store.Tx, in store.Peer, sender chat.Address, d *store.Delivery, c command) error {
	route, err := tx.Route(in.Key)
	if err != nil {
		return err
	}
	d.Stage = store.Done
	if h.now.Sub(d.SentAt) > shelfLife {
		return h.answerCommand(tx, in, sender, "/"+c.name+" arrived over an hour late and was not run. Send it again if you still want it.")
	}
	s := h.choose(route, *d, "", false)
	forAgent := s != nil && s.Kind == Agent && (slices.Contains(agentCommands, c.name) || slices.Contains(sharedCommands, c.name))

	var answer string
	switch {
	case c.name == "help":
		answer = help
	case c.name == "status":
		answer, err = h.describe(tx, s)
	case forAgent:
		answer = c.argument
	case c.name == "sessions":
		answer = h.listSessions(s)
	case c.name == "use":
		answer, err = h.use(tx, route, c.argument)
	case c.name == "stop":
		answer, err = h.stop(tx, in, s)
	case c.name == "listen":
		answer, err = h.listen(tx, in, c.argument)
	case c.name == "reminders":
		answer, err = h.manageReminders(tx, c.argument)
	default:
		answer = "A Claude Code session cannot do /" + c.name + " from here; only its terminal can. " +
			"The always-on agent can: whatsapp-channel serve --agent claude"
	}
	if forAgent { // it adds its own part to our /status and /help
		d.Stage, d.Kind, d.Row, d.Note, d.Session = store.Queued, kindCommand, 0, c.name+" "+answer, s.ID
		// One that waits behind a turn must outlast the agent, as the messages after it do.
		d.Aside = slices.Contains(sharedCommands, c.name)
		return err
	}
	if err != nil {
		return err
	}
	return h.answerCommand(tx, in, sender, answer)
}

// answerCommand answers in a chat of admins, and for any other in the sender's own.
func (h *Hub) answerCommand(tx *store.Tx, in store.Peer, sender chat.Address, text string) error {
	audience, err := h.out.Audience(tx, in)
	if err != nil {
		return err
	}
	if audience != access.Admins {
		text = "About " + relay.Identify(in) + ":\n" + text
		if in, err = tx.Meet(sender); err != nil {
			return err
		}
	}
	return h.out.Say(tx, in, store.Private, text)
}

// takesMessages reports whether a chat could be tied to a session.
func (h *Hub) takesMessages(s *session) bool { return !s.gone && (s.Kind == Push || h.listens(s)) }

func (h *Hub) listSessions(current *session) string {
	var lines []string
	for _, s := range h.sessions {
		if !h.takesMessages(s) {
			continue
		}
		line := "- " + s.Name
		if !h.listens(s) {
			line += " (not known to listen)"
		}
		if s == current {
			line += " ← this chat"
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return "No session is running. Start one with:\n```\n" + LaunchLine + "\n```"
	}
	return "Sessions:\n" + strings.Join(lines, "\n")
}

func (h *Hub) use(tx *store.Tx, route store.Route, name string) (string, error) {
	answer := "This chat is not tied to a session. Messages go to the one that last spoke here."
	route.Project, route.Chosen = "", ""
	if name != "" {
		s := h.newest(func(s *session) bool { return h.takesMessages(s) && strings.EqualFold(s.Name, name) })
		if s == nil {
			return fmt.Sprintf("There is no session named %s. %s", markup.Line(name, 40), h.listSessions(nil)), nil
		}
		route.Project, route.Chosen = s.Project, s.ID
		answer = "This chat now talks to " + s.Name + "."
	}
	clear(h.skip)
	route.Told = ""
	return answer, tx.SaveRoute(route)
}

func (h *Hub) describe(tx *store.Tx, current *session) (string, error) {
	backlog, err := tx.Backlog()
	if err != nil {
		return "", err
	}
	lines := []string{"Link: " + string(h.link.Status().State), h.listSessions(current), "Messages: " + backlog.String()}
	open, err := tx.OpenPrompts()
	for _, p := range open {
		if p.Code != "" {
			lines = append(lines, fmt.Sprintf("Open [%s]: %s", p.Code, p.Title))
		}
	}
	return strings.Join(lines, "\n"), err
}
