package watest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"

	"whatsapp-channel/internal/watest/waserver"
)

// A Phone is a waserver.Phone whose errors fail the test and whose waits have
// the World's deadline. The methods that send return the new message's id.
type Phone struct {
	*waserver.Phone
	w *World
}

// NewPhone registers another account. The number is digits, with the country code.
func (w *World) NewPhone(number, name string, opts ...waserver.PhoneOption) *Phone {
	return &Phone{w.Server.NewPhone(number, name, opts...), w}
}

func (p *Phone) sent(id string, err error) string {
	p.w.t.Helper()
	check(p.w.t, err)
	return id
}

// Send sends a text.
func (p *Phone) Send(text string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.Send(text, opts...))
}

// SendProto sends any message.
func (p *Phone) SendProto(m *waE2E.Message, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.SendProto(m, opts...))
}

// SendFile sends a photo, video, audio, voice note, document or sticker.
func (p *Phone) SendFile(f waserver.File, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.SendFile(f, opts...))
}

// SendViewOnce sends view-once media, which a linked device cannot open.
func (p *Phone) SendViewOnce(opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.SendViewOnce(opts...))
}

// SendPoll sends a poll.
func (p *Phone) SendPoll(question string, choices []string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.SendPoll(question, choices, opts...))
}

// PostStatus posts a status update.
func (p *Phone) PostStatus(text string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.PostStatus(text, opts...))
}

// SetTimer sets a direct chat's timer for disappearing messages.
func (p *Phone) SetTimer(d time.Duration, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.SetTimer(d, opts...))
}

// Edit changes the text of a message.
func (p *Phone) Edit(id, text string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.Edit(id, text, opts...))
}

// EditSealed is Edit in the newer, encrypted form.
func (p *Phone) EditSealed(id, text string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.EditSealed(id, text, opts...))
}

// Revoke deletes a message for everyone.
func (p *Phone) Revoke(id string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.Revoke(id, opts...))
}

// React reacts to a message.
func (p *Phone) React(id, emoji string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.React(id, emoji, opts...))
}

// Vote votes in a poll.
func (p *Phone) Vote(id string, choices []string, opts ...waserver.Option) string {
	p.w.t.Helper()
	return p.sent(p.Phone.Vote(id, choices, opts...))
}

// SendAlbum sends an album and returns the ids of its files.
func (p *Phone) SendAlbum(files []waserver.File, opts ...waserver.Option) []string {
	p.w.t.Helper()
	ids, err := p.Phone.SendAlbum(files, opts...)
	check(p.w.t, err)
	return ids
}

// Redeliver has WhatsApp deliver the same stanza again.
func (p *Phone) Redeliver(id string) {
	p.w.t.Helper()
	check(p.w.t, p.Phone.Redeliver(id))
}

// Resend sends a message again, encrypted afresh.
func (p *Phone) Resend(id string) {
	p.w.t.Helper()
	check(p.w.t, p.Phone.Resend(id))
}

// AskAgain sends a retry receipt for a message that the phone has.
func (p *Phone) AskAgain(id string) {
	p.w.t.Helper()
	check(p.w.t, p.Phone.AskAgain(id))
}

// MarkRead marks a message that the phone has as read.
func (p *Phone) MarkRead(id string) {
	p.w.t.Helper()
	check(p.w.t, p.Phone.MarkRead(id))
}

// Next returns the next message from the program.
func (p *Phone) Next() waserver.Message {
	p.w.t.Helper()
	return p.WaitMatch("a message", func(waserver.Message) bool { return true })
}

// WaitFor returns the next message whose text contains this. It consumes that
// one and all before it.
func (p *Phone) WaitFor(text string) waserver.Message {
	p.w.t.Helper()
	return p.WaitMatch(fmt.Sprintf("%q", text), func(m waserver.Message) bool { return strings.Contains(m.Text, text) })
}

// WaitReaction is WaitFor for a reaction to a message. It returns the emoji.
func (p *Phone) WaitReaction(id string) string {
	p.w.t.Helper()
	return p.WaitMatch("a reaction to "+id, func(m waserver.Message) bool { return m.ReactionTo == id }).Text
}

// WaitFile is WaitFor for a message with a file, which it downloads.
func (p *Phone) WaitFile() (waserver.Message, []byte) {
	p.w.t.Helper()
	m := p.WaitMatch("a file", func(m waserver.Message) bool { return m.File != nil })
	data, err := m.File.Bytes()
	check(p.w.t, err)
	return m, data
}

// WaitMatch is WaitFor for any condition; what describes it for a failure.
func (p *Phone) WaitMatch(what string, match func(waserver.Message) bool) (m waserver.Message) {
	p.w.t.Helper()
	p.await(what, func(ctx context.Context) (err error) {
		m, err = p.Phone.WaitMatch(ctx, match)
		return err
	})
	return m
}

// WaitSignal returns the next signal of a kind, such as waserver.Typing.
func (p *Phone) WaitSignal(kind string) (signal waserver.Signal) {
	p.w.t.Helper()
	p.await("the signal "+kind, func(ctx context.Context) (err error) {
		signal, err = p.Phone.WaitSignal(ctx, kind)
		return err
	})
	return signal
}

// WaitRead waits for the program to mark a message as read.
func (p *Phone) WaitRead(id string) {
	p.w.t.Helper()
	p.await("a read receipt for "+id, func(ctx context.Context) error { return p.Phone.WaitRead(ctx, id) })
}

// WaitCopies waits until the program has sent a message n times.
func (p *Phone) WaitCopies(id string, n int) {
	p.w.t.Helper()
	p.await(fmt.Sprintf("copy %d of %s", n, id), func(ctx context.Context) error { return p.Phone.WaitCopies(ctx, id, n) })
}

// WantNothing fails if the phone has had any message, typing or read receipt.
// It does not wait: first wait for something that would have come later.
func (p *Phone) WantNothing() {
	p.w.t.Helper()
	noticed := slices.ContainsFunc(p.Signals(), func(s waserver.Signal) bool {
		return s.Kind != waserver.Delivered && s.Kind != waserver.Unavailable
	})
	if noticed || len(p.Received()) > 0 {
		p.w.t.Fatalf("%s should have had nothing\n%s", p.Name, p.seen())
	}
}

func (p *Phone) await(what string, wait func(context.Context) error) {
	p.w.t.Helper()
	p.w.await(p.w.t, what+" on the phone of "+p.Name, p.seen, wait)
}

func (p *Phone) seen() string {
	var messages, signals strings.Builder
	for _, m := range p.Received() {
		fmt.Fprintf(&messages, "%s %.300q\n", m.ID, m.Text)
	}
	for _, s := range p.Signals() {
		fmt.Fprintln(&signals, s.Kind, s.ID)
	}
	return section("messages, consumed or not", messages.String()) + section("signals", signals.String())
}
