package agent

import "context"

// A scheduledTurn supervises a thread that belongs to no record.
type scheduledTurn struct{ *chatTurn }

// began guards it: the guest of scheduled work is claudecode.Unattended.
func (t scheduledTurn) began(id string) error { return t.enter(id) }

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
