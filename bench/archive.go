package main

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/corpus"
	"whatsapp-channel/internal/watest/waserver"
	"whatsapp-channel/store"
)

const (
	// seed is not the one that the store's own benchmarks were tuned on.
	seed    = 2027
	readAll = `{"selfChat": false, "admins": ["` + watest.AdminNumber + `"], "readChats": "all"}`
	reads   = 31
)

func sizes() []int {
	if *million {
		return []int{100_000, 1_000_000}
	}
	return []int{100_000}
}

// archive times reading, as a tool and as a whole command, at each size.
func archive(t watest.TB) {
	titles := []string{"Archive (tool / command)"}
	var table [][]string
	for _, size := range sizes() {
		titles = append(titles, fmt.Sprintf("%d messages", size))
		line := 0
		measureArchive(t, size, func(name, figure string) {
			if line == len(table) {
				table = append(table, []string{name})
			}
			table[line] = append(table[line], figure)
			line++
		})
	}
	heading(titles...)
	for _, cells := range table {
		row(cells...)
	}
}

func measureArchive(t watest.TB, size int, report func(name, figure string)) {
	w, words := start(t, watest.Access(readAll)), corpus.New(seed, size)
	db, err := store.Open(w.Dir.Archive(watest.OwnerNumber))
	check(t, err)
	for batch := range words.Batches() {
		liven(batch)
		check(t, db.Update(func(tx *store.Tx) error { return tx.Import(batch...) }))
	}
	check(t, db.Close())
	report("State folder", folderSize(t, w))
	var starts []time.Duration
	for range few {
		starts = append(starts, toTools(t, w))
	}
	report("Start to `tools/list`", ms(median(starts)))

	claude := listening(t, w)
	both := func(name, tool string, args watest.Args, command ...string) {
		if text := claude.Call(tool, args); strings.Count(text, "\n") == 0 && tool != "list_contacts" {
			t.Fatalf("%s found nothing: %s", name, text)
		}
		report(name, ms(typical(reads, func(int) { claude.Call(tool, args) }))+" / "+
			ms(typical(reads, func(int) { check(t, w.Command(command...).Run()) })))
	}
	search := func(name, query string) { both(name, "search_messages", watest.Args{"query": query}, "search", query) }
	busiest, quiet := string(corpus.Chat(0).JID), string(corpus.Chat(300).JID)
	both("List chats", "list_chats", nil, "chats")
	both("Read the busiest chat", "fetch_messages", watest.Args{"chat_id": busiest}, "read", busiest)
	name := words.Word(corpus.Chats+7) + " " + words.Word(2*corpus.Chats+7)
	both("Read a chat by name", "fetch_messages", watest.Args{"chat_id": name}, "read", name)
	both("Find a contact", "list_contacts", watest.Args{"query": name}, "contacts", name)
	search("Search the commonest word", words.Word(0))
	for _, in := range [][2]string{{"the busiest chat", busiest}, {"a quiet chat", quiet}} {
		both("The same in "+in[0], "search_messages", watest.Args{"query": words.Word(0), "chat_id": in[1]}, "search", words.Word(0), "--chat", in[1])
	}
	search("Search a rare word", words.Word(9000))
	search("Search two words", words.Word(40)+" "+words.Word(200))
	search("Search a two-letter prefix", words.Word(700)[:2])
	both("Search by kind", "search_messages", watest.Args{"kind": "image"}, "search", "--kind", "image")
	both("The same with a rare word", "search_messages", watest.Args{"kind": "image", "query": words.Word(900)}, "search", words.Word(900), "--kind", "image")
	report("Catch up on what is unread", ms(typical(reads, func(int) { claude.Call("catch_up", nil) })))
	report("Catch up on a month", ms(typical(reads, func(int) { claude.Call("catch_up", watest.Args{"since": "2026-05-01"}) })))
	report("Export the busiest chat, an eighth of all", ms(timed(func() { check(t, w.Command("export", busiest, "--json").Run()) })))
}

// liven makes one message in ten a photo, and leaves five unread in every chat.
func liven(batch []chat.History) {
	for i, h := range batch {
		batch[i].Chat.Unread = new(5)
		for n := 0; n < len(h.Messages); n += 10 {
			h.Messages[n].Kind = chat.Image
		}
	}
}

func folderSize(t watest.TB, w *watest.World) string {
	var size int64
	check(t, filepath.WalkDir(string(w.Dir), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil { // a running program's file may just have gone
			size += info.Size()
		}
		return nil
	}))
	return fmt.Sprintf("%.0f MB", float64(size)/1e6)
}

// history has a phone hand over its past at linking, while a session is in use.
func history(t watest.TB) {
	heading("Import at linking", "Messages a second", "Peak memory", "A search meanwhile", "Phone to push meanwhile", "State folder")
	for _, size := range sizes() {
		var release func()
		words := corpus.New(seed, size)
		w := start(t, watest.Access(readAll), watest.Unpaired(), watest.Before(func(w *watest.World) {
			remember(w, words)
			release = w.Server.HoldHistory()
		}))
		pair := w.Spawn("pair", "--no-open")
		check(t, w.Owner.Scan(context.Background(), w.QR()))
		pair.WaitFor("Linked")
		pair.Kill()
		claude := listening(t, w)
		var searches, pushes []time.Duration
		release() // it returns when the phone has packed everything; until then the server serves nothing
		took := timed(func() {
			for ; len(pushes) == 0 || strings.Contains(claude.Call("get_status", nil), "syncing"); time.Sleep(50 * time.Millisecond) {
				searches = append(searches, timed(func() { claude.Call("search_messages", watest.Args{"query": words.Word(0)}) }))
				pushes = append(pushes, timed(func() { w.Admin.Send("hello"); claude.WaitFor("hello") }))
			}
		})
		row(fmt.Sprintf("%d messages", size), fmt.Sprintf("%.0f", float64(size)/took.Seconds()), mib(memory(t, claude.Pid(), "VmHWM")),
			ms(median(searches)), ms(median(pushes)), folderSize(t, w))
	}
}

// remember puts a corpus on the owner's phone, every chat as a direct one.
func remember(w *watest.World, words *corpus.Corpus) {
	phones := map[string]*watest.Phone{}
	for batch := range words.Batches() {
		var past []waserver.Past
		for _, h := range batch {
			id := h.Chat.Address.JID.User()
			if phones[id] == nil {
				phones[id] = w.NewPhone(fmt.Sprintf("1555557%04d", len(phones)), h.Chat.Name)
			}
			for _, m := range h.Messages {
				past = append(past, waserver.Past{From: phones[id], ID: m.ID, At: m.Time, Text: m.Text})
			}
		}
		w.Owner.Remember(past...)
	}
}
