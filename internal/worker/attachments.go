// Package worker has the jobs that wait for the network or for a set time, and so
// cannot be part of a step. Each has a struct and a goroutine of its own.
package worker

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/internal/voice"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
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

// Attachments downloads photos and transcribes voice notes.
type Attachments struct {
	dir      config.Dir
	db       *store.Store
	link     *waclient.Link
	log      *slog.Logger
	dispatch func() error // called when a delivery has become ready

	photos, voices chan store.Delivery
	preparing      sync.Map // the ids of those in either
}

// NewAttachments returns an Attachments. Run must follow.
func NewAttachments(dir config.Dir, db *store.Store, link *waclient.Link, log *slog.Logger, dispatch func() error) *Attachments {
	const waiting = 64
	return &Attachments{
		dir: dir, db: db, link: link, log: log, dispatch: dispatch,
		photos: make(chan store.Delivery, waiting), voices: make(chan store.Delivery, waiting),
	}
}

// Run works until ctx ends.
func (a *Attachments) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for range photosAtOnce {
		workers.Go(func() { a.prepareFrom(ctx, a.photos) })
	}
	a.prepareFrom(ctx, a.voices)
}

// Prepare starts on the photos and voice notes among these deliveries.
func (a *Attachments) Prepare(line []store.Delivery) {
	for _, d := range line {
		if d.Prepared {
			continue
		}
		if _, begun := a.preparing.LoadOrStore(d.ID, true); begun {
			continue
		}
		queue := a.photos
		if d.Kind == chat.Voice {
			queue = a.voices
		}
		select {
		case queue <- d:
		default:
			a.preparing.Delete(d.ID) // a later dispatch will offer it again
		}
	}
}

// prepareFrom works through one queue until ctx ends. A failure does not stop a
// message: it goes on as an attachment, with the reason.
func (a *Attachments) prepareFrom(ctx context.Context, queue <-chan store.Delivery) {
	for {
		var d store.Delivery
		select {
		case <-ctx.Done():
			return
		case d = <-queue:
		}
		var problem string
		err := a.prepareOne(ctx, d)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			problem = "Not downloaded: "
			if d.Kind == chat.Voice {
				problem = "Not transcribed: "
			}
			problem += chat.AsError(err).Message
			a.log.Info("attachment not prepared", "id", d.MessageID, "err", err)
		}
		err = a.db.Update(func(tx *store.Tx) error { return tx.Prepared(d.ID, problem) })
		if err == nil {
			err = a.dispatch()
		}
		a.preparing.Delete(d.ID)
		if err != nil {
			a.log.Error("cannot record an attachment", "id", d.MessageID, "err", err)
		}
	}
}

func (a *Attachments) prepareOne(ctx context.Context, d store.Delivery) error {
	var m store.Message
	var found bool
	err := a.db.View(func(tx *store.Tx) (err error) {
		m, found, err = tx.MessageAt(d.Row)
		return err
	})
	if err != nil || !found {
		return err
	}
	patience := photoTime
	if d.Kind == chat.Voice {
		patience = voiceTime
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it took over %v, and the chat could not wait for it", patience))
	defer cancel()
	if d.Kind == chat.Voice {
		_, err := a.Transcribe(ctx, m)
		return err
	}
	_, err = a.Download(ctx, m, unaskedSize)
	return err
}

// Download returns the path of a message's attachment in inbox/, fetching it if
// it is not there.
func (a *Attachments) Download(ctx context.Context, m store.Message, limit int64) (string, error) {
	if m.Media == nil {
		return "", chat.NotFound.Errorf("message %s has no attachment that can be downloaded: it is %s", m.ID, m.Kind)
	}
	path, ok := media.Path(a.dir, m.Message)
	if ok && !awaitsHD(m, path) {
		return path, nil
	}
	fetched, err := a.fetch(ctx, m, limit)
	if err != nil && ok {
		return path, nil // the standard copy is better than none
	}
	if err == nil && ok && fetched != path {
		media.Remove(a.dir, m.Media.File)
	}
	return fetched, err
}

// awaitsHD reports whether the file at path is the standard copy of an HD photo.
func awaitsHD(m store.Message, path string) bool {
	info, err := os.Stat(path)
	return m.Media.HD && err == nil && info.Size() != m.Media.Size
}

func (a *Attachments) fetch(ctx context.Context, m store.Message, limit int64) (string, error) {
	if err := a.Connected(ctx); err != nil {
		return "", err
	}
	name, err := media.Receive(a.dir, m.Message, func(f *os.File) error { return a.link.Download(ctx, m.Message, f, limit) })
	if err != nil {
		return "", err
	}
	if err := a.db.Update(func(tx *store.Tx) error { return tx.SetFile(m.Row, name) }); err != nil {
		media.Remove(a.dir, name) // the message may have been deleted meanwhile
		return "", err
	}
	return a.dir.Join("inbox", name), nil
}

// Connected waits a little for the link, and says what is wrong if it stays down.
func (a *Attachments) Connected(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	err := a.link.WaitReady(bounded)
	if err != nil && bounded.Err() != nil {
		status := a.link.Status()
		return chat.Unavailable.Errorf("WhatsApp cannot be reached (%s). Try again later. %s", status.State, status.Advice)
	}
	return err
}

// Transcribe returns what is said in a voice note, and makes that its text.
func (a *Attachments) Transcribe(ctx context.Context, m store.Message) (string, error) {
	if m.Transcribed {
		return m.Text, nil
	}
	if m.Kind != chat.Voice && m.Kind != chat.Audio {
		return "", chat.Invalid.Errorf("message %s is %s, not a voice note", m.ID, m.Kind)
	}
	settings, err := config.LoadSettings(a.dir)
	if err != nil {
		return "", err
	}
	if engine := settings.Transcribe; len(engine.Command) == 0 && engine.URL == "" {
		return "", voice.ErrNoEngine
	}
	path, err := a.Download(ctx, m, unaskedSize)
	if err != nil {
		return "", err
	}
	text, err := voice.Transcribe(ctx, settings.Transcribe, path)
	if err != nil {
		return "", err
	}
	return text, a.db.Update(func(tx *store.Tx) error { return tx.SetTranscript(m.Row, text) })
}
