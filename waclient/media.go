package waclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waCommon"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/proto/waMmsRetry"
	"go.mau.fi/whatsmeow/proto/waWeb"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"
	"google.golang.org/protobuf/proto"

	"whatsapp-channel/internal/chat"
)

const (
	// reuploadTimeout allows a phone to wake up and upload a video.
	reuploadTimeout = 30 * time.Second
	// sealBytes is the most that encryption adds to a file: padding and a MAC.
	sealBytes = 16 + 10
	// maxRefBytes is several times a real reference. Senders choose its parts.
	maxRefBytes = 2048
	nonceBytes  = 12
)

var errTooLarge = errors.New("the file is over the limit")

// describe returns the Media of m. Its Ref is a message stripped to the file's
// place and keys, with the addresses as they were on the wire, which is how the
// phone finds it again.
func describe(c content, source *types.MessageSource, m chat.Message) *chat.Media {
	media := &chat.Media{MIME: valid(c.file.GetMimetype()), Size: int64(min(c.file.GetFileLength(), math.MaxInt64))}
	if document, ok := c.file.(*waE2E.DocumentMessage); ok {
		media.Name = valid(cmp.Or(document.GetFileName(), document.GetTitle()))
	}
	key := &waCommon.MessageKey{ID: &m.ID, RemoteJID: new(source.Chat.String()), FromMe: &m.FromMe}
	if source.IsGroup {
		key.Participant = new(source.Sender.ToNonAD().String())
	}
	ref, err := proto.Marshal(&waWeb.WebMessageInfo{Key: key, Message: downloadStub(c.file.GetDirectPath(), c.file)})
	if err == nil && len(ref) <= maxRefBytes {
		media.Ref = ref
	}
	return media
}

// downloadStub returns a message with nothing but what it takes to fetch file from path.
func downloadStub(path string, file whatsmeow.DownloadableMessage) *waE2E.Message {
	key, sum, sealedSum := file.GetMediaKey(), file.GetFileSHA256(), file.GetFileEncSHA256()
	switch whatsmeow.GetMediaType(file) {
	case whatsmeow.MediaImage:
		return &waE2E.Message{ImageMessage: &waE2E.ImageMessage{DirectPath: &path, MediaKey: key, FileSHA256: sum, FileEncSHA256: sealedSum}}
	case whatsmeow.MediaVideo:
		return &waE2E.Message{VideoMessage: &waE2E.VideoMessage{DirectPath: &path, MediaKey: key, FileSHA256: sum, FileEncSHA256: sealedSum}}
	case whatsmeow.MediaAudio:
		return &waE2E.Message{AudioMessage: &waE2E.AudioMessage{DirectPath: &path, MediaKey: key, FileSHA256: sum, FileEncSHA256: sealedSum}}
	}
	return &waE2E.Message{DocumentMessage: &waE2E.DocumentMessage{DirectPath: &path, MediaKey: key, FileSHA256: sum, FileEncSHA256: sealedSum}}
}

// mediaType says which keys encrypt a kind of file.
func mediaType(kind chat.Kind) whatsmeow.MediaType {
	switch kind {
	case chat.Image, chat.Sticker:
		return whatsmeow.MediaImage
	case chat.Video:
		return whatsmeow.MediaVideo
	case chat.Audio, chat.Voice:
		return whatsmeow.MediaAudio
	}
	return whatsmeow.MediaDocument
}

