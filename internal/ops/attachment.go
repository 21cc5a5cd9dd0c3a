package ops

import (
	"os"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/store"
)

// MessageArgs name one message.
type MessageArgs struct {
	ChatID    string `json:"chat_id" help:"The chat"`
	MessageID string `json:"message_id" help:"The message that has the attachment"`
}

// Downloaded is where an attachment lies.
type Downloaded struct {
	Path string `json:"path"`
}

func (d Downloaded) String() string { return d.Path }

const (
	// maxRemoteDownload is 4 MiB in base 64, which is under what models take as one image.
	maxRemoteDownload = 3 << 20
	// RemoteDownloadSummary describes Download to a remote client.
	RemoteDownloadSummary = "Get a WhatsApp message's attachment, up to 3 MiB: a picture as an image, text up to 100 kB as text, and anything else as a resource."
)

// Download fetches an attachment into inbox/.
var Download = define(Op{
	Name: "download_attachment", Right: Read, ReadOnly: true,
	Summary: "Download a WhatsApp message's attachment, up to 512 MiB, into the inbox folder. Returns its path.",
}, func(c *call, a MessageArgs) (Downloaded, error) {
	m, err := c.revealed(a.MessageID)
	if err != nil {
		return Downloaded{}, err
	}
	if c.Grant != nil {
		return c.downloadSmall(m)
	}
	path, err := c.Hub.Attachments.Download(c.ctx, m, media.MaxDownload)
	return Downloaded{path}, err
})

// downloadSmall fetches an attachment whose content will go into a result.
func (c *call) downloadSmall(m store.Message) (Downloaded, error) {
	tooLarge := chat.Invalid.Errorf("the attachment is over the %d MiB that a remote client can get. Open it on the phone", maxRemoteDownload>>20)
	if m.Media != nil && m.Media.Size > maxRemoteDownload {
		return Downloaded{}, tooLarge
	}
	path, err := c.Hub.Attachments.Download(c.ctx, m, maxRemoteDownload)
	if err != nil {
		return Downloaded{}, err
	}
	// The stated size is its sender's word, and a session here may have fetched it whole.
	if info, err := os.Stat(path); err == nil && info.Size() > maxRemoteDownload {
		return Downloaded{}, tooLarge
	}
	return Downloaded{path}, nil
}

// A Transcript is what a voice note says.
type Transcript struct {
	Text string `json:"text"`
}

func (t Transcript) String() string { return markup.Inert(markup.Line(t.Text, budget)) }

// Transcribe turns a voice note into text.
var Transcribe = define(Op{
	Name: "transcribe_voice_note", Right: Read, ReadOnly: true,
	Summary: "Transcribe a WhatsApp voice note with the speech engine that the user has configured.",
}, func(c *call, a MessageArgs) (Transcript, error) {
	m, err := c.revealed(a.MessageID)
	if err != nil {
		return Transcript{}, err
	}
	text, err := c.Hub.Attachments.Transcribe(c.ctx, m)
	return Transcript{text}, err
})
