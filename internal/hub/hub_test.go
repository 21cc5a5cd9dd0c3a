package hub

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

var (
	account = chat.AddressOf("15555550100@s.whatsapp.net")
	admin   = chat.AddressOf("15555550101@s.whatsapp.net")
	guest   = chat.AddressOf("15555550102@s.whatsapp.net")
	team    = chat.AddressOf("120363555000000001@g.us")
)

const usualAccess = `{"allowFrom": ["+15555550101", "+15555550102"], "admins": ["+15555550101"]}`

// A scene is a running hub on a fake clock, with a real store and gate. Its link
// has no device, so what it sends stays in the outbox, where told reads it.
type scene struct {
	*Hub
	t    *testing.T
	stop func()
	path string // of the archive
}

// play runs a story in a synctest bubble, in parallel with others.
func play(t *testing.T, story func(*scene)) { playOn(t, "", story) }

// playOn is play with the archive in a file, if a path is given.
func playOn(t *testing.T, path string, story func(*scene)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sc := &scene{t: t, path: path}
		dir, log := config.Dir(t.TempDir()), slog.New(slog.DiscardHandler)
		sc.must(os.WriteFile(dir.Access(), []byte(usualAccess), 0o600))
		sc.must(os.WriteFile(dir.Join("link.json"), fmt.Appendf(nil, `{"account": {"jid": %q}}`, account.JID), 0o600))
		link, err := waclient.Open(t.Context(), dir, log)
		sc.must(err)
		defer link.Close()
		db, err := store.Open(path)
		sc.must(err)
		defer db.Close()
		sc.Hub = &Hub{dir: dir, db: db, link: link, log: log}
		sc.begin()
		defer func() { sc.stop() }()
		story(sc)
	})
}

// begin starts a holder on what the last one left. After stop, that is a takeover.
func (sc *scene) begin() {
	h, err := New(sc.dir, sc.db, access.Open(sc.dir), sc.link, sc.log)
	sc.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- h.Run(ctx) }()
	sc.Hub, sc.stop = h, func() {
		cancel()
		sc.must(<-done)
	}
	synctest.Wait()
}

func (sc *scene) must(err error) {
	sc.t.Helper()
	if err != nil {
		sc.t.Fatal(err)
	}
}

// pass lets time go by, with every tick of the clock.
func (sc *scene) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// leap lets a long time go by as when the computer sleeps, which is far quicker
// than pass. Then the clock ticks once.
func (sc *scene) leap(d time.Duration) {
	synctest.Wait()
	sc.mu.Lock()
	sc.clock.Reset(d)
	sc.mu.Unlock()
	sc.pass(d)
}

func (sc *scene) setAccess(json string) {
	sc.must(config.WriteFile(sc.dir.Access(), []byte(json)))
}

func (sc *scene) trustGuest() {
	sc.setAccess(strings.Replace(usualAccess, "{", `{"trustedChats": ["+15555550102"], `, 1))
}

// allowTeam opens one group to all its members.
func (sc *scene) allowTeam() {
	sc.setAccess(fmt.Sprintf(`{"admins": ["+15555550101"], "allowGroups": true, "allowedGroups": [%q]}`, team.JID))
}

// trustTeam is allowTeam for a group that may be told anything.
func (sc *scene) trustTeam() {
	sc.setAccess(fmt.Sprintf(`{"admins": ["+15555550101"], "allowGroups": true, "allowedGroups": [%q], "trustedChats": [%[1]q], "selfChat": false}`, team.JID))
	sc.join(team, admin, guest)
}

// join tells the hub who is in a group.
func (sc *scene) join(group chat.Address, people ...chat.Address) {
	news := chat.Update{Address: group}
	for _, person := range people {
		news.Members = append(news.Members, chat.Member{Address: person})
	}
	sc.must(sc.applyUpdates(sc.t.Context(), []chat.Update{news}))
}

// write has someone send a text in their direct chat, and returns its id. The
// changes make any other message of it.
func (sc *scene) write(from chat.Address, text string, changes ...func(*chat.Message)) string {
	sc.t.Helper()
	m := chat.Message{ID: rand.Text(), Chat: from, Sender: from, Time: time.Now(), Kind: chat.Text, Text: text}
	for _, change := range changes {
		change(&m)
	}
	sc.must(sc.Receive(sc.t.Context(), m))
	synctest.Wait()
	return m.ID
}

func ago(d time.Duration) func(*chat.Message) {
	return func(m *chat.Message) { m.Time = m.Time.Add(-d) }
}

func inTeam(m *chat.Message) { m.Chat = team }

func quoting(id string) func(*chat.Message) { return func(m *chat.Message) { m.ReplyTo = id } }

// changing makes a message an edit or deletion of another, or a reaction to it.
func changing(id string, kind chat.Kind) func(*chat.Message) {
	return func(m *chat.Message) { m.Target, m.Kind = id, kind }
}

