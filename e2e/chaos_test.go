package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

var (
	chaosKills = flag.Int("kills", 25, "how many processes TestChaos kills")
	chaosSeed  = flag.Uint64("seed", 1, "what TestChaos does when; the system's timing adds chance of its own")
)

const (
	chaosSessions = 3
	// A few chats are busy at a time, and each retires well short of the cap on sends.
	busyChats     = 3
	chatLifetime  = 40
	ordersPerKill = 6
)

// manyAdmins makes a World in which n further phones may write.
func manyAdmins(t *testing.T, n int) (*watest.World, []*watest.Phone) {
	var phones []*watest.Phone
	w := start(t, watest.Before(func(w *watest.World) {
		var numbers []string
		for i := range n {
			phones = append(phones, w.NewPhone(strconv.Itoa(15555551000+i), fmt.Sprint("Admin ", i)))
			numbers = append(numbers, "+"+phones[i].Number)
		}
		access, _ := json.Marshal(map[string]any{"allowFrom": numbers})
		w.SetAccess(string(access))
	}))
	return w, phones
}

// An order is one message of a chaos run, with all that became of it.
type order struct {
	chat, place int
	id          string
	unmarked    int   // pushes without redelivered
	sessions    []int // those that it was pushed to
}

// A reply is one call of that tool. Each has a text of its own.
type reply struct {
	order     *order
	session   int
	confirmed bool // the call returned, so the text has to arrive
	shown     int  // how often the phone shows it
}

// A ledger is what the sessions of a chaos run saw and did.
type ledger struct {
	t       *testing.T
	mu      sync.Mutex
	orders  map[string]*order // by text
	replies []reply
	repeats int
}

// attend plays Claude in one session until that is killed: it answers each order.
func (l *ledger) attend(s *watest.Session, number int) {
	last := map[int]int{} // each chat's last unmarked place
	for {
		e, err := s.Receive(context.Background())
		if err != nil {
			return
		}
		l.mu.Lock()
		o := l.orders[e.Content]
		if o.sessions = append(o.sessions, number); e.Meta["redelivered"] != "" {
			l.repeats++
		} else if o.unmarked++; o.place < last[o.chat] {
			l.t.Errorf("session %d got %q after place %d", number, e.Content, last[o.chat])
		} else {
			last[o.chat] = o.place
		}
		n := len(l.replies)
		l.replies = append(l.replies, reply{order: o, session: number})
		l.mu.Unlock()

		text, failed := s.Try("reply", watest.Args{"chat_id": e.Meta["chat_id"], "reply_to": e.Meta["message_id"], "text": fmt.Sprint("reply ", n)})
		if failed && !strings.Contains(text, "no answer to reply") {
			l.t.Errorf("the reply to %q failed: %s", e.Content, text)
		}
		l.mu.Lock()
		l.replies[n].confirmed = !failed
		l.mu.Unlock()
	}
}

