package hub

import (
	"context"
	"fmt"
	"os"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/internal/voice"
	"whatsapp-channel/store"
)

const (
	photosAtOnce = 3
	// unaskedSize bounds what a sender can make us download by merely sending it.
	unaskedSize = 32 << 20
	// The rest of a chat waits for its photo or voice note, but no longer than this.
	photoTime = 20 * time.Second
	voiceTime = 2 * time.Minute
	// connectTime is how long a download waits for a link that is down.
	connectTime = 10 * time.Second
)

// prepare starts downloading the photos and transcribing the voice notes in a line.
func (h *Hub) prepare(line []store.Delivery) {
	for _, d := range line {
		if d.Prepared || h.preparing[d.ID] {
			continue
		}
		queue := h.toFetch
		if d.Kind == chat.Voice {
			queue = h.toListen
		}
		select {
		case queue <- d:
			h.preparing[d.ID] = true
		default: // a later dispatch will offer it again
		}
	}
}

// prepareFrom works through one queue until ctx ends. A failure does not stop a
// message: it goes on as an attachment, with the reason.
func (h *Hub) prepareFrom(ctx context.Context, queue <-chan store.Delivery) {
	for {
		var d store.Delivery
		select {
		case <-ctx.Done():
			return
		case d = <-queue:
		}
		var note string
		if err := h.prepareOne(ctx, d); ctx.Err() != nil {
			return
		} else if err != nil {
			note = "Not downloaded: "
			if d.Kind == chat.Voice {
				note = "Not transcribed: "
			}
			note += chat.AsError(err).Message
			h.log.Info("attachment not prepared", "id", d.MessageID, "err", err)
		}
		err := h.step(func(tx *store.Tx) error {
			delete(h.preparing, d.ID)
			if err := tx.Prepared(d.ID, note); err != nil {
				return err
			}
			return h.dispatchAll(tx)
		})
		if err != nil {
			h.log.Error("cannot record an attachment", "id", d.MessageID, "err", err)
		}
	}
}

func (h *Hub) prepareOne(ctx context.Context, d store.Delivery) error {
	var m store.Message
	var found bool
	if err := h.db.View(func(tx *store.Tx) (err error) { m, found, err = tx.MessageAt(d.Row); return err }); !found {
		return err
	}
	patience := photoTime
	if d.Kind == chat.Voice {
		patience = voiceTime
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it took over %v, and the chat could not wait for it", patience))
	defer cancel()
	if d.Kind == chat.Voice {
		_, err := h.Transcribe(ctx, m)
		return err
	}
	_, err := h.Download(ctx, m, unaskedSize)
	return err
}

// Download returns the path of a message's attachment in inbox/, fetching it if
// it is not there.
func (h *Hub) Download(ctx context.Context, m store.Message, limit int64) (string, error) {
	if m.Media == nil {
		return "", chat.NotFound.Errorf("message %s has no attachment that can be downloaded: it is %s", m.ID, m.Kind)
	}
	if path, ok := media.Path(h.dir, m.Message); ok {
		return path, nil
	}
	if err := h.Connected(ctx); err != nil {
		return "", err
	}
	name, err := media.Receive(h.dir, m.Message, func(f *os.File) error { return h.link.Download(ctx, m.Message, f, limit) })
	if err != nil {
		return "", err
	}
	if err := h.db.Update(func(tx *store.Tx) error { return tx.SetFile(m.Row, name) }); err != nil {
		media.Remove(h.dir, name) // the message may have been deleted meanwhile
		return "", err
	}
	return h.dir.Join("inbox", name), nil
}

// Connected waits a little for the link, and says what is wrong if it stays down.
func (h *Hub) Connected(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	err := h.link.WaitReady(bounded)
	if err != nil && bounded.Err() != nil {
		status := h.link.Status()
		return chat.Unavailable.Errorf("WhatsApp cannot be reached (%s). Try again later. %s", status.State, status.Advice)
	}
	return err
}

// Transcribe returns what is said in a voice note, and makes that its text.
func (h *Hub) Transcribe(ctx context.Context, m store.Message) (string, error) {
	if m.Transcribed {
		return m.Text, nil
	}
	if m.Kind != chat.Voice && m.Kind != chat.Audio {
		return "", chat.Invalid.Errorf("message %s is %s, not a voice note", m.ID, m.Kind)
	}
	settings, err := config.LoadSettings(h.dir)
	if err != nil {
		return "", err
	}
	if engine := settings.Transcribe; len(engine.Command) == 0 && engine.URL == "" {
		return "", voice.ErrNoEngine
	}
	path, err := h.Download(ctx, m, unaskedSize)
	if err != nil {
		return "", err
	}
	text, err := voice.Transcribe(ctx, settings.Transcribe, path)
	if err != nil {
		return "", err
	}
	return text, h.db.Update(func(tx *store.Tx) error { return tx.SetTranscript(m.Row, text) })
}
