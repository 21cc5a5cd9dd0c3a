package hub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/store"
)

// An Event is a message as a session reads it. Nothing in it can close or forge
// the tag that the client wraps it in.
type Event struct {
	Seq     int64             `json:"seq,omitempty"` // its place in the session's stream
	Content string            `json:"content"`
	Meta    map[string]string `json:"meta"`
	// Command is set for the agent alone: an admin's command, without its slash.
	// Content then holds the argument.
	Command string `json:"command,omitempty"`
	// Guest is set if a guest's words are in it.
	Guest claudecode.Guest `json:"guest,omitzero"`
}

// JSON returns the event as one line, which no sender's text can break.
func (e Event) JSON() string {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(Event{Content: e.Content, Meta: e.Meta}) // strings always encode
	return strings.TrimSpace(line.String())
}

func (e Event) size() int { return len(e.JSON()) }

// Kinds of delivery that are no kind of message. Their Note is their text.
const (
	kindOutcome chat.Kind = "outcome" // of a prompt whose call has ended
	kindCommand chat.Kind = "command" // for the agent: the name, a space, the argument
)

// late is the age from which a message's delay is worth the model's attention.
const late = time.Minute

type meta map[string]string

// set adds a value that someone else may have chosen, unless it is empty.
func (m meta) set(key, value string) {
	if value != "" {
		m[key] = markup.Attribute(value)
	}
}

func (m meta) flag(key string, on bool) {
	if on {
		m[key] = "true"
	}
}

// eventOf describes one message, or the messages of one album.
func (h *Hub) eventOf(tx *store.Tx, parcels []parcel) (Event, error) {
	d, m := parcels[0].Delivery, parcels[0].m
	meta := meta{
		"chat_id": string(m.Chat.JID), "user": m.Sender.JID.User(), "from": m.Sender.JID.User(),
		"role": string(d.Role), "ts": d.SentAt.UTC().Format(time.RFC3339),
	}
	meta.set("message_id", d.MessageID)
	meta.set("user_name", cmp.Or(m.SenderName, m.Sender.String()))
	meta.flag("forwarded", m.Forwarded)
	meta.flag("transcribed", m.Transcribed)
	meta.flag("redelivered", d.Offered)
	if m.Chat.IsGroup() {
		meta.flag("group", true)
		meta.set("group_name", m.ChatName)
	}
	if d.Skipped > 0 {
		meta["unseen_before"] = strconv.Itoa(d.Skipped)
	}
	if age := h.now.Sub(d.SentAt); age > late {
		meta["delayed_s"] = strconv.Itoa(int(age.Seconds()))
	}

	about, shown := m.ReplyTo, []store.Message{m}
	switch d.Kind {
	case kindCommand:
		name, argument, _ := strings.Cut(d.Note, " ")
		return Event{Command: name, Content: argument, Meta: meta}, nil
	case chat.Edit, chat.Deletion:
		meta.set("edit_of", d.Target)
		meta.flag("deleted", d.Kind == chat.Deletion)
	case chat.Reaction:
		meta.set("reaction_to", d.Target)
	case kindOutcome:
		about = d.Target
	}
	if about != "" {
		// The sender's own account of the quote could say anything, so it is not used.
		quoted, found, err := tx.Message(d.Chat, about)
		if err != nil {
			return Event{}, err
		}
		if meta.set("reply_to_id", about); found {
			shown = append(shown, quoted)
			meta.set("reply_to_user", quoted.Sender.JID.User())
			meta.set("reply_to_text", quoted.Body())
		}
	}
	h.describeMedia(meta, parcels)

	var captions []string
	for _, p := range parcels {
		if p.m.Text != "" {
			captions = append(captions, p.m.Text)
		}
	}
	content := cmp.Or(strings.Join(captions, "\n"), m.Body())
	if m.Text != "" && (m.Kind == chat.Location || m.Kind == chat.Contact || m.Kind == chat.Poll) {
		content = "(" + string(m.Kind) + ") " + content // nobody typed these words, and no attachment says so
	}
	guest, err := GuestAmong(tx, h.policy, shown...)
	return Event{Content: markup.Inert(content), Meta: meta, Guest: guest}, err
}

func (h *Hub) describeMedia(meta meta, parcels []parcel) {
	var attachments, ids []string
	photos := 0
	for _, p := range parcels {
		file := p.m.Media
		if file == nil {
			continue
		}
		ids = append(ids, markup.Attribute(p.m.ID))
		attachments = append(attachments, fmt.Sprintf("%s (%s, %s)",
			markup.Attribute(cmp.Or(file.Name, string(p.m.Kind))), markup.Attribute(file.MIME), markup.Size(file.Size)))
		meta.set("note", p.Note)
		if path, ok := media.Path(h.dir, p.m.Message); ok && p.m.Kind == chat.Image {
			key := "image_path"
			if photos++; photos > 1 {
				key += "_" + strconv.Itoa(photos)
			}
			meta[key] = path // ours, and it must stay exact
		}
	}
	if len(attachments) > 0 {
		meta["attachment_count"] = strconv.Itoa(len(attachments))
		meta["attachments"] = strings.Join(attachments, "; ")
	}
	if len(ids) > 1 {
		meta["attachment_ids"] = strings.Join(ids, " ")
	}
}