func (sc *scene) peer(a chat.Address) (p store.Peer) {
	sc.must(sc.db.Update(func(tx *store.Tx) (err error) { p, err = tx.UpsertPeer(a); return err }))
	return p
}

// told takes what waits to be sent to a chat out of the outbox, as if it had gone.
func (sc *scene) told(in chat.Address) (sends []store.Send) {
	synctest.Wait()
	key := sc.peer(in).Key
	sc.must(sc.db.Update(func(tx *store.Tx) error {
		for {
			send, more, err := tx.NextSend(key)
			if !more {
				return err
			}
			sends = append(sends, send)
			if err := tx.FinishSend(send.ID, nil); err != nil {
				return err
			}
		}
	}))
	return sends
}

// wantTold checks that a chat has been sent one message for each part, containing
// it, and no others. It returns them.
func (sc *scene) wantTold(in chat.Address, parts ...string) []store.Send {
	sc.t.Helper()
	sends := sc.told(in)
	var texts []string
	for _, send := range sends {
		texts = append(texts, send.Content.Text)
	}
	if !slices.EqualFunc(texts, parts, strings.Contains) {
		sc.t.Fatalf("%s was told %q, want %q", in, texts, parts)
	}
	return sends
}

// A client is a session's end of its stream.
type client struct {
	session.Profile
	sc     *scene
	stream <-chan session.Event
	at     session.Cursor
}

var lastPID atomic.Int64

// open starts a session in a folder, by default Claude Code with the channel on.
func (sc *scene) open(project string, changes ...func(*session.Profile)) *client {
	c := &client{sc: sc, Profile: session.Profile{
		ID: rand.Text(), Kind: session.Push, Project: "/" + project, Listening: true, Process: claudecode.Process{PIDs: []int{int(lastPID.Add(1))}, First: claudecode.Conversation(rand.Text())}, PID: os.Getpid(), Started: time.Now(),
	}}
	for _, change := range changes {
		change(&c.Profile)
	}
	c.attach()
	return c
}

func withoutFlag(p *session.Profile) { p.Listening = false }
func pulling(p *session.Profile)     { p.Kind, p.Listening, p.Process.First = session.Pull, false, "" }

func (c *client) attach() {
	var err error
	c.stream, err = c.sc.Attach(c.Profile, c.at)
	c.sc.must(err)
}

func (c *client) close() {
	c.sc.must(c.sc.Detach(c.stream))
	synctest.Wait()
}

// caller names a new call of this session.
func (c *client) caller() Caller {
	return Caller{Call: rand.Text(), Session: c.ID, Project: c.Project, Process: c.Process}
}

// read takes the events that have come, and reports them written.
func (c *client) read() (events []session.Event) {
	for synctest.Wait(); len(c.stream) > 0; synctest.Wait() {
		e := <-c.stream
		events, c.at = append(events, e), session.Cursor{Received: e.Seq, Written: e.Seq}
		c.sc.Wrote(c.ID, e.Seq)
	}
	return events
}

// want reads, and checks that exactly these events have come.
func (c *client) want(contents ...string) []session.Event {
	c.sc.t.Helper()
	return c.sc.wantEvents(c.read(), contents...)
}

// wantEvents compares contents. A redelivered one has " (again)" after it.
func (sc *scene) wantEvents(events []session.Event, contents ...string) []session.Event {
	sc.t.Helper()
	var got []string
	for _, e := range events {
		if e.Render().Meta["redelivered"] != "" {
			e.Text += " (again)"
		}
		got = append(got, e.Text)
	}
	if !slices.Equal(got, contents) {
		sc.t.Fatalf("the session got %q, want %q", got, contents)
	}
	return events
}

// reply answers in a chat, about one message if about is its id. It returns the
// reply's id and the messages that its result lists.
func (c *client) reply(in chat.Address, about, text string) (id string, listed []delivery.Unseen) {
	c.sc.t.Helper()
	ids, listed, err := c.sc.Speak(c.sc.t.Context(), c.caller(), c.sc.speech(in, about, text))
	c.sc.must(err)
	return ids[0], listed
}

func (sc *scene) speech(in chat.Address, about, text string) Speech {
	return Speech{Message: relay.Message{To: in, Parts: []chat.Outgoing{{Kind: chat.Text, Text: text}}}, In: sc.peer(in), About: about}
}

func TestAMessageIsQueuedPushedAndSeen(t *testing.T) {
	play(t, func(sc *scene) {
		sc.write(admin, "one")
		shop := sc.open("shop")
		sc.write(admin, "two")
		shop.want("one", "two")
		if _, listed := shop.reply(admin, "", "done"); len(listed) != 1 || listed[0].Text != "two" {
			sc.t.Errorf("the reply lists %+v, want the second message", listed)
		}
		shop.close()
		sc.leap(2 * time.Hour)
		sc.open("shop").want()
		sc.wantTold(admin, "done")
	})
}
