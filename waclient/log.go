package waclient

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	signallog "go.mau.fi/libsignal/logger"
	"go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/types"
	walog "go.mau.fi/whatsmeow/util/log"
)

// maxErrorBytes cuts off errors that quote a whole web page.
const maxErrorBytes = 300

// A libraryLog passes on whatsmeow's warnings and errors. Its other levels hold
// pairing secrets and whole stanzas, and are dropped.
type libraryLog struct {
	log     *slog.Logger
	ended   <-chan struct{}                 // after this, complaints are only echoes of the end
	stanza  func(*binary.Node)              // if set, sees each stanza before whatsmeow handles or sends it
	warning func(format string, args []any) // if set, sees each warning
	// counted, if set, reports whether a complaint about a message is to stay out of the log.
	counted func(in, sender types.JID) bool
}

func (l libraryLog) Sub(string) walog.Logger           { return l }
func (l libraryLog) Errorf(format string, args ...any) { l.write(slog.LevelError, format, args) }
func (libraryLog) Infof(string, ...any)                {}

func (l libraryLog) Warnf(format string, args ...any) {
	if l.warning != nil {
		l.warning(format, args)
	}
	l.write(slog.LevelWarn, format, args)
}

func (l libraryLog) Debugf(_ string, args ...any) {
	if l.stanza != nil && len(args) == 1 {
		if node, ok := args[0].(*binary.Node); ok {
			l.stanza(node)
		}
	}
}

func (l libraryLog) write(level slog.Level, format string, args []any) {
	select {
	case <-l.ended:
		return
	default:
	}
	if in, sender, ok := sourceOf(format, args); ok && l.counted != nil && l.counted(in, sender) {
		return
	}
	safe := make([]any, len(args))
	for i, arg := range args {
		switch v := arg.(type) {
		case *binary.Node:
			safe[i] = "<" + v.Tag + ">"
		case binary.Node:
			safe[i] = "<" + v.Tag + ">"
		case error:
			if isAny(v, errDeletionRefused, errFetchedHere) {
				return
			}
			safe[i] = redact(v)
		default:
			safe[i] = arg
		}
	}
	l.log.Log(context.Background(), level, "whatsmeow", "says", fmt.Sprintf(format, safe...))
}

// messageComplaints begin whatsmeow's warnings about one incoming message. None is
// written during a transaction, so the database may be asked about its chat.
var messageComplaints = []string{
	"Unavailable message", "Ignoring message", "Error decrypting message", "Unhandled encrypted message",
	"Error unmarshaling", "Unknown version", "Not sending any more retry receipts",
}

// sourceOf returns the chat and sender of the message that a warning is about, if
// it is about one. They are empty if it does not name them.
func sourceOf(format string, args []any) (in, sender types.JID, ok bool) {
	if !slices.ContainsFunc(messageComplaints, func(start string) bool { return strings.HasPrefix(format, start) }) {
		return in, sender, false
	}
	before, _, named := strings.Cut(format, " from %s")
	if i := strings.Count(before, "%"); named && i < len(args) {
		from, group, found := strings.Cut(fmt.Sprint(args[i]), " in ")
		sender = parseJID(from)
		in = sender
		if found {
			in = parseJID(group)
		}
	}
	return in, sender, true
}

// redact returns an error's text without the URL in it, which for media carries
// a token.
func redact(err error) string {
	text := err.Error()
	if e, ok := errors.AsType[*url.Error](err); ok {
		text = strings.Replace(text, e.Error(), e.Err.Error(), 1)
	}
	return valid(text[:min(len(text), maxErrorBytes)])
}

// libsignal would print to stdout, which belongs to MCP, and whatsmeow reports the
// same failures. Its logger is an unguarded global, so it is set before any use.
func init() { signallog.Logger = silence{} }

type silence struct{}

func (silence) Debug(_, _ string)   {}
func (silence) Info(_, _ string)    {}
func (silence) Warning(_, _ string) {}
func (silence) Error(_, _ string)   {}
func (silence) Configure(string)    {}
