package ops

import (
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/media"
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

// Download fetches an attachment into inbox/.
var Download = define(Op{
	Name: "download_attachment", Right: Read, ReadOnly: true,
	Summary: "Download a WhatsApp message's attachment, up to 512 MiB, into the inbox folder. Returns its path.",
}, func(c *call, a MessageArgs) (Downloaded, error) {
	m, err := c.revealed(a.MessageID)
	if err != nil {
		return Downloaded{}, err
	}
	path, err := c.Hub.Attachments.Download(c.ctx, m, media.MaxDownload)
	return Downloaded{path}, err
})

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
