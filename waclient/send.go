package waclient

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"

	"whatsapp-channel/internal/chat"
)

const (
	// ackTimeout is how long WhatsApp gets to accept a message. All other sends
	// wait behind it, and a retry is safe.
	ackTimeout = 20 * time.Second
	// outreachRefused is WhatsApp's code for a first message that it will not carry.
	outreachRefused = 463
)

// Sent describes a message that WhatsApp has accepted.
type Sent struct {
	Time  time.Time
	Media *chat.Media // set for a file, which Download can then fetch
	Copy  []byte      // for Handler.Copy to give back; opaque to all others
}

// An OutreachError wraps the *chat.Error for WhatsApp's refusal to start a chat.
type OutreachError struct{ error }

func (e OutreachError) Unwrap() error { return e.error }

// MessageID returns an id in the shape of WhatsApp Web's. The same seed gives
// the same id, so that a call that is repeated does not send twice.
func MessageID(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return fmt.Sprintf("%s%X", whatsmeow.WebMessageIDPrefix, sum[:9])
}

// Send sends one message, and does not wait for a connection. A *chat.Error is
// final. After any other error the message may or may not have gone, and should
// be sent again with the same id.
//
// Just before the message is encrypted, permit is given the people who will be
// able to read it: the other side of a direct chat, or all the members of a group,
// the account included. Its error is returned as it is, and nothing is sent. It is
// also asked before a file is uploaded, and again if the members change meanwhile.
// A message that may have missed a device is sent a second time, if permit agrees;
// if it does not, the first send stands.
//
// In a group, a [chat.Mention] of a member becomes a real one.
func (l *Link) Send(ctx context.Context, to chat.Address, id string, out chat.Outgoing, timer chat.Timer, permit func(audience []chat.Address) error) (Sent, error) {
	c, err := l.current()
	if err != nil {
		return Sent{}, err
	}
	ctx, cancel := c.during(ctx)
	defer cancel()
	sent, err := c.send(ctx, to, id, out, timer, permit)
	if refused, ok := errors.AsType[refusedSend](err); ok {
		return Sent{}, refused.error
	}
	if err != nil {
		return Sent{}, sendError(err, to, l.Status().Restricted)
	}
	return sent, nil
}

// Restrict has Status show that no new chats can be started, unless it does already.
// It is for a restriction that WhatsApp applies without announcing it.
func (l *Link) Restrict(until time.Time) {
	l.updateRecord(func(r *record) {
		if r.Restricted.Before(time.Now()) {
			r.Restricted = until
		}
	})
}

func (c *connection) send(ctx context.Context, to chat.Address, id string, out chat.Outgoing, timer chat.Timer, permit func([]chat.Address) error) (Sent, error) {
	if id == "" {
		return Sent{}, chat.Invalid.Errorf("a message needs an id")
	}
	destination, err := c.destination(ctx, to)
	if err != nil {
		return Sent{}, err
	}
	if out.File != nil {
		if _, err := c.permitted(ctx, to, destination, permit); err != nil {
			return Sent{}, err
		}
	}
	message, err := c.compose(ctx, destination, out, timer)
	if err != nil {
		return Sent{}, err
	}
	if !out.Kind.IsChange() {
		message.MessageContextInfo = &waE2E.MessageContextInfo{MessageSecret: c.link.secret(id)}
	}
	kept, err := copyOf(message, out.Gist)
	if err != nil {
		return Sent{}, err
	}
	c.awaitFirstMessage(ctx)
	response, err := c.sendToAll(ctx, sending{id, to, destination, message, permit})
	if err != nil {
		return Sent{}, err
	}
	sent := Sent{Time: cmp.Or(response.Timestamp, c.link.Now()), Copy: kept}
	body, _, _ := unwrap(message)
	if shown := contentOf(body); shown.file != nil {
		source := types.MessageSource{Chat: destination, Sender: response.Sender, IsGroup: to.IsGroup()}
		sent.Media = describe(shown, &source, chat.Message{ID: id, FromMe: true})
		sent.Media.Name = out.File.Name
	}
	return sent, nil
}

// secret returns the key that votes on a message are sealed with. It is the same
// on every attempt, since we cannot know which attempt the recipient keeps.
func (l *Link) secret(id string) []byte {
	mac := hmac.New(sha256.New, l.device.NoiseKey.Priv[:])
	mac.Write([]byte("message secret " + id))
	return mac.Sum(nil)
}

// destination returns where to send. A number goes to whoever has it now.
func (c *connection) destination(ctx context.Context, to chat.Address) (types.JID, error) {
	switch {
	case to.IsGroup(), to.JID.IsLID():
		return jidOf(to.JID), nil
	case !to.JID.IsNumber():
		return types.EmptyJID, chat.Invalid.Errorf("%q is no person or group", to.JID)
	}
	if lid := cmp.Or(c.link.people.address(ctx, jidOf(to.JID)).LID, to.LID); lid != "" {
		return jidOf(lid), nil
	}
	found, err := c.link.Lookup(ctx, []chat.JID{to.JID})
	if err == nil && found[to.JID].IsZero() {
		err = chat.NotFound.Errorf("%s is not on WhatsApp. Check the number and its country code.", to)
	}
	return wireJID(found[to.JID]), err
}

// sendError makes err final if sending again would end the same way.
func sendError(err error, to chat.Address, restricted time.Time) error {
	if final, ok := errors.AsType[*chat.Error](groupError(to.JID, err)); ok {
		return final
	}
	switch code := statusCode(err); {
	case code == outreachRefused:
		until := "It gave no end time; this can last for days."
		if !restricted.IsZero() {
			until = "No new chat is tried before " + localTime(restricted) + "."
		}
		return OutreachError{chat.NotAllowed.Errorf("WhatsApp does not let this account start a chat with %s (error 463). %s "+
			"Trying again can prolong it. Ask them to write first; existing chats still work.", to, until)}
	case code == http.StatusForbidden && to.IsGroup():
		return chat.NotAllowed.Errorf("WhatsApp refused the message (error 403): this account has left %s, or only its admins may write there.", to)
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		return chat.Invalid.Errorf("WhatsApp refused the message to %s with error %d. Sending it again unchanged will not help.", to, code)
	}
	return err
}

// statusCode returns the code with which WhatsApp refused a stanza, or 0.
func statusCode(err error) int {
	if e, ok := errors.AsType[*whatsmeow.IQError](err); ok {
		return e.Code
	}
	if errors.Is(err, whatsmeow.ErrServerReturnedError) {
		return trailingNumber(err)
	}
	return 0
}

// trailingNumber returns the code that whatsmeow gives only in an error's text.
func trailingNumber(err error) int {
	text := err.Error()
	n, _ := strconv.Atoi(text[strings.LastIndex(text, " ")+1:])
	return n
}

// MarkRead shows sender that these messages of theirs have been read, if the
// account's privacy settings allow it.
func (l *Link) MarkRead(ctx context.Context, in, sender chat.Address, ids ...string) error {
	c, err := l.current()
	if err != nil || len(ids) == 0 {
		return err
	}
	ctx, cancel := c.during(ctx)
	defer cancel()
	return c.client.MarkRead(ctx, ids, time.Now(), wireJID(in), wireJID(sender))
}

// Typing shows or ends "typing…". A phone shows it for about ten seconds.
func (l *Link) Typing(ctx context.Context, in chat.Address, on bool) error {
	c, err := l.current()
	if err != nil {
		return err
	}
	state := types.ChatPresencePaused
	if on {
		state = types.ChatPresenceComposing
	}
	return c.client.SendChatPresence(ctx, wireJID(in), state, types.ChatPresenceMediaText)
}
