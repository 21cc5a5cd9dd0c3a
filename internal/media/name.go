package media

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"path"
	"strings"
	"unicode"

	"github.com/gabriel-vasile/mimetype"

	"whatsapp-channel/internal/chat"
)

const (
	// maxStem, in bytes, keeps a whole path well within Windows' 260.
	maxStem      = 60
	maxExtension = 10
	// suffixLength gives 50 bits: no two attachments will meet.
	suffixLength = 10

	unknownExtension = ".bin"
)

// inboxName returns a name such as invoice-k3j5x2mq7a.pdf. The suffix makes
// it unique, and never one that means something to a system or an agent, as CON
// and CLAUDE.md do. It is the same each time, so that two downloads of one
// attachment leave no second copy for its deletion to miss.
func inboxName(m chat.Message) string {
	var claimed chat.Media
	if m.Media != nil {
		claimed = *m.Media
	}
	stem := claimed.Name[strings.LastIndexAny(claimed.Name, `/\`)+1:]
	extension := path.Ext(stem)
	// Digits end a date, as in "Invoice 12.03.2026", unless there is nothing better.
	isDate := strings.Trim(extension, ".0123456789") == "" && extensionOf(claimed.MIME) != unknownExtension
	if isExtension(extension) && !isDate {
		stem = strings.TrimSuffix(stem, extension)
		if inner, ok := strings.CutSuffix(stem, ".tar"); ok {
			stem, extension = inner, ".tar"+extension
		}
	} else {
		extension = extensionOf(claimed.MIME)
	}
	stem = cmp.Or(safeStem(stem), safeStem(string(m.Kind)), "file")
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x", m.Chat.JID, m.Sender.JID, m.ID, claimed.Ref))
	return stem + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:suffixLength]+extension)
}

// RemoteName is the name in the inbox for a file that another computer has named.
func RemoteName(name string) string {
	return inboxName(chat.Message{ID: name, Media: &chat.Media{Name: name}})
}

func isExtension(s string) bool {
	return len(s) > 1 && len(s) <= 1+maxExtension && !strings.ContainsFunc(s[1:], func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

func extensionOf(mime string) string {
	switch mime = essence(mime); mime {
	case "audio/ogg":
		return ".ogg" // speech services do not know .oga
	case "audio/mp4":
		return ".m4a"
	}
	if known := mimetype.Lookup(mime); known != nil && isExtension(known.Extension()) {
		return known.Extension()
	}
	return unknownExtension
}

// safeStem keeps the letters and digits of any script, with one dash for each
// run of anything else between them. The result needs no quoting in a shell.
func safeStem(name string) string {
	var b strings.Builder
	gap := ""
	for _, r := range name {
		begun := b.Len() > 0
		visible := !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
		switch {
		case visible && (unicode.IsLetter(r) || unicode.IsDigit(r) || begun && (r == '_' || unicode.IsMark(r))):
			next := gap + string(r)
			if b.Len()+len(next) > maxStem {
				return b.String()
			}
			b.WriteString(next)
			gap = ""
		case begun:
			gap = "-"
		}
	}
	return b.String()
}
