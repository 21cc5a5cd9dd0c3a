package chat

import "time"

// A Kind says what a message holds. The names appear in placeholders such as
// "(image)".
type Kind string

// Kinds that stand in a chat as a message of their own.
const (
	Text     Kind = "text"
	Image    Kind = "image"
	Video    Kind = "video"
	Audio    Kind = "audio"
	Voice    Kind = "voice"
	Document Kind = "document"
	Sticker  Kind = "sticker"
	Location Kind = "location" // Text has the coordinates, name and address
	Contact  Kind = "contact"  // Text has the names and numbers
	Poll     Kind = "poll"     // Text has the question and options

	// Of these, Text has all the words that the phone shows, a part to a line.
	Business    Kind = "business" // a template, a list, or a message with buttons
	Choice      Kind = "choice"   // the button or row that was tapped in one
	Event       Kind = "event"
	Invite      Kind = "invite" // to a group or a channel
	Product     Kind = "product"
	Order       Kind = "order" // or an invoice
	Payment     Kind = "payment"
	StickerPack Kind = "sticker-pack"
	Music       Kind = "music"
	AIAnswer    Kind = "ai-answer" // Meta AI's, passed on
	Call        Kind = "call"      // as in "missed voice call"

	ViewOnce      Kind = "view-once"     // WhatsApp withholds these from linked devices
	Undecryptable Kind = "undecryptable" // the sender has been asked to send it again
	Unsupported   Kind = "unsupported"
)

// Kinds that act on the message named by Target.
const (
	Edit     Kind = "edit"     // Text is the new text
	Deletion Kind = "deletion" // for everyone
	Reaction Kind = "reaction" // Text is the emoji; empty takes it back
	Vote     Kind = "vote"     // see Message.Votes
	HDCopy   Kind = "hd-copy"  // Media is a sharper copy of the photo
)

// IsChange reports whether k acts on another message.
func (k Kind) IsChange() bool {
	return k == Edit || k == Deletion || k == Reaction || k == Vote || k == HDCopy
}

// IsStructured reports whether the text of k is put together from a message's parts.
func (k Kind) IsStructured() bool {
	switch k {
	case Business, Choice, Event, Invite, Product, Order, Payment, StickerPack, Music, AIAnswer, Call:
		return true
	}
	return false
}

// IsPlaceholder reports whether the content may still arrive under the same id.
func (k Kind) IsPlaceholder() bool { return k == ViewOnce || k == Undecryptable }

// A Message is one thing said in a chat. WhatsApp vouches for Chat, Sender and
// Time. The sender chooses everything else, the ID included.
type Message struct {
	ID         string
	Chat       Address // in a direct chat, the other person
	Sender     Address
	SenderName string
	Time       time.Time     // by WhatsApp's clock
	Skew       time.Duration // how far the computer's clock is ahead of that; not archived
	FromMe     bool          // the account wrote it, on any of its devices
	FromPhone  bool          // on its phone, which no program can be; not archived
	Ours       bool          // this program sent it

	Kind        Kind
	Text        string // or the caption
	Transcribed bool   // Text is what a speech engine heard
	Edited      bool
	Forwarded   bool
	Media       *Media

	ReplyTo  string        // id of the quoted message, to be looked up in Chat only
	Target   string        // id of the message that a change acts on, likewise
	Album    string        // shared by the photos and videos that were sent together
	Mentions []Address     // not archived
	Votes    [][]byte      // SHA-256 of each chosen option; not archived
	Timer    time.Duration // the message disappears this long after Time; 0 is never

	Quoted   *Message // the sender's account of ReplyTo, which could say anything; not read back
	Original []byte   // the protobuf of an Unsupported message; not read back
}

// OurTime is Time by the computer's clock, to be compared with what that has timed.
func (m Message) OurTime() time.Time { return m.Time.Add(m.Skew) }

// Body returns the text, else a placeholder that names the kind.
func (m Message) Body() string {
	if m.Text == "" {
		return "(" + string(m.Kind) + ")"
	}
	return m.Text
}

// Media describes an attachment. Name, MIME and Size are the sender's claims.
type Media struct {
	Name string
	MIME string
	Size int64
	Ref  []byte // what the link needs to download it; opaque to all others
	File string // its name in inbox/, once it has been downloaded
	HD   bool   // Ref is a sharper copy that came later, and File may be the first one
}

// An Outgoing is one message to send. Kind is Text, Edit, Reaction, Poll, or
// the kind of File.
type Outgoing struct {
	Kind    Kind     `json:"kind"`
	Text    string   `json:"text,omitempty"` // or the caption, emoji or question
	Options []string `json:"options,omitempty"`
	File    *File    `json:"file,omitempty"`
	// Multiple lets several of a poll's options be chosen.
	Multiple bool `json:"multiple,omitempty"`
	// Target is the message that is edited or reacted to, else the one quoted.
	Target *Quote `json:"target,omitempty"`
	// Gist is set where Text repeats someone else's words, which must not outlive
	// their message. It is what is kept of Text once that has gone.
	Gist string `json:"gist,omitempty"`
}

// A Quote points at an earlier message in the same chat.
type Quote struct {
	ID     string  `json:"id"`
	Sender Address `json:"sender"`
	FromMe bool    `json:"fromMe,omitempty"`
	Text   string  `json:"text,omitempty"`
}

// A File is a local file to send, with what the phone needs to present it.
type File struct {
	Path      string `json:"path"`
	Name      string `json:"name"`
	MIME      string `json:"mime"`
	Size      int64  `json:"size"`
	Width     int    `json:"width,omitempty"`
	Height    int    `json:"height,omitempty"`
	Seconds   int    `json:"seconds,omitempty"`
	Thumbnail []byte `json:"thumbnail,omitempty"` // JPEG
	Waveform  []byte `json:"waveform,omitempty"`  // of a voice note
}

// A Role is the standing of someone who is admitted.
type Role string

// An admin approves and commands. A guest only talks.
const (
	Admin Role = "admin"
	Guest Role = "guest"
)
