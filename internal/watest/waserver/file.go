package waserver

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/util/cbcutil"
)

const macSize = 10

// A Kind is the way that a phone shows a file.
type Kind string

// The kinds of file.
const (
	Photo    Kind = "photo"
	Video    Kind = "video"
	Audio    Kind = "audio"
	Voice    Kind = "voice"
	Document Kind = "document"
	Sticker  Kind = "sticker"
)

var kinds = map[Kind]struct {
	keys whatsmeow.MediaType
	mime string
}{
	Photo:    {whatsmeow.MediaImage, "image/jpeg"},
	Video:    {whatsmeow.MediaVideo, "video/mp4"},
	Audio:    {whatsmeow.MediaAudio, "audio/mpeg"},
	Voice:    {whatsmeow.MediaAudio, "audio/ogg; codecs=opus"},
	Document: {whatsmeow.MediaDocument, "application/octet-stream"},
	Sticker:  {whatsmeow.MediaImage, "image/webp"},
}

// A File is something for a phone to send.
type File struct {
	Kind    Kind
	Data    []byte
	Reader  io.Reader // in place of Data, for a large file
	Name    string    // of a document
	MIME    string    // by default the usual one for the kind
	Caption string
	Seconds uint32
	Size    uint64 // what the sender claims; by default the truth
}

// Upload puts a file on the media host and returns a message that points to
// it, for SendProto or history.
func (s *Server) Upload(f File) (*waE2E.Message, error) {
	kind, ok := kinds[f.Kind]
	if !ok {
		return nil, fmt.Errorf("unknown kind of file %q", f.Kind)
	}
	if f.Reader == nil {
		f.Reader = bytes.NewReader(f.Data)
	}
	u, err := s.encryptFile(kind.keys, f.Reader)
	if err != nil {
		return nil, err
	}
	s.lock()
	path := new(s.publish(u.file))
	s.unlock()
	url, mime, size := new("https://"+mediaHost+*path), new(cmp.Or(f.MIME, kind.mime)), new(cmp.Or(f.Size, u.size))
	var caption *string
	if f.Caption != "" {
		caption = &f.Caption
	}
	m := new(waE2E.Message)
	switch f.Kind {
	case Photo:
		m.ImageMessage = &waE2E.ImageMessage{URL: url, DirectPath: path, Mimetype: mime, FileLength: size,
			MediaKey: u.key, FileSHA256: u.sum, FileEncSHA256: u.encSum, Caption: caption}
	case Video:
		m.VideoMessage = &waE2E.VideoMessage{URL: url, DirectPath: path, Mimetype: mime, FileLength: size,
			MediaKey: u.key, FileSHA256: u.sum, FileEncSHA256: u.encSum, Caption: caption, Seconds: &f.Seconds}
	case Audio, Voice:
		m.AudioMessage = &waE2E.AudioMessage{URL: url, DirectPath: path, Mimetype: mime, FileLength: size,
			MediaKey: u.key, FileSHA256: u.sum, FileEncSHA256: u.encSum, Seconds: &f.Seconds, PTT: new(f.Kind == Voice)}
	case Sticker:
		m.StickerMessage = &waE2E.StickerMessage{URL: url, DirectPath: path, Mimetype: mime, FileLength: size,
			MediaKey: u.key, FileSHA256: u.sum, FileEncSHA256: u.encSum}
	case Document:
		m.DocumentMessage = &waE2E.DocumentMessage{URL: url, DirectPath: path, Mimetype: mime, FileLength: size,
			MediaKey: u.key, FileSHA256: u.sum, FileEncSHA256: u.encSum, Caption: caption, FileName: &f.Name}
		if caption != nil {
			m = &waE2E.Message{DocumentWithCaptionMessage: &waE2E.FutureProofMessage{Message: m}}
		}
	}
	return withSecret(m), nil
}

// SendFile sends a file of any kind.
func (p *Phone) SendFile(f File, opts ...Option) (string, error) {
	m, err := p.s.Upload(f)
	if err != nil {
		return "", err
	}
	return p.SendProto(m, opts...)
}

