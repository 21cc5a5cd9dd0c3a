package store

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
)

// A Message is a stored message. Its Time is in whole seconds, and its
// SenderName is the sender's Peer.Name.
type Message struct {
	chat.Message
	// Row sorts by Time, then by arrival. It never changes and is never reused.
	// It does not fit a float64, so give it to JavaScript as a string.
	Row       int64
	ChatKey   Key
	SenderKey Key
	ChatName  string

	editedAt int64 // milliseconds
}

// A Row is the time in seconds above the message's number in the table. Each
// bit makes the search index larger; these last for 268 million messages.
const (
	seqBits      = 28
	maxSeconds   = 1<<(63-seqBits) - 2
	rowOfMessage = `(m.time << 28 | m.seq)`
	seqOfMatch   = `(search.rowid & ((1 << 28) - 1))`
)

func rowOf(seconds, seq int64) int64 { return seconds<<seqBits | seq }
func seqOf(row int64) int64          { return row & (1<<seqBits - 1) }

// secondsOf returns t as it is stored. The zero time is 0.
func secondsOf(t time.Time) int64 { return min(max(t.Unix(), 0), maxSeconds) }

func timeAt(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

// The bits of messages.flags.
const (
	flagFromMe = 1 << iota
	flagOurs
	flagMedia
	flagForwarded
	flagEdited
	flagTranscribed
	flagHD
)

func (m Message) flags() (flags int64) {
	for bit, on := range [...]bool{m.FromMe, m.Ours, m.Media != nil, m.Forwarded, m.Edited, m.Transcribed, m.media().HD} {
		if on {
			flags |= 1 << bit
		}
	}
	return flags
}

func (m Message) media() chat.Media {
	if m.Media == nil {
		return chat.Media{}
	}
	return *m.Media
}

// expires returns the second at which m disappears, or 0.
func (m Message) expires() int64 {
	if m.Timer <= 0 {
		return 0
	}
	return secondsOf(m.Time) + int64(m.Timer/time.Second)
}

func (m Message) expired() bool { return m.Timer > 0 && m.expires() <= time.Now().Unix() }

// packID halves the usual id, which is upper-case hex, by storing it as a blob.
// Any other is stored as text, which never equals a blob.
func packID(id string) any {
	if packed, err := hex.DecodeString(id); err == nil && id != "" && id == strings.ToUpper(id) {
		return packed
	}
	return id
}

func unpackID(stored any) string {
	if packed, ok := stored.([]byte); ok {
		return strings.ToUpper(hex.EncodeToString(packed))
	}
	id, _ := stored.(string)
	return id
}

// digest is a strong hash because senders choose ids, and could otherwise pile
// them onto one index entry.
func digest(id string) int64 {
	sum := sha256.Sum256([]byte(id))
	return int64(int32(binary.BigEndian.Uint32(sum[:])))
}

// contentColumns are those that can change while a message keeps its Row.
const contentColumns = `flags, expires, edited_at, kind, reply_to, album, text, media_name, media_mime, media_size, media_file, media_ref`

// content returns the values of contentColumns.
func (m Message) content() []any {
	var expires any
	if m.Timer > 0 {
		expires = m.expires()
	}
	kind := m.Kind
	if kind == chat.Text {
		kind = ""
	}
	media := m.media()
	return []any{m.flags(), expires, m.editedAt, string(kind), packID(m.ReplyTo), m.Album, m.Text,
		media.Name, media.MIME, media.Size, media.File, media.Ref}
}

const (
	selectMessages = `SELECT m.seq, m.time, m.id, ` + contentColumns + `,
		m.chat, coalesce(c.jid, c.lid), coalesce(c.lid, ''), iif(c.name = '', c.push_name, c.name),
		m.sender, coalesce(s.jid, s.lid), coalesce(s.lid, ''), iif(s.name = '', s.push_name, s.name)
		FROM messages m CROSS JOIN peers c ON c.id = m.chat CROSS JOIN peers s ON s.id = m.sender `
	// selectCopies takes a chat, a digest, a packed id and a sender.
	selectCopies = selectMessages + `WHERE m.chat = ? AND m.digest = ? AND m.id = ? AND m.sender = ? ORDER BY m.seq`
	// unexpired takes the time in seconds.
	unexpired = `(m.expires IS NULL OR m.expires > ?)`
)

func scanMessage(s scanner) (Message, error) {
	var (
		m                   Message
		media               chat.Media
		seq, seconds, flags int64
		expires             sql.NullInt64
		id, replyTo         any
	)
	// The conversions spare database/sql a detour through reflection.
	err := s.Scan(&seq, &seconds, &id, &flags, &expires, &m.editedAt, (*string)(&m.Kind), &replyTo, &m.Album, &m.Text,
		&media.Name, &media.MIME, &media.Size, &media.File, &media.Ref,
		(*int64)(&m.ChatKey), (*string)(&m.Chat.JID), (*string)(&m.Chat.LID), &m.ChatName,
		(*int64)(&m.SenderKey), (*string)(&m.Sender.JID), (*string)(&m.Sender.LID), &m.SenderName)
	m.Row, m.Time = rowOf(seconds, seq), timeAt(seconds)
	m.ID, m.ReplyTo = unpackID(id), unpackID(replyTo)
	m.Kind = cmp.Or(m.Kind, chat.Text)
	m.FromMe, m.Ours, m.Forwarded = flags&flagFromMe != 0, flags&flagOurs != 0, flags&flagForwarded != 0
	m.Edited, m.Transcribed = flags&flagEdited != 0, flags&flagTranscribed != 0
	if flags&flagMedia != 0 {
		media.HD = flags&flagHD != 0
		m.Media = &media
	}
	if expires.Valid {
		m.Timer = time.Duration(expires.Int64-seconds) * time.Second
	}
	return m, err
}
