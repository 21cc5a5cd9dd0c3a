package hub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
)

// status does /status.
func (st *step) status(o *order) (string, error) {
	backlog, err := st.tx.Backlog()
	if err != nil {
		return "", err
	}
	lines := []string{"WhatsApp: " + st.link.Status().State.InWords(), st.describeSessions(o, true), "Messages: " + backlog.String()}
	if !st.sessions.Away.Chat.IsZero() {
		lines = append(lines, "/away is on: work begun at the computer comes to the phone, until /back.")
	}
	open, err := st.tx.OpenPrompts()
	for _, p := range open {
		if p.Code != "" {
			lines = append(lines, fmt.Sprintf("Waiting for your answer [%s]: %s", p.Code, p.Title))
		}
	}
	answer := strings.Join(lines, "\n")
	if o.isForAgent() { // it adds its own part
		o.forward(o.to, answer, true)
	}
	return answer, err
}

// listSessions does /sessions.
func (st *step) listSessions(o *order) (string, error) { return st.describeSessions(o, false), nil }

// describeSessions lists those that a chat could be tied to, marking where the chat
// of an order would go.
func (st *step) describeSessions(o *order, withWork bool) string {
	var lines []string
	for _, s := range st.sessions.All {
		if s.Gone || !st.sessions.TakesMessages(s) {
			continue
		}
		line := "- " + s.Name
		if !st.sessions.Listens(s) {
			line += " (may not get messages)"
		}
		if o != nil && s == o.to {
			line += " ← this chat"
		}
		if withWork {
			line += st.describeWork(s, o.in.Address)
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return "No session is running. Start one with:\n```\n" + claudecode.LaunchLine + "\n```"
	}
	return "Sessions:\n" + strings.Join(lines, "\n")
}

func (st *step) describeWork(s *session.Session, in chat.Address) string {
	var t turn.Turn
	if s.Kind != session.Agent { // its turns all do the same, and its rules are for no one chat
		in = chat.Address{}
		t = append(s.LiveTurns(), t)[0]
	} else {
		t = s.Turn(in)
	}
	text := ": idle"
	switch {
	case s.Kind != session.Agent && s.HookKey == "":
		text = "" // nothing shows what it does
	case t.State == turn.Stopping:
		text = ": stopping before its next step"
	case t.State == turn.Waiting:
		text = ": waiting for " + cmp.Or(t.Wants, "an answer")
	case t.State == turn.Working:
		text = fmt.Sprintf(": working for %v", st.now.Sub(t.Began).Round(time.Second))
		if t.Doing != "" {
			text += ", on " + t.Doing
		}
	case slices.ContainsFunc(s.Turns, func(t turn.Turn) bool { return len(t.Tasks) > 0 }):
		text = ": idle, with work running in the background"
	}
	for _, rule := range s.Rules {
		if rule.IsFor(in) {
			text += "\n  Always allowed: " + rule.Text
		}
	}
	return text
}