// Download writes m's attachment to dst, which must be open for reading too, and
// leaves it at its start. It refuses more than limit bytes, whatever the sender
// claimed. If WhatsApp no longer has the file, the phone is asked to upload it
// again. After an error dst is empty.
func (l *Link) Download(ctx context.Context, m chat.Message, dst whatsmeow.File, limit int64) error {
	if m.Media == nil {
		return chat.NotFound.Errorf("message %s has no attachment", m.ID)
	}
	var ref waWeb.WebMessageInfo
	err := proto.Unmarshal(m.Media.Ref, &ref)
	held := contentOf(ref.GetMessage())
	if err != nil || held.file == nil {
		return chat.NotFound.Errorf("the attachment came without a usable address. Ask the sender to send it again.")
	}
	if m.Media.Size > limit {
		return downloadError(errTooLarge, limit)
	}
	err = l.fetch(ctx, held.file, dst, limit)
	if expired(err) || errors.Is(err, whatsmeow.ErrNoURLPresent) {
		var path string
		if path, err = l.reupload(ctx, ref.GetKey(), held.file.GetMediaKey()); err == nil {
			err = l.fetch(ctx, contentOf(downloadStub(path, held.file)).file, dst, limit)
		}
	}
	if err != nil {
		_ = truncate(dst) // the first error is the one to report
		return cmp.Or(ctx.Err(), downloadError(err, limit))
	}
	_, err = dst.Seek(0, io.SeekStart)
	return err
}

func (l *Link) fetch(ctx context.Context, file attachment, dst whatsmeow.File, limit int64) error {
	c, err := l.await(ctx)
	if err != nil {
		return err
	}
	if err := truncate(dst); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = catchPanic(ctx, func(ctx context.Context) error { // the sender chose what is decrypted
		return c.client.DownloadToFile(ctx, file, &download{File: dst, c: c, limit: limit, stop: stop})
	})
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	info, err := dst.Stat()
	if err == nil && info.Size() > limit {
		return errTooLarge
	}
	return err
}

func truncate(f whatsmeow.File) error {
	if err := f.Truncate(0); err != nil {
		return err
	}
	_, err := f.Seek(0, io.SeekStart)
	return err
}

// reupload asks the phone to upload a file again, and returns its new path.
func (l *Link) reupload(ctx context.Context, key *waCommon.MessageKey, mediaKey []byte) (string, error) {
	c, err := l.await(ctx)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, reuploadTimeout)
	defer cancel()
	answered := l.reuploads.expect(ctx, func(e *events.MediaRetry) bool { return e.MessageID == key.GetID() })
	err = c.client.SendMediaRetryReceipt(ctx, &types.MessageInfo{
		ID:       key.GetID(),
		Chat:     parseJID(key.GetRemoteJID()),
		Sender:   parseJID(key.GetParticipant()),
		IsFromMe: key.GetFromMe(),
		IsGroup:  key.Participant != nil,
	}, mediaKey)
	if err != nil {
		return "", err
	}
	select {
	case e := <-answered:
		if len(e.IV) != nonceBytes {
			return "", whatsmeow.ErrMediaNotAvailableOnPhone // an answer that is only an error code
		}
		answer, err := whatsmeow.DecryptMediaRetryNotification(e, mediaKey)
		if err == nil && answer.GetResult() != waMmsRetry.MediaRetryNotification_SUCCESS {
			err = whatsmeow.ErrMediaNotAvailableOnPhone
		}
		return answer.GetDirectPath(), err
	case <-ctx.Done():
		return "", chat.Unavailable.Errorf("the attachment has expired at WhatsApp, and the phone did not upload it again within %v. "+
			"Open WhatsApp on the phone and try again.", reuploadTimeout)
	}
}

func downloadError(err error, limit int64) error {
	if e, ok := errors.AsType[*chat.Error](err); ok {
		return e
	}
	switch {
	case errors.Is(err, errTooLarge):
		return chat.Invalid.Errorf("the attachment is over the limit of %s. Ask the sender for a smaller one.", size(limit))
	case expired(err), errors.Is(err, whatsmeow.ErrMediaNotAvailableOnPhone):
		return chat.NotFound.Errorf("the attachment has expired at WhatsApp, and the phone cannot supply it. Ask the sender to send it again.")
	case isCorrupt(err):
		return chat.Invalid.Errorf("the attachment is damaged. Ask the sender to send it again.")
	}
	return chat.Unavailable.Errorf("cannot download the attachment: %s. Try again.", redact(err))
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}

// expired reports whether WhatsApp no longer serves a file.
func expired(err error) bool {
	return isAny(err, whatsmeow.ErrMediaDownloadFailedWith403, whatsmeow.ErrMediaDownloadFailedWith404, whatsmeow.ErrMediaDownloadFailedWith410)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
