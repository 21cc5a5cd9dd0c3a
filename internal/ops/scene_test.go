package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/watest/waserver"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

var (
	account  = person(100)
	admin    = person(101)
	guest    = person(102)
	readable = person(103) // may be read, but may not write
	stranger = person(104)
)

func person(n int) chat.Address {
	return chat.AddressOf(chat.JID(fmt.Sprintf("15555550%d@s.whatsapp.net", n)))
}

// A scene is a real archive and gate, without a hub.
type scene struct {
	*testing.T
	env Env
}

func newScene(t *testing.T) *scene {
	dir := config.Dir(t.TempDir())
	s := &scene{t, Env{Dir: dir, DB: must(store.Open("")), Gate: access.Open(dir), Log: slog.New(slog.DiscardHandler)}}
	t.Cleanup(func() { s.env.DB.Close() })
	s.env.Backfill = func(context.Context, BackfillArgs) (Backfilled, error) { return Backfilled{}, nil }
	s.env.Gate.SetAccount(account)
	s.setAccess(`"paused": false`)
	return s
}

// setAccess writes the usual access.json with one more setting.
func (s *scene) setAccess(setting string) {
	s.ok(os.WriteFile(s.env.Dir.Access(), fmt.Appendf(nil, `{"allowFrom": [%[1]q, %[2]q], "admins": [%[1]q], "readChats": [%[3]q], "selfChat": false, %[4]s}`,
		admin.JID, guest.JID, readable.JID, setting), 0o600))
}

// pair links the account on a loopback WhatsApp. The link is never run.
func (s *scene) pair() {
	server := must(waserver.Start())
	defer server.Close()
	ctx, cancel := context.WithTimeout(server.Context(s.Context()), time.Minute)
	defer cancel()
	phone := server.NewPhone(account.JID.User(), "Owner")
	scan := func(code string, _ bool) { go func() { _ = phone.Scan(ctx, code) }() } // Pair reports a failure
	must(waclient.Pair(ctx, s.env.Dir, s.env.Log, waclient.Pairing{QR: scan}))
	s.openLink()
}

func (s *scene) openLink() {
	link := must(waclient.Open(s.Context(), s.env.Dir, s.env.Log))
	s.Cleanup(func() { link.Close() })
	s.env.Link = link
}

// receive archives messages from one person, a second apart.
func (s *scene) receive(from chat.Update, texts ...string) {
	history := chat.History{Chat: from}
	for i, text := range texts {
		history.Messages = append(history.Messages, chat.Message{
			ID: fmt.Sprint("M", i), Chat: from.Address, Sender: from.Address, Kind: chat.Text, Text: text, Time: time.Unix(1_700_000_000+int64(i), 0),
		})
	}
	s.ok(s.env.DB.Update(func(tx *store.Tx) error { return tx.Import(history) }))
}

// call returns what a model reads of a call.
func (s *scene) call(op *Op, args string) (string, error) {
	result, err := op.Run(s.Context(), s.env, hub.Caller{}, json.RawMessage(args))
	if err != nil {
		return "", err
	}
	return result.String(), nil
}

// dispatch calls a tool as far as its handler, and returns the chat that the handler would get.
func (s *scene) dispatch(op *Op, chatID string) (chat.JID, error) {
	args := map[string]any{}
	for _, p := range op.Params() {
		switch {
		case p.Name == "chat_id":
			args[p.Name] = chatID
		case p.Required && p.Type == "array":
			args[p.Name] = []string{"x"}
		case p.Required:
			args[p.Name] = "x"
		}
	}
	probe := *op
	probe.handle = func(c *call, _ any) (Result, error) { return Text(c.chat.Address.JID), nil }
	jid, err := s.call(&probe, string(must(json.Marshal(args))))
	return chat.JID(jid), err
}

func (s *scene) fails(err error, code chat.Code, words string) {
	s.Helper()
	if !code.Is(err) || !strings.Contains(err.Error(), words) {
		s.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func (s *scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
