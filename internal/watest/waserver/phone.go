package waserver

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"go.mau.fi/whatsmeow/types"
)

// firstLID keeps LIDs longer than the numbers in tests, so a mix-up shows.
const firstLID = 900_000_000_000_000

// A Chat is a Phone or a Group, or a type that embeds one.
type Chat interface{ address() types.JID }

// A Person is a Phone, or a type that embeds one.
type Person interface {
	Chat
	phone() *Phone
}

// A Phone is an account and its main device. The exported fields do not change.
type Phone struct {
	Number  string // digits only
	Name    string // the name that it gave itself
	PN, LID types.JID

	s         *Server
	endpoints map[uint16]*endpoint
	links     int
	wrote     bool // to the linked account
	asleep    bool
	sent      map[string]*record

	received journal[*Message]
	mirrored journal[*Message]
	signals  journal[Signal]
	byID     map[string]*Message // those of received and mirrored
	retries  map[string]int      // requests made for a message not yet read

	contacts []contact
	past     []Past
}

func (p *Phone) address() types.JID { return p.LID }
func (p *Phone) phone() *Phone      { return p }

// A PhoneOption changes a new account.
type PhoneOption func(*Phone)

// WithLID chooses the digits of the account's LID.
func WithLID(digits string) PhoneOption {
	return func(p *Phone) { p.LID.User = digits }
}

// AlsoSpelled makes a look-up of another number find the account, as with
// Brazil's ninth digit. An account that has exactly that number wins.
func AlsoSpelled(number string) PhoneOption {
	return func(p *Phone) { p.s.aliases[number] = p }
}

// NewPhone registers an account. The number is digits, with the country code.
func (s *Server) NewPhone(number, name string, opts ...PhoneOption) *Phone {
	defer s.lock().unlock()
	p := &Phone{
		Number:    number,
		Name:      name,
		PN:        types.NewJID(number, types.DefaultUserServer),
		LID:       types.NewJID(strconv.Itoa(firstLID+s.next()), types.HiddenUserServer),
		s:         s,
		endpoints: map[uint16]*endpoint{},
		sent:      map[string]*record{},
		byID:      map[string]*Message{},
		retries:   map[string]int{},
	}
	for _, opt := range opts {
		opt(p)
	}
	s.phones[p.PN], s.phones[p.LID] = p, p
	return p
}

// Reregister gives the phone's number to a new account, with a new LID and new
// keys, as when a number is recycled. The old account leaves its groups, and its
// phone is not to be used again. The client learns of the new one from its first
// message or from a look-up.
func (p *Phone) Reregister(name string) *Phone {
	p.s.lock()
	groups := slices.DeleteFunc(slices.Clone(p.s.groups), func(g *Group) bool { return !g.has(p) })
	p.s.unlock()
	for _, g := range groups {
		g.Remove(p)
	}
	return p.s.NewPhone(p.Number, name)
}

// SetAsleep makes the phone ignore the client's requests for history, media
// and resends, or answer them again.
func (p *Phone) SetAsleep(asleep bool) {
	defer p.s.lock().unlock()
	p.asleep = asleep
}

// Received returns the messages that the phone shows as from the client, oldest
// first. For the owner those are the self-chat and groups; see Mirrored.
func (p *Phone) Received() []Message { return p.copyOf(&p.received) }

// Mirrored returns the owner's copies of what the client sent to other people.
func (p *Phone) Mirrored() []Message { return p.copyOf(&p.mirrored) }

func (p *Phone) copyOf(j *journal[*Message]) []Message {
	defer p.s.lock().unlock()
	all := make([]Message, len(j.items))
	for i, m := range j.items {
		all[i] = *m
	}
	return all
}

// WaitMatch returns the next received message that matches. It consumes that
// one and all before it; if it fails, none. match must not call the server.
func (p *Phone) WaitMatch(ctx context.Context, match func(Message) bool) (m Message, err error) {
	err = p.received.wait(ctx, p.s, func(next *Message) bool {
		m = *next
		return match(m)
	})
	if err != nil {
		return Message{}, err
	}
	return m, nil
}

// WaitFor is WaitMatch for a message whose Text contains this.
func (p *Phone) WaitFor(ctx context.Context, text string) (Message, error) {
	return p.WaitMatch(ctx, func(m Message) bool { return strings.Contains(m.Text, text) })
}

// Next returns the first message that no wait has consumed.
func (p *Phone) Next(ctx context.Context) (Message, error) { return p.WaitFor(ctx, "") }

// WaitCopies returns once the client has sent the phone this message n times.
func (p *Phone) WaitCopies(ctx context.Context, id string, n int) error {
	return p.s.wait(ctx, func() bool { return p.byID[id] != nil && p.byID[id].Copies >= n })
}

// A Signal is something other than a message that a person can see the client do.
type Signal struct {
	Kind string
	Chat types.JID // as Message.Chat; empty for presence
	ID   string    // the message, for receipts
}

// Kinds of Signal. Presence goes to the owner's phone. An inactive receipt
// draws no tick, so it is no signal.
const (
	Delivered   = "delivered"
	Read        = "read"
	Typing      = "composing"
	Paused      = "paused"
	Available   = "available"
	Unavailable = "unavailable"
)

// Signals returns the signals that the phone has had, oldest first.
func (p *Phone) Signals() []Signal {
	defer p.s.lock().unlock()
	return slices.Clone(p.signals.items)
}

// WaitSignal returns the next signal of a kind, and consumes as WaitMatch does.
func (p *Phone) WaitSignal(ctx context.Context, kind string) (signal Signal, err error) {
	err = p.signals.wait(ctx, p.s, func(next Signal) bool {
		signal = next
		return next.Kind == kind
	})
	if err != nil {
		return Signal{}, err
	}
	return signal, nil
}

// WaitRead returns once the client has marked this message as read.
func (p *Phone) WaitRead(ctx context.Context, id string) error {
	return p.s.wait(ctx, func() bool {
		return slices.ContainsFunc(p.signals.items, func(s Signal) bool { return s.Kind == Read && s.ID == id })
	})
}

func (p *Phone) notice(signal Signal) { p.signals.add(signal, p.s.retain) }

// A journal is what has happened, in order, and how far waits have read it.
type journal[T any] struct {
	items    []T
	dropped  int
	consumed int // counts the dropped ones too
}

// add appends an item, and returns the one that made room for it, if any.
func (j *journal[T]) add(item T, retain int) (dropped T) {
	j.items = append(j.items, item)
	if retain > 0 && len(j.items) > retain {
		dropped, j.items = j.items[0], j.items[1:]
		j.dropped++
	}
	return dropped
}

func (j *journal[T]) wait(ctx context.Context, s *Server, match func(T) bool) error {
	at := 0
	return s.wait(ctx, func() bool {
		for at = max(at, j.consumed, j.dropped); at-j.dropped < len(j.items); at++ {
			if match(j.items[at-j.dropped]) {
				j.consumed = at + 1
				return true
			}
		}
		return false
	})
}
