package waclient

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/chat"
)

const (
	// voiceMIME is the one spelling with which phones show a voice note.
	voiceMIME = "audio/ogg; codecs=opus"
	// maxPollOptions is the most that a phone shows.
	maxPollOptions = 12
	// anyNumberOfOptions is how a poll says that it allows several answers.
	anyNumberOfOptions = 0
)

// compose turns out into WhatsApp's form, uploading its file if it has one.
func (c *connection) compose(ctx context.Context, to types.JID, out chat.Outgoing, timer chat.Timer) (*waE2E.Message, error) {
	if out.Kind.IsChange() && out.Target == nil {
		return nil, chat.Invalid.Errorf("this %s names no message", out.Kind)
	}
	if out.Kind == chat.Reaction {
		return c.reaction(ctx, to, out.Target, out.Text)
	}
	text, mentioned, err := c.mentions(ctx, to, out.Text)
	if err != nil {
		return nil, err
	}
	out.Text = text
	info := &waE2E.ContextInfo{MentionedJID: mentioned}
	if out.Kind == chat.Edit {
		return c.client.BuildEdit(to, out.Target.ID, textMessage(out.Text, info)), nil
	}
	if q := out.Target; q != nil {
		info.StanzaID, info.Participant = &q.ID, new(c.author(q).String())
		info.QuotedMessage = &waE2E.Message{Conversation: &q.Text}
	}
	if timer.After > 0 {
		info.Expiration = new(uint32(timer.After / time.Second))
		if timer.SetAt.Unix() > 0 {
			info.EphemeralSettingTimestamp = new(timer.SetAt.Unix())
		}
	}
	switch {
	case out.File != nil:
		upload, err := c.upload(ctx, out)
		if err != nil {
			return nil, err
		}
		return fileMessage(out, upload, info), nil
	case out.Kind == chat.Text && out.Text != "":
		return textMessage(out.Text, info), nil
	case out.Kind != chat.Poll:
		return nil, chat.Invalid.Errorf("there is nothing to send in this message of kind %q", out.Kind)
	case len(out.Options) < 2 || len(out.Options) > maxPollOptions:
		return nil, chat.Invalid.Errorf("a poll takes 2 to %d options, not %d", maxPollOptions, len(out.Options))
	}
	selectable := 1
	if out.Multiple {
		selectable = anyNumberOfOptions
	}
	poll := c.client.BuildPollCreation(out.Text, out.Options, selectable)
	poll.PollCreationMessage.ContextInfo = info
	return poll, nil
}

func (c *connection) author(q *chat.Quote) types.JID {
	if q.FromMe {
		return wireJID(c.link.people.self)
	}
	return wireJID(q.Sender)
}

// mentions returns text in the wire's form, and the members that it mentions. One
// who is named by address goes by their LID, since the group may hide their number.
func (c *connection) mentions(ctx context.Context, to types.JID, text string) (wire string, mentioned []string, err error) {
	if to.Server != types.GroupServer || len(chat.MentionsIn(text)) == 0 {
		return text, nil, nil
	}
	group, err := c.link.Group(ctx, nameOf(to))
	wire = chat.ReplaceMentions(text, func(mention chat.Mention) string {
		i := slices.IndexFunc(group.Members, func(m chat.Member) bool { return mention.Is(m.Address) })
		if i < 0 {
			return string(mention)
		}
		who := group.Members[i].Address
		name := cmp.Or(who.LID, who.JID)
		if string(mention) == "@"+who.JID.User() {
			name = who.JID
		}
		if !slices.Contains(mentioned, string(name)) {
			mentioned = append(mentioned, string(name))
		}
		return "@" + name.User()
	})
	return wire, mentioned, err
}

func textMessage(text string, info *waE2E.ContextInfo) *waE2E.Message {
	if proto.Size(info) == 0 {
		return &waE2E.Message{Conversation: &text}
	}
	return &waE2E.Message{ExtendedTextMessage: &waE2E.ExtendedTextMessage{Text: &text, ContextInfo: info}}
}

func (c *connection) upload(ctx context.Context, out chat.Outgoing) (whatsmeow.UploadResponse, error) {
	var upload whatsmeow.UploadResponse
	f, err := os.Open(out.File.Path)
	if err == nil {
		defer f.Close()
		defer c.pings.beginUpload()()
		upload, err = c.client.UploadReader(ctx, f, nil, mediaType(out.Kind))
	}
	if err == nil {
		return upload, nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok && e.Path == out.File.Path {
		return upload, chat.Invalid.Errorf("cannot read %s: %v. Check the file and send it again.", cmp.Or(out.File.Name, e.Path), e.Err)
	}
	if strings.HasPrefix(err.Error(), "upload failed with status") {
		switch code := trailingNumber(err); code {
		case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType:
			return upload, chat.Invalid.Errorf("WhatsApp refused %s (%s). Send a smaller file, or one of another type.", out.File.Name, http.StatusText(code))
		}
	}
	return upload, errors.New("cannot upload the file: " + redact(err))
}

func fileMessage(out chat.Outgoing, up whatsmeow.UploadResponse, info *waE2E.ContextInfo) *waE2E.Message {
	f, now := out.File, time.Now().Unix()
	caption, width, height, length := unlessZero(out.Text), unlessZero(uint32(f.Width)), unlessZero(uint32(f.Height)), unlessZero(uint32(f.Seconds))
	switch out.Kind {
	case chat.Image:
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{
			URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, MediaKeyTimestamp: &now,
			FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength, ContextInfo: info,
			Mimetype: &f.MIME, Caption: caption, Width: width, Height: height, JPEGThumbnail: f.Thumbnail,
		}}
	case chat.Sticker:
		return &waE2E.Message{StickerMessage: &waE2E.StickerMessage{
			URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, MediaKeyTimestamp: &now,
			FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength, ContextInfo: info,
			Mimetype: &f.MIME, Width: width, Height: height,
		}}
	case chat.Video:
		return &waE2E.Message{VideoMessage: &waE2E.VideoMessage{
			URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, MediaKeyTimestamp: &now,
			FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength, ContextInfo: info,
			Mimetype: &f.MIME, Caption: caption, Width: width, Height: height, Seconds: length, JPEGThumbnail: f.Thumbnail,
		}}
	case chat.Audio, chat.Voice:
		audio := &waE2E.AudioMessage{
			URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, MediaKeyTimestamp: &now,
			FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength, ContextInfo: info,
			Mimetype: &f.MIME, Seconds: length,
		}
		if out.Kind == chat.Voice {
			audio.PTT, audio.Mimetype, audio.Waveform = new(true), new(voiceMIME), f.Waveform
		}
		return &waE2E.Message{AudioMessage: audio}
	}
	document := &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{
		URL: &up.URL, DirectPath: &up.DirectPath, MediaKey: up.MediaKey, MediaKeyTimestamp: &now,
		FileSHA256: up.FileSHA256, FileEncSHA256: up.FileEncSHA256, FileLength: &up.FileLength, ContextInfo: info,
		Mimetype: &f.MIME, Caption: caption, FileName: &f.Name, Title: &f.Name, JPEGThumbnail: f.Thumbnail,
	}}
	if caption != nil { // phones show it only inside this wrapper
		return &waE2E.Message{DocumentWithCaptionMessage: &waE2E.FutureProofMessage{Message: document}}
	}
	return document
}

// unlessZero leaves out a field that has no value.
func unlessZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
