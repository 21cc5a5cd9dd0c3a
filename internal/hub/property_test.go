package hub

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
)

// commitTrap makes every commit that has written a queue fail while it is armed, by
// a constraint that is checked only then.
const commitTrap = `
	CREATE TABLE armed (yes INTEGER);
	CREATE TABLE sprung (peer INTEGER REFERENCES peers (id) DEFERRABLE INITIALLY DEFERRED);`

// A fate is what has become of one message, each of which has a chat of its own.
type fate struct {
	from    chat.Address
	pushes  int
	begun   bool // a tool has run for it
	settled bool // its turn's end has been reported
	result  bool // and had words for it
}

// A day is a story of arbitrary messages, hooks, deaths, takeovers and full disks.
type day struct {
	*scene
	random   *rand.Rand
	raw      *sql.DB
	fates    map[string]*fate
	shop     *client
	unhooked []session.Event // pushed, and not yet given to the model
	taken    []*fate
}

func TestEveryMessageEndsInAResultOrANotice(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			playOn(t, t.TempDir()+"/archive.db", func(sc *scene) {
				d := &day{scene: sc, random: rand.New(rand.NewPCG(seed, 0)), fates: map[string]*fate{}}
				d.prepare()
				defer d.raw.Close()
				for range 150 {
					d.next()
				}
				d.check()
			})
		})
	}
}

func (d *day) prepare() {
	var err error
	d.raw, err = sql.Open("sqlite", d.path+"?_pragma=busy_timeout(10000)")
	d.must(err)
	script := commitTrap
	for _, table := range []string{"deliveries", "outbox", "sessions"} {
		for _, write := range []string{"INSERT", "UPDATE", "DELETE"} {
			script += fmt.Sprintf("CREATE TRIGGER trap_%[1]s_%[2]s AFTER %[2]s ON %[1]s BEGIN INSERT INTO sprung SELECT -1 FROM armed; END;", table, write)
		}
	}
	d.exec(script)
	var guests []string
	for n := range 100 {
		guests = append(guests, fmt.Sprintf(`"+155555502%02d"`, n))
	}
	d.setAccess(fmt.Sprintf(`{"admins": ["+15555550101"], "allowFrom": [%[1]s], "trustedChats": [%[1]s]}`, strings.Join(guests, ",")))
	d.shop = d.open("shop")
}

func (d *day) exec(script string) {
	d.mu.Lock() // so that nobody waits for the database on a clock that stands still
	defer d.mu.Unlock()
	_, err := d.raw.Exec(script)
	d.must(err)
}

// mend lets commits succeed again, and what has waited for that be stored.
func (d *day) mend() {
	d.exec(`DELETE FROM armed`)
	d.pass(tick)
}

func (d *day) hook(hook Hook) {
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Second)
	defer cancel()
	hook.Conversation, hook.PID = d.shop.Process.First, d.shop.Process.PIDs[0]
	_, _ = d.Hook(ctx, hook) // the command gives up as it does here
}

func (d *day) next() {
	d.readPushes()
	switch n := d.random.IntN(20); {
	case n < 4 && len(d.fates) < 100:
		d.arrive()
	case n < 8 && len(d.unhooked) > 0:
		d.hook(pushOf(d.unhooked[0].ID))
		d.taken, d.unhooked = append(d.taken, d.fates[d.unhooked[0].Text]), d.unhooked[1:]
	case n < 11 && len(d.taken) > 0:
		d.hook(running("make"))
		for _, f := range d.taken {
			f.begun = true
		}
	case n < 14 && len(d.taken) > 0:
		ends := []Hook{finished("the result"), finished("the result"), {Event: "StopFailure", Error: "overloaded"}, {Event: "Interrupt"}}
		end := ends[d.random.IntN(len(ends))]
		d.hook(end)
		for _, f := range d.taken {
			f.settled, f.result = true, end.Event == "Stop" && len(d.taken) == 1 // else it is a draft
		}
		d.taken = nil
	case n < 16:
		d.exec(`INSERT INTO armed VALUES (1)`)
	case n == 16:
		d.mend()
		d.readPushes()
		d.shop.close()
		d.pass(time.Duration(d.random.IntN(5)) * time.Second)
		d.shop, d.unhooked, d.taken = d.open("shop"), nil, nil
	case n == 17:
		d.mend()
		d.stop()
		d.begin()
		d.shop.attach()
	default:
		d.mend()
	}
}

// arrive has WhatsApp bring a message until it is acknowledged.
func (d *day) arrive() {
	text := fmt.Sprint("message ", len(d.fates))
	from := chat.AddressOf(chat.JID(fmt.Sprintf("155555502%02d@s.whatsapp.net", len(d.fates))))
	d.fates[text] = &fate{from: from}
	m := chat.Message{ID: strings.ReplaceAll(text, " ", ""), Chat: from, Sender: from, Time: time.Now(), Kind: chat.Text, Text: text}
	for d.Receive(d.t.Context(), m) != nil {
		d.mend()
	}
}

func (d *day) readPushes() {
	for _, e := range d.shop.read() {
		f := d.fates[e.Text]
		if f.begun || f.settled || f.pushes > 0 && !e.Redelivered {
			d.t.Fatalf("%s was pushed again (marked: %v) after %+v", e.Text, e.Redelivered, f)
		}
		f.pushes++
		d.unhooked = append(d.unhooked, e)
	}
}

func (d *day) check() {
	d.mend()
	d.shop.close()
	d.pass(5 * time.Second)
	d.leap(2 * time.Hour)
	for text, f := range d.fates {
		var told []string
		for _, send := range d.told(f.from) {
			told = append(told, send.Content.Text)
		}
		results := slices.DeleteFunc(slices.Clone(told), func(text string) bool { return text != "the result" })
		if len(told) == 0 || len(results) != map[bool]int{true: 1}[f.result] {
			d.t.Errorf("%s went %+v, and its chat was told %q", text, f, told)
		}
	}
}
