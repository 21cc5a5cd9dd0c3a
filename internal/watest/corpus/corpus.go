// Package corpus makes up an account's history for tests and benchmarks: 2,000
// chats over three years, with messages of about 60 characters. The sizes of
// chats and the frequencies of words both follow Zipf's law, and one seed always
// gives the same history.
package corpus

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
)

const (
	// Chats is the number of chats. Chat 0 is the busiest.
	Chats = 2000
	// Words is the size of the vocabulary. Word 0 is the commonest.
	Words = 50_000

	groupEvery = 5 // one chat in so many is a group
	groupSize  = 20
	meanLength = 60
	span       = 3 * 365 * 24 * time.Hour
	end        = 1_780_000_000 // a fixed second in May 2026
	// stretch is the most messages in one History, and batch about the most in
	// one yield: a phone hands over a few thousand at a time.
	stretch = 2000
	batch   = 5000

	commonWords = `the i to you a and it is that for in of on we me so my be have this with can at are not
		just was do but will what if ok all your about there know get like when see thanks good time
		tomorrow think today please home going`
	// letters repeats each about as often as English does.
	letters = "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvkjxqz"
)

// A Corpus is one made-up history.
type Corpus struct {
	seed     uint64
	messages int
	words    []string
}

// New returns the corpus with this seed and number of messages.
func New(seed uint64, messages int) *Corpus {
	c := &Corpus{seed: seed, messages: messages, words: strings.Fields(commonWords)}
	rng := rand.New(rand.NewPCG(seed, 0))
	taken := map[string]bool{}
	for _, word := range c.words {
		taken[word] = true
	}
	for len(c.words) < Words {
		word := make([]byte, 3+rng.IntN(4)+rng.IntN(4))
		for i := range word {
			word[i] = letters[rng.IntN(len(letters))]
		}
		if !taken[string(word)] {
			taken[string(word)] = true
			c.words = append(c.words, string(word))
		}
	}
	return c
}

// Word returns the word of this rank.
func (c *Corpus) Word(rank int) string { return c.words[rank] }

// Account is the address of the history's owner.
func Account() chat.Address { return person(Chats) }

// Chat returns the address of the chat of this rank. Chat 1 is a group, and so
// is every fifth after it.
func Chat(rank int) chat.Address {
	if rank%groupEvery == 1 {
		return chat.Address{JID: chat.JID(fmt.Sprintf("120363555%06d@%s", rank, chat.GroupServer))}
	}
	return person(rank)
}

func person(n int) chat.Address {
	return chat.Address{
		JID: chat.JID(fmt.Sprintf("1555558%04d@%s", n, chat.NumberServer)),
		LID: chat.JID(fmt.Sprintf("88555%06d@%s", n, chat.LIDServer)),
	}
}

// Batches yields the history a few thousand messages at a time, chat after
// chat, so that it is far from the order of time. Only one batch is in memory.
func (c *Corpus) Batches() iter.Seq[[]chat.History] {
	return func(yield func([]chat.History) bool) {
		w := writer{Corpus: c, rng: rand.New(rand.NewPCG(c.seed, 1)), wordOdds: zipf(Words)}
		var histories []chat.History
		held, dealt := 0, 0
		for rank, share := range zipf(Chats) {
			size := int(share*float64(c.messages)) - dealt
			dealt += size
			about := w.chat(rank)
			for done := 0; done < size; done += stretch {
				h := chat.History{Chat: about}
				for i := done; i < min(done+stretch, size); i++ {
					age := (float64(i) + w.rng.Float64()) / float64(size) * span.Seconds()
					h.Messages = append(h.Messages, w.message(about, time.Unix(end-int64(age), 0)))
				}
				histories = append(histories, h)
				if held += len(h.Messages); held >= batch {
					if !yield(histories) {
						return
					}
					histories, held = nil, 0
				}
			}
		}
		if held > 0 {
			yield(histories)
		}
	}
}

// zipf returns the cumulative shares of n ranks. The last is 1.
func zipf(n int) []float64 {
	shares := make([]float64, n)
	var sum float64
	for rank := range shares {
		sum += 1 / float64(rank+1)
		shares[rank] = sum
	}
	for rank := range shares {
		shares[rank] /= sum
	}
	return shares
}

type writer struct {
	*Corpus
	rng      *rand.Rand
	wordOdds []float64
}

func (w writer) chat(rank int) chat.Update {
	capital := func(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
	u := chat.Update{Address: Chat(rank), Name: capital(w.words[Chats+rank]) + " " + capital(w.words[2*Chats+rank])}
	if u.Address.IsGroup() {
		for i, n := range w.rng.Perm(Chats)[:groupSize] {
			u.Members = append(u.Members, chat.Member{Address: person(n), Admin: i == 0})
		}
	}
	return u
}

func (w writer) message(in chat.Update, at time.Time) chat.Message {
	m := chat.Message{Chat: in.Address, Sender: in.Address, Time: at, Kind: chat.Text, Text: w.text()}
	// The two lengths of id that phones make.
	if w.rng.IntN(2) == 0 {
		m.ID = fmt.Sprintf("3A%02X%016X", w.rng.IntN(256), w.rng.Uint64())
	} else {
		m.ID = fmt.Sprintf("%016X%016X", w.rng.Uint64(), w.rng.Uint64())
	}
	if w.rng.IntN(3) == 0 {
		m.Sender, m.FromMe = Account(), true
	} else if len(in.Members) > 0 {
		m.Sender = in.Members[w.rng.IntN(len(in.Members))].Address
	}
	return m
}

func (w writer) text() string {
	var b strings.Builder
	// The last word overshoots by about three characters.
	for length := 1 + w.rng.IntN(2*(meanLength-3)); b.Len() < length; {
		if b.Len() > 0 {
			b.WriteByte(' ')
		}
		rank, _ := slices.BinarySearch(w.wordOdds, w.rng.Float64())
		b.WriteString(w.words[rank])
	}
	return b.String()
}