// SendAlbum sends a header and then its photos and videos, whose ids it returns.
func (p *Phone) SendAlbum(files []File, opts ...Option) (ids []string, err error) {
	var videos uint32
	for _, f := range files {
		if f.Kind == Video {
			videos++
		}
	}
	header := &waE2E.AlbumMessage{ExpectedImageCount: new(uint32(len(files)) - videos), ExpectedVideoCount: &videos}
	album, err := p.SendProto(&waE2E.Message{AlbumMessage: header}, opts...)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		m, err := p.s.Upload(f)
		if err != nil {
			return nil, err
		}
		id, err := p.send("", opts, func(r *record) (*waE2E.Message, error) {
			r.id = newID() // a chosen id is the header's
			m.MessageContextInfo.MessageAssociation = &waE2E.MessageAssociation{
				AssociationType: waE2E.MessageAssociation_MEDIA_ALBUM.Enum(), ParentMessageKey: p.s.keyFor(r, album, p),
			}
			return m, nil
		})
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// media is what the kinds of message with a file have in common.
type media interface {
	whatsmeow.DownloadableMessage
	GetURL() string
	GetMimetype() string
	GetFileLength() uint64
}

func mediaOf(m *waE2E.Message) media {
	found, _ := mediaAndKind(m)
	return found
}

func mediaAndKind(m *waE2E.Message) (media, Kind) {
	switch {
	case m.GetImageMessage() != nil:
		return m.ImageMessage, Photo
	case m.GetVideoMessage() != nil:
		return m.VideoMessage, Video
	case m.GetAudioMessage().GetPTT():
		return m.AudioMessage, Voice
	case m.GetAudioMessage() != nil:
		return m.AudioMessage, Audio
	case m.GetDocumentMessage() != nil:
		return m.DocumentMessage, Document
	case m.GetStickerMessage() != nil:
		return m.StickerMessage, Sticker
	}
	return nil, ""
}

// An Attachment is a file that the client sent, as its message describes it.
type Attachment struct {
	Kind       Kind
	Name, MIME string
	Size       uint64

	s     *Server
	media media
}

func (s *Server) attachment(m *waE2E.Message) *Attachment {
	found, kind := mediaAndKind(m)
	if found == nil {
		return nil
	}
	return &Attachment{Kind: kind, Name: m.GetDocumentMessage().GetFileName(), MIME: found.GetMimetype(), Size: found.GetFileLength(), s: s, media: found}
}

// Bytes returns the file's content. See WriteTo.
func (a *Attachment) Bytes() ([]byte, error) {
	var b bytes.Buffer
	_, err := a.WriteTo(&b)
	return b.Bytes(), err
}

// WriteTo downloads and decrypts the file. It fails as a phone would: if a
// field is missing, or the keys' kind, a hash or the length is wrong.
func (a *Attachment) WriteTo(w io.Writer) (int64, error) {
	a.s.lock()
	b := a.s.blobAt(a.media.GetDirectPath())
	a.s.unlock()
	if b == nil || a.media.GetURL() == "" || a.MIME == "" {
		return 0, errors.New("the message lacks a URL, a type, or a path that was uploaded")
	}
	plain, err := os.CreateTemp(a.s.dir, "plain")
	if err != nil {
		return 0, err
	}
	defer os.Remove(plain.Name())
	defer plain.Close()
	if err := a.decrypt(b.file, plain); err != nil {
		return 0, err
	}
	sum := sha256.New()
	n, err := io.Copy(io.MultiWriter(w, sum), io.NewSectionReader(plain, 0, 1<<62))
	if err == nil && (uint64(n) != a.Size || !bytes.Equal(sum.Sum(nil), a.media.GetFileSHA256())) {
		err = errors.New("the file's length or hash is not as the message says")
	}
	return n, err
}

func (a *Attachment) decrypt(file string, plain *os.File) error {
	sealed, err := os.Open(file)
	if err != nil {
		return err
	}
	defer sealed.Close()
	info, err := sealed.Stat()
	if err != nil {
		return err
	}
	iv, cipherKey, macKey := mediaKeys(a.media.GetMediaKey(), kinds[a.Kind].keys)
	mac, sum, tail := hmac.New(sha256.New, macKey), sha256.New(), make([]byte, macSize)
	mac.Write(iv)
	if _, err := io.CopyN(io.MultiWriter(plain, mac, sum), sealed, info.Size()-macSize); err != nil {
		return err
	}
	if _, err := io.ReadFull(io.TeeReader(sealed, sum), tail); err != nil {
		return err
	}
	if !bytes.Equal(tail, mac.Sum(nil)[:macSize]) || !bytes.Equal(sum.Sum(nil), a.media.GetFileEncSHA256()) {
		return fmt.Errorf("the upload does not match the message's key and hash for a %s", a.Kind)
	}
	if _, err := plain.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return cbcutil.DecryptFile(cipherKey, iv, plain)
}
