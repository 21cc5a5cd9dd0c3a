package store

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/corpus"
)

func TestSearchAcrossScriptsAndPunctuation(t *testing.T) {
	for _, c := range []struct{ text, finds, misses string }{
		{"Le CAFÉ est prêt", "cafe|Caf|c|pr|PRET café", "afe|cafes|cafe the"},
		{"Straße İstanbul Łódź", "strasse|istanbul|lodz", "strase"},
		{"ΟΔΌΣ Привет ёлка", "οδος|прив|елка", "ривет"},
		{"明天去北京开会iPhone", "北京|京|会|去北京开|iphone|开会iph", "北开|京北"},
		{"ｶﾞｲﾄﾞブックとコーヒー", "ガイド|ブック|コーヒー", "カイト"},
		{"พรุ่งนี้ไปกินข้าวกัน", "ข้าว|ไป|กิน", "ขาว"},
		{"내일 회의에서 봐요", "회의|에서", "회사"},
		{"مَرْحَبًا שָׁלוֹם नमस्ते", "مرحبا|שלום|नमस्", "नमसते"},
		{"well done👍🏽❤️ 5€", "👍|❤|done👍|€", "👎"},
		{`it’s a-b "NEAR" x_y@z.com (1+1)`, `it's|a-b|"near|NEAR(|x_y@z.c|1+1|a* ^b`, `b-a|i's|"|*|-|=d|#2|a OR q|tokens:a`},
		{"c++ and F#, 18+ in Notepad++", "C++|(f#)|18+|notepad++|c|+18", "c#|f+|a+|1+|note++"},
		{"pneumonoultramicroscopicsilico", "pneumonoultramicroscopics", "pneumonoultramicroscopicx"},
		{"bad \xff\x00bytes", "bytes|\xffbad\x00", "\xff| "},
	} {
		t.Run(c.text, func(t *testing.T) {
			s := memoryShelf(t)
			// These are newer, so that a search in the chat has to turn to the index.
			var decoys []chat.Message
			for i := range shortCost {
				decoys = append(decoys, said(numbered(1), numbered(1), 2+i, strings.Repeat(".", i+1)))
			}
			s.load(numbered(1), decoys...)
			m := s.add(said(numbered(1), numbered(1), 1, c.text))
			for _, in := range []Key{0, m.ChatKey} {
				for want, queries := range []string{c.misses, c.finds} {
					for text := range strings.SplitSeq(queries, "|") {
						if found := s.search(Query{Text: text, Chat: in, Scope: chat.Scope{All: true}}); len(found) != want {
							t.Errorf("%q in chat %d found %d", text, in, len(found))
						}
					}
				}
			}
			s.wantExactIndex()
		})
	}
}

func TestSearchFindsFileNamesAndRefusesLongQueries(t *testing.T) {
	s := memoryShelf(t)
	m := said(numbered(1), numbered(1), 1, "here")
	m.Media = &chat.Media{Name: "Invoice_2026.pdf"}
	s.add(m)
	s.wantFound("invoice 2026", "here")
	s.wantFound(strings.Repeat("h ", maxQueryRunes/2), "here")
	if err := s.View(searchFor(Query{Text: strings.Repeat("h", maxQueryRunes+1)})); !chat.Invalid.Is(err) {
		t.Error(err)
	}
}

func TestHopelessSearchStopsAndCanGoOn(t *testing.T) {
	s := memoryShelf(t)
	messages := []chat.Message{said(numbered(1), numbered(1), 1, "the and")}
	for i := range maxMisses + 100 {
		messages = append(messages, said(numbered(1), numbered(1), 2+i, "and the "+strconv.Itoa(i)))
	}
	s.load(numbered(1), messages...)
	q := Query{Text: "the-and", Scope: chat.Scope{All: true}}
	if _, stopped := errors.AsType[*SearchStopped](s.View(searchFor(q))); !stopped {
		t.Error("it read the whole archive")
	}
	s.wantTexts(s.search(q), "the and")
}

func TestSearchAgreesWithReadingEverything(t *testing.T) {
	s := memoryShelf(t)
	c := corpus.New(7, 8000)
	s.do(func(tx *Tx) error {
		for _, h := range slices.Concat(slices.Collect(c.Batches())...) {
			if err := tx.Import(h); err != nil {
				return err
			}
		}
		return nil
	})
	stored := fetch(s, func(tx *Tx) ([]Message, error) {
		return tx.all(scanMessage, selectMessages+`ORDER BY m.time DESC, m.seq DESC`)
	})
	rng := rand.New(rand.NewPCG(7, 7))
	for range 300 {
		like := stored[rng.IntN(len(stored))]
		var prefixes []string
		for words := strings.Fields(like.Text); len(prefixes) == 0 || rng.IntN(3) == 0; {
			word := words[rng.IntN(len(words))]
			prefixes = append(prefixes, word[:1+rng.IntN(len(word))])
		}
		q := Query{Text: strings.Join(prefixes, " "), Limit: 1 + rng.IntN(200)}
		q.Scope = chat.Scope{All: rng.IntN(2) == 0, Direct: rng.IntN(4) == 0, JIDs: map[chat.JID]bool{}}
		for range []int{0, 3, 40}[rng.IntN(3)] {
			q.Scope.JIDs[corpus.Chat(rng.IntN(200)).JID] = true
		}
		if rng.IntN(4) == 0 {
			q.Chat = like.ChatKey
		}
		if rng.IntN(4) == 0 {
			q.From = like.SenderKey
		}
		if rng.IntN(4) == 0 {
			q.Before.Row = like.Row
		} else if rng.IntN(4) == 0 {
			q.After.Time = like.Time
		}
		var want []string
		for _, m := range stored {
			if len(want) < q.Limit && q.Scope.Has(m.Chat) && (q.Chat == 0 || q.Chat == m.ChatKey) && (q.From == 0 || q.From == m.SenderKey) &&
				(q.Before.Row == 0 || m.Row < q.Before.Row) && !m.Time.Before(q.After.Time) &&
				!slices.ContainsFunc(prefixes, func(p string) bool { return !strings.Contains(" "+m.Text, " "+p) }) {
				want = append(want, m.Text)
			}
		}
		if s.wantTexts(s.search(q), want...); t.Failed() {
			t.Fatalf("%+v", q)
		}
	}
}
