package relay

import (
	"context"
	"os"
	"os/exec"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

// notifyTime keeps one stuck command from silencing the next question.
const notifyTime = 30 * time.Second

// ring has the notify command run for a prompt, once that is stored.
func (r *Relay) ring(tx *store.Tx, p store.Prompt) {
	tx.OnCommit(func() {
		select {
		case r.waiting <- p.Title:
		default:
		}
	})
}

// Run runs the notify command of config.json for each new prompt, until ctx
// ends. Messages in the self-chat do not ring, so this is how an owner hears.
func (r *Relay) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case title := <-r.waiting:
			if err := r.notify(ctx, title); err != nil {
				r.log.Warn("the notify command failed", "err", err)
			}
		}
	}
}

func (r *Relay) notify(ctx context.Context, title string) error {
	settings, err := config.LoadSettings(r.dir)
	if err != nil || len(settings.Notify) == 0 {
		return err
	}
	program, err := config.Expand(settings.Notify[0])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, settings.Notify[1:]...)
	cmd.Env = append(os.Environ(), "WHATSAPP_PROMPT="+title)
	return cmd.Run()
}
