package agent

import (
	"context"

	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
)

// sendDiff does /diff, also while a turn is running.
func (a *Agent) sendDiff(ctx context.Context, e session.Event) {
	r, err := a.load(e)
	if err != nil {
		a.say(ctx, e, "⚠️ /diff failed: "+describe(err))
		return
	}
	a.callOrLog(ctx, ops.Diff, ops.TurnArgs{Chat: e.Chat, Sender: e.Sender, Folder: a.folderOf(r)})
}
