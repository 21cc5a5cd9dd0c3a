package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/waclient"
)

const (
	// A phone shows "typing…" for about ten seconds, so it is renewed sooner.
	typingRenewal = 8 * time.Second
	// typingBound ends it for a session that never answers.
	typingBound = 90 * time.Second
	// burstPause lets a burst of messages share one receipt.
	burstPause = 200 * time.Millisecond
	showTime   = 5 * time.Second
)

// Typing shows a chat that its message was taken: read ticks, then typing. They
// are a courtesy, so they are neither stored nor retried.
type Typing struct {
	link *waclient.Link
	log  *slog.Logger
	wake chan struct{}

	mu     sync.Mutex
	unread map[author][]string
	until  map[chat.JID]time.Time // when typing ends
}

type author struct{ in, sender chat.Address }

// NewTyping returns a Typing. Run must follow.
func NewTyping(link *waclient.Link, log *slog.Logger) *Typing {
	return &Typing{link: link, log: log, wake: make(chan struct{}, 1), unread: map[author][]string{}, until: map[chat.JID]time.Time{}}
}

// Begin shows that a session has a message.
func (s *Typing) Begin(m chat.Message) {
	s.change(func() {
		if key := (author{m.Chat, m.Sender}); !m.FromMe {
			s.unread[key] = append(s.unread[key], m.ID)
		}
		s.until[m.Chat.JID] = time.Now().Add(typingBound)
	})
}

// End shows that it is no longer at work on that chat.
func (s *Typing) End(in chat.Address) { s.change(func() { delete(s.until, in.JID) }) }

func (s *Typing) change(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends.
func (s *Typing) Run(ctx context.Context) {
	shown := map[chat.JID]time.Time{} // when each chat was last sent "typing"
	for {
		var renew <-chan time.Time
		if len(shown) > 0 {
			renew = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
		case <-renew:
		}
		// What was queued is pushed at start-up, before there is a connection.
		_ = s.link.WaitReady(ctx) // show logs a failure
		s.show(ctx, shown)
		select {
		case <-ctx.Done():
		case <-time.After(burstPause):
		}
	}
}

func (s *Typing) show(ctx context.Context, shown map[chat.JID]time.Time) {
	s.mu.Lock()
	unread, typing := s.unread, map[chat.JID]bool{}
	s.unread = map[author][]string{}
	for in := range shown {
		typing[in] = false
	}
	for in, until := range s.until {
		if time.Now().Before(until) {
			typing[in] = true
		} else {
			delete(s.until, in)
		}
	}
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, showTime)
	defer cancel()
	note := func(err error) {
		if err != nil {
			s.log.Debug("no sign of life shown", "err", err)
		}
	}
	for a, ids := range unread {
		note(s.link.MarkRead(ctx, a.in, a.sender, ids...))
	}
	for in, on := range typing {
		if on && time.Since(shown[in]) < typingRenewal {
			continue
		}
		shown[in] = time.Now()
		if !on {
			delete(shown, in)
		}
		note(s.link.Typing(ctx, chat.AddressOf(in), on))
	}
}