// TestChaos kills sessions, holders among them, while orders stream in and replies
// out, and has WhatsApp drop sockets and lose acknowledgements both ways.
func TestChaos(t *testing.T) {
	kills, rng := *chaosKills, rand.New(rand.NewPCG(*chaosSeed, 0))
	w, phones := manyAdmins(t, kills*ordersPerKill/chatLifetime+busyChats)
	w.Patience = time.Minute // a lost acknowledgement and a long back-off can add up
	l := &ledger{t: t, orders: map[string]*order{}}

	var attending sync.WaitGroup
	sessions, born := make([]*watest.Session, chaosSessions), 0
	open := func(i int) {
		s, number := w.Session(t, watest.Project([]string{"shop", "shop", "blog"}[i])), born
		sessions[i], born = s, born+1
		attending.Go(func() { l.attend(s, number) })
	}
	closeAll := sync.OnceFunc(func() {
		for _, s := range sessions {
			s.Kill()
		}
		attending.Wait()
	})
	for i := range sessions {
		open(i)
	}
	defer closeAll()

	sent := make([][]*order, len(phones))
	busy, unused := []int{0, 1, 2}, busyChats
	write := func() {
		slot := rng.IntN(busyChats)
		in := busy[slot]
		o, text := &order{chat: in, place: len(sent[in])}, fmt.Sprintf("order %d.%d", in, len(sent[in]))
		l.mu.Lock()
		l.orders[text] = o
		l.mu.Unlock()
		o.id = phones[in].Send(text)
		if sent[in] = append(sent[in], o); len(sent[in]) == chatLifetime {
			busy[slot], unused = unused, unused+1
		}
		switch rng.IntN(30) {
		case 0:
			w.Server.Drop()
		case 1:
			w.Server.LoseClientAcks(1 + rng.IntN(3))
		case 2:
			w.Server.LoseServerAcks(1)
		case 3:
			phones[in].Redeliver(sent[in][rng.IntN(len(sent[in]))].id)
		}
	}

	holderPID, holders := regexp.MustCompile(`Running as process (\d+)`), 0
	for range kills {
		victim := rng.IntN(chaosSessions)
		pid, _ := strconv.Atoi(holderPID.FindStringSubmatch(sessions[victim].Call("get_status", nil))[1])
		holder := slices.IndexFunc(sessions, func(s *watest.Session) bool { return s.Pid() == pid })
		if rng.IntN(2) == 0 {
			victim = holder
		}
		if victim == holder {
			holders++
		}
		for range ordersPerKill {
			// These pauses wait for nothing. They scatter the kills over every stage of the work.
			time.Sleep(time.Duration(rng.ExpFloat64() * float64(30*time.Millisecond)))
			write()
		}
		time.Sleep(time.Duration(rng.ExpFloat64() * float64(5*time.Millisecond)))
		sessions[victim].Kill()
		open(victim)
	}
	w.Server.LoseClientAcks(0)
	w.Server.LoseServerAcks(0)
	w.Server.Drop()
	w.WaitAcked()
	w.Eventually("empty queues", func() bool {
		return strings.Contains(sessions[0].Call("get_status", nil), "Messages: none waiting")
	})
	w.Serve() // to send what the sessions say until they go
	closeAll()
	w.Eventually("an empty outbox", func() bool { return linkStatus(t, w).Backlog.Unsent == 0 })

	resent := l.checkReplies(phones)
	givenUp := l.checkOrders(phones)
	t.Logf("seed %d: %d kills (%d of a holder), %d logins, %d orders, %d marked repeats, %d given up, %d replies, %d sent again under their id",
		*chaosSeed, kills, holders, w.Server.Stats().Logins, len(l.orders), l.repeats, givenUp, len(l.replies), resent)
}

// checkOrders checks that no order was pushed twice without its mark, and that each
// reached a session which went on to reply in its chat. The exception is one that
// three sessions in a row died on, which the chat is told of. It returns how many
// of those there were.
func (l *ledger) checkOrders(phones []*watest.Phone) (givenUp int) {
	type speaker struct{ session, chat int }
	spoke := map[speaker]bool{}
	for _, r := range l.replies {
		if r.shown > 0 {
			spoke[speaker{r.session, r.order.chat}] = true
		}
	}
	for text, o := range l.orders {
		if o.unmarked > 1 || len(o.sessions) == 0 {
			l.t.Errorf("%q: %+v", text, *o)
		}
		// A reply's result lists the chat's other unseen messages.
		if slices.ContainsFunc(o.sessions, func(s int) bool { return spoke[speaker{s, o.chat}] }) {
			continue
		}
		told := slices.ContainsFunc(phones[o.chat].Received(), func(m waserver.Message) bool { return strings.Contains(m.Text, "never answered") })
		if givenUp++; !told || len(o.sessions) < 3 {
			l.t.Errorf("%q was lost: %+v", text, *o)
		}
	}
	return givenUp
}

// checkReplies checks that each phone shows every confirmed reply, none twice, and
// each session's in order. It returns how many had to be sent again.
func (l *ledger) checkReplies(phones []*watest.Phone) (resent int) {
	for _, phone := range phones {
		last := map[int]int{} // each session's last reply
		for _, m := range phone.Received() {
			_, number, ok := strings.Cut(m.Text, "reply ")
			n, err := strconv.Atoi(number)
			if !ok || err != nil {
				continue // a notice
			}
			r := &l.replies[n]
			if n < last[r.session] || phones[r.order.chat] != phone {
				l.t.Errorf("%s got reply %d, %+v, after reply %d", phone.Name, n, r, last[r.session])
			}
			if r.shown, last[r.session] = r.shown+1, n; m.Copies > 1 {
				resent++
			}
		}
	}
	for n, r := range l.replies {
		if r.shown > 1 || r.shown == 0 && r.confirmed {
			l.t.Errorf("reply %d: %+v", n, r)
		}
	}
	return resent
}
