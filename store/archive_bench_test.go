package store

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/corpus"
)

var (
	million   = flag.Bool("million", false, "benchmark, and test the upgrade, on 1,000,000 messages")
	benchFile = flag.String("archive", "", "keep the benchmark's archive in this `file`, and skip the import if it exists")
)

// BenchmarkArchive imports a corpus once and then times everything on it:
//
//	go test ./store -run '^$' -bench Archive -benchtime 200ms [-million]
func BenchmarkArchive(b *testing.B) {
	size, path := 100_000, *benchFile
	if *million {
		size = 1_000_000
	}
	if path == "" {
		path = filepath.Join(b.TempDir(), "archive.db")
	}
	c := corpus.New(1, size)
	if _, err := os.Stat(path); err != nil {
		b.Run("import", func(b *testing.B) { benchmarkImport(b, c, path) })
	}
	s, err := Open(path)
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	benchmarkReads(b, s, c)
	b.Run("open and search", func(b *testing.B) {
		for b.Loop() {
			s, err := Open(path)
			if err == nil {
				err = s.View(searchFor(Query{Text: c.Word(0), Scope: chat.Scope{All: true}}))
			}
			if err != nil || s.Close() != nil {
				b.Fatal(err)
			}
		}
	})
	benchmarkWrites(b, s)
}

func benchmarkImport(b *testing.B, c *corpus.Corpus, path string) {
	var spent time.Duration // not counting the generator
	var messages int
	for b.Loop() {
		os.Remove(path)
		s, err := Open(path)
		if err != nil {
			b.Fatal(err)
		}
		for batch := range c.Batches() {
			start := time.Now()
			err := s.Update(func(tx *Tx) error {
				for _, h := range batch {
					messages += len(h.Messages)
					if err := tx.Import(h); err != nil {
						return err
					}
				}
				return nil
			})
			if err != nil {
				b.Fatal(err)
			}
			spent += time.Since(start)
		}
		if err := s.Close(); err != nil {
			b.Fatal(err)
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(messages)/spent.Seconds(), "messages/s")
	b.ReportMetric(float64(info.Size())/1e6, "MB")
}

func searchFor(q Query) func(*Tx) error {
	return func(tx *Tx) error {
		_, err := tx.Search(q)
		return err
	}
}

func benchmarkReads(b *testing.B, s *Store, c *corpus.Corpus) {
	view := func(name string, fn func(*Tx) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := s.View(fn); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	key := func(a chat.Address) (k Key) {
		if err := s.View(func(tx *Tx) error { p, err := tx.UpsertPeer(a); k = p.Key; return err }); err != nil {
			b.Fatal(err)
		}
		return k
	}
	quietest := func(n int) chat.Scope {
		scope := chat.Scope{JIDs: map[chat.JID]bool{}}
		for i := range n {
			scope.JIDs[corpus.Chat(corpus.Chats-1-i).JID] = true
		}
		return scope
	}
	everything := chat.Scope{All: true}
	busy, middling, quiet := key(corpus.Chat(0)), key(corpus.Chat(50)), key(corpus.Chat(1500))

	view("chats", func(tx *Tx) error { _, err := tx.Chats(ChatQuery{Scope: everything}); return err })
	view("chats in 3", func(tx *Tx) error { _, err := tx.Chats(ChatQuery{Scope: quietest(3)}); return err })
	view("chats by name", func(tx *Tx) error { _, err := tx.Chats(ChatQuery{Scope: everything, Query: "zq"}); return err })
	view("contacts", func(tx *Tx) error { _, err := tx.Contacts("", everything, 50); return err })
	view("match", func(tx *Tx) error { _, _, err := tx.Match(c.Word(corpus.Chats), everything); return err })
	view("read", func(tx *Tx) error { _, err := tx.Messages(Page{Chat: busy}); return err })
	view("read old", func(tx *Tx) error {
		_, err := tx.Messages(Page{Chat: busy, Before: Bound{Time: time.Unix(1_700_000_000, 0)}})
		return err
	})

	places := []struct {
		name string
		Query
	}{
		{"all", Query{Scope: everything}},
		{"busy chat", Query{Scope: everything, Chat: busy}},
		{"middling chat", Query{Scope: everything, Chat: middling}},
		{"quiet chat", Query{Scope: everything, Chat: quiet}},
		{"sender", Query{Scope: everything, From: quiet}},
		{"3 chats", Query{Scope: quietest(3)}},
		{"100 chats", Query{Scope: quietest(100)}},
	}
	texts := []string{c.Word(0), "t", "q", "th", "tha", "thanks", c.Word(300), c.Word(20_000), "thezzz", "the " + c.Word(5000), "good time tomorrow",
		"the-the-the-the-the-the-the-the", "a b c d e f g h"}
	for _, place := range places {
		for _, text := range texts {
			place.Text = text
			view("search/"+place.name+"/"+text, func(tx *Tx) error {
				err := searchFor(place.Query)(tx)
				if _, stopped := errors.AsType[*SearchStopped](err); stopped {
					return nil
				}
				return err
			})
		}
	}
}

func benchmarkWrites(b *testing.B, s *Store) {
	m := chat.Message{Chat: corpus.Chat(0), Sender: corpus.Chat(0), Text: "are you going to be home in time for the thing tomorrow then"}
	add := func(tx *Tx) error {
		m.ID, m.Time = fmt.Sprintf("3A%018X", time.Now().UnixNano()), time.Now()
		_, _, err := tx.Add(m)
		return err
	}
	update := func(name string, fn func(*Tx) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := s.Update(fn); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	update("expire nothing", func(tx *Tx) error { return tx.Expire(time.Now()) })
	update("add", add)
	update("add and delete", func(tx *Tx) error {
		if err := add(tx); err != nil {
			return err
		}
		_, _, err := tx.Delete(chat.Message{Chat: m.Chat, Sender: m.Sender, Kind: chat.Deletion, Target: m.ID})
		return err
	})
}
