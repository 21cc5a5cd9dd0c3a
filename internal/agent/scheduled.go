package agent

import (
	"context"

	"whatsapp-channel/internal/session"
)

// A scheduledTurn supervises a thread that belongs to no record.
type scheduledTurn struct{ *chatTurn }

// began guards it: the guest of scheduled work is claudecode.Unattended.
func (t scheduledTurn) began(id string) error { return t.enter(id) }

// needsOwnTurn reports whether an event cannot join a running turn: scheduled work has
// its own thread, and a project's command is looked up as a turn begins.
func needsOwnTurn(e session.Event) bool { return e.Kind == session.Scheduled || typedCommand(e) != nil }

// runScheduled does a reminder's work in a fresh thread that is not kept. The chat's
// own thread and its mode play no part.
func (t *chatTurn) runScheduled(ctx context.Context) (string, error) {
	t.steerable = false
	preamble, err := t.record.memory(t.role).preamble("")
	if err != nil {
		return "", err
	}
	spec := t.specFor(t.record, t.role)
	spec.thread, spec.mode, spec.unsaved, spec.turn = "", "", true, t.turnEnvValue()
	c, err := t.backend.start(ctx, spec)
	if err != nil {
		return "", err
	}
	defer t.discard(c)
	return c.run(ctx, preamble+t.from.Render().JSON(), scheduledTurn{t})
}
