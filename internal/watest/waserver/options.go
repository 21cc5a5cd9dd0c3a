package waserver

import (
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
)

// An Option changes how a phone sends a message.
type Option func(*options)

type options struct {
	chat   types.JID
	id     string
	at     time.Time
	device uint16

	quote       string
	quoteAuthor Person
	quoteText   string
	mentions    []types.JID
	forwarded   bool
	timer       *time.Duration

	hideNumber      bool
	byNumber        bool
	sealedOtherwise bool

	garbled     bool
	unavailable bool
	noResend    bool
	viaOwner    bool
}

func collect(opts []Option) (o options) {
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// To chooses the chat: a group or, for the owner, another person. Without it a
// phone writes to the linked account, which for the owner is the self-chat.
func To(chat Chat) Option { return func(o *options) { o.chat = chat.address() } }

// ID chooses the message's id.
func ID(id string) Option { return func(o *options) { o.id = id } }

// At chooses the time at which the server got the message.
func At(t time.Time) Option { return func(o *options) { o.at = t } }

// Ago is At for so long before now.
func Ago(d time.Duration) Option { return At(time.Now().Add(-d)) }

// FromDevice sends from another of the account's devices, from 1 to 98.
func FromDevice(n uint16) Option { return func(o *options) { o.device = n } }

// Quote makes the message a reply to an earlier one, from anybody.
func Quote(id string) Option { return func(o *options) { o.quote = id } }

// QuoteAs is Quote with the author and text that the sender claims.
func QuoteAs(id string, author Person, text string) Option {
	return func(o *options) { o.quote, o.quoteAuthor, o.quoteText = id, author, text }
}

// Mention lists these addresses, each a phone's PN or LID, as mentioned. The
// text should have "@" and the same digits.
func Mention(who ...types.JID) Option {
	return func(o *options) { o.mentions = append(o.mentions, who...) }
}

// Forwarded marks the message as forwarded.
func Forwarded() Option { return func(o *options) { o.forwarded = true } }

// Timer makes the message disappear after d, whatever the chat's timer is.
func Timer(d time.Duration) Option { return func(o *options) { o.timer = &d } }

// HideNumber gives only LIDs, with no number beside them.
func HideNumber() Option { return func(o *options) { o.hideNumber = true } }

// ByNumber uses the older addressing: numbers, with the LID beside them.
func ByNumber() Option { return func(o *options) { o.byNumber = true } }

// SealedOtherwise seals a vote, edit or reaction with the names that its stanza
// does not use: with LIDs if it goes by number, and else with numbers.
func SealedOtherwise() Option { return func(o *options) { o.sealedOtherwise = true } }

// Undecryptable damages the ciphertext. The phone sends the message again when
// the client asks, unless NeverResent is given too.
func Undecryptable() Option { return func(o *options) { o.garbled = true } }

// NeverResent makes the sender ignore retry receipts for the message.
func NeverResent() Option { return func(o *options) { o.noResend = true } }

// ResentByOwner makes the owner's phone hand over its own copy when the client
// asks it for the message.
func ResentByOwner() Option { return func(o *options) { o.viaOwner = true } }

// contextFor returns what the options and the chat's timer add to a message,
// or nil.
func (s *Server) contextFor(r *record) *waE2E.ContextInfo {
	o, timer := r.options, s.timers[r.chat]
	if o.timer != nil {
		timer.life, timer.set = *o.timer, now()
	}
	if o.quote == "" && o.mentions == nil && !o.forwarded && timer.life == 0 {
		return nil
	}
	info := new(waE2E.ContextInfo)
	if o.quote != "" {
		info.StanzaID, info.QuotedMessage = &o.quote, plainText(o.quoteText)
		if o.quoteAuthor != nil {
			info.Participant = new(o.nameOf(o.quoteAuthor.phone()).String())
		} else if quoted := s.records[o.quote]; quoted != nil {
			info.Participant, info.QuotedMessage = new(o.nameOf(quoted.from).String()), quoted.body
		}
	}
	for _, jid := range o.mentions {
		info.MentionedJID = append(info.MentionedJID, jid.String())
	}
	if o.forwarded {
		info.IsForwarded, info.ForwardingScore = new(true), new(uint32(1))
	}
	if timer.life > 0 {
		info.Expiration, info.EphemeralSettingTimestamp = seconds(timer.life), &timer.set
	}
	return info
}

// nameOf returns a person's address in the form that the message uses.
func (o options) nameOf(p *Phone) types.JID {
	if o.byNumber {
		return p.PN
	}
	return p.LID
}

// A timer is a chat's setting for disappearing messages.
type timer struct {
	life time.Duration
	set  int64
}

func seconds(d time.Duration) *uint32 { return new(uint32(d / time.Second)) }
