package session

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
)

// Kinds of event that are no kind of message.
const (
	Outcome   chat.Kind = "outcome"   // of a prompt whose call has ended
	Command   chat.Kind = "command"   // for the agent: Text is the name, a space and the argument
	Scheduled chat.Kind = "scheduled" // a reminder's text, to which its admin has said yes
)

// ScheduledPrefix begins the id of scheduled work, which is no message that could be quoted.
const ScheduledPrefix = "scheduled-"

// late is the age from which a message's delay is worth the model's attention.
const late = time.Minute

// An Event is a message on its way to a session.
type Event struct {
	Seq           int64            `json:"seq,omitempty"` // its place in the session's stream
	Account       chat.JID         `json:"account"`
	Chat          chat.Address     `json:"chat"`
	ChatName      string           `json:"chatName,omitempty"`
	Sender        chat.Address     `json:"sender"`
	SenderName    string           `json:"senderName,omitempty"`
	Role          chat.Role        `json:"role"`
	ID            string           `json:"id"`
	Kind          chat.Kind        `json:"kind"`
	Text          string           `json:"text"`
	SentAt        time.Time        `json:"sentAt"`
	Age           time.Duration    `json:"age"`
	Target        string           `json:"target,omitempty"`        // the message that a change acts on
	Quote         chat.Quote       `json:"quote,omitzero"`          // from the archive, unless Unverified
	Unverified    bool             `json:"unverified,omitempty"`    // Quote is an admin's account of a message that the archive lacks
	QuotesForward bool             `json:"quotesForward,omitempty"` // Quote is of a forwarded message
	Files         []File           `json:"files,omitempty"`
	Skipped       int              `json:"skipped,omitempty"`
	Forwarded     bool             `json:"forwarded,omitempty"`
	Transcribed   bool             `json:"transcribed,omitempty"`
	Redelivered   bool             `json:"redelivered,omitempty"`
	Guest         claudecode.Guest `json:"guest,omitzero"` // set if a guest's words are in it
	Desk          DeskQuote        `json:"desk,omitzero"`
}

// A DeskQuote is set if an admin has quoted what /away sent for a session with no channel.
type DeskQuote struct {
	Line         string                  `json:"line"`         // the quoted message's id
	Conversation claudecode.Conversation `json:"conversation"` // empty if the session has ended since
}

// A File is one of an event's attachments.
type File struct {
	MessageID, Name, MIME string
	Size                  int64
	Photo                 string // the path of one that has been downloaded
	Problem               string // why it was not downloaded or transcribed
}

// A Notification is an event as a model reads it. Nothing in it can close or forge the tag
// that the client wraps it in.
type Notification struct {
	Content string            `json:"content"`
	Meta    map[string]string `json:"meta"`
}

// JSON returns it as one line, which no sender's text can break.
func (n Notification) JSON() string { return string(config.Encode(n)) }

// Render returns the event as a model reads it.
func (e Event) Render() Notification {
	meta := map[string]string{
		"chat_id": string(e.Chat.JID), "user": e.Sender.JID.User(), "from": e.Sender.JID.User(),
		"role": string(e.Role), "ts": e.SentAt.UTC().Format(time.RFC3339),
	}
	set := func(when bool, key, value string) {
		if when && value != "" {
			meta[key] = markup.Attribute(value)
		}
	}
	set(true, "message_id", e.ID)
	set(true, "user_name", cmp.Or(e.SenderName, e.Sender.String()))
	set(e.Forwarded, "forwarded", "true")
	set(e.Kind == Scheduled, "scheduled", "true")
	set(e.Transcribed, "transcribed", "true")
	set(e.Redelivered, "redelivered", "true")
	set(e.Chat.IsGroup(), "group", "true")
	set(e.Chat.IsGroup(), "group_name", e.ChatName)
	set(e.Skipped > 0, "unseen_before", strconv.Itoa(e.Skipped))
	set(e.Age > late, "delayed_s", strconv.Itoa(int(e.Age.Seconds())))
	set(e.Kind == chat.Edit || e.Kind == chat.Deletion, "edit_of", e.Target)
	set(e.Kind == chat.Deletion, "deleted", "true")
	set(e.Kind == chat.Reaction, "reaction_to", e.Target)
	set(true, "reply_to_id", e.Quote.ID)
	set(true, "reply_to_user", e.Quote.Sender.JID.User())
	set(true, "reply_to_text", e.Quote.Text)
	set(e.QuotesForward, "reply_to_forwarded", "true")
	set(e.Unverified, "reply_to_unverified", "true")

	var files, ids []string
	for _, f := range e.Files {
		files = append(files, fmt.Sprintf("%s (%s, %s)", markup.Attribute(f.Name), markup.Attribute(f.MIME), markup.Size(f.Size)))
		ids = append(ids, markup.Attribute(f.MessageID))
		set(true, "note", f.Problem)
	}
	if len(files) > 0 {
		meta["attachment_count"], meta["attachments"] = strconv.Itoa(len(files)), strings.Join(files, "; ")
	}
	if len(files) > 1 {
		meta["attachment_ids"] = strings.Join(ids, " ")
	}
	for i, path := range e.Photos() {
		meta[strings.TrimSuffix("image_path_"+strconv.Itoa(i+1), "_1")] = path // ours, and it must stay exact
	}
	return Notification{markup.Inert(e.Text), meta}
}

// HasOutsider is claudecode.Push.HasOutsider for the push that the event becomes.
func (e Event) HasOutsider() bool { return e.Forwarded || e.QuotesForward || e.Unverified }

// Photos returns the paths of the photos that have been downloaded.
func (e Event) Photos() (paths []string) {
	for _, f := range e.Files {
		if f.Photo != "" {
			paths = append(paths, f.Photo)
		}
	}
	return paths
}
