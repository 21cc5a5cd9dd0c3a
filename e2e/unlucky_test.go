//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/setup"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// findingOf returns what doctor says of one check.
func findingOf(t *testing.T, w *watest.World, check string) string {
	t.Helper()
	out, _, _ := w.Run("doctor", "--json")
	for _, f := range parsed[setup.Report](t, out).Findings {
		if f.Check == check {
			return fmt.Sprintf("%s: %s; fix: %s", f.Level, f.Detail, f.Fix)
		}
	}
	return ""
}

func TestACutFileIsNamedAndTheAdviceWorks(t *testing.T) {
	w := start(t)
	cut := func(path string, part float64) {
		t.Helper()
		info, err := os.Stat(path)
		if err != nil || os.Truncate(path, int64(float64(info.Size())*part)) != nil {
			t.Fatal("cannot cut", path)
		}
	}
	moveAway := func(path string) {
		t.Helper()
		if err := os.Rename(path, path+".damaged"); err != nil {
			t.Fatal(err)
		}
	}
	wantCause := func(commands []string, words ...string) {
		t.Helper()
		wantIn(t, findingOf(t, w, "link"), append(words, "broken")...)
		for _, command := range commands {
			wantIn(t, finish(t, w.Spawn(command), 1), words...)
		}
	}
	wantWorking := func(text string) {
		t.Helper()
		claude := w.Session(t)
		w.Admin.Send(text)
		claude.Reply(wantNext(t, claude, text), "seen "+text)
		w.Admin.WaitFor("seen " + text)
		claude.Close()
		wantIn(t, findingOf(t, w, "link"), "ok: linked")
	}
	wantWorking("first")

	for _, part := range []float64{0, 0.5} {
		cut(w.Dir.Join("link.json"), part)
		wantCause([]string{"chats", "status"}, "link.json is damaged", "run: whatsapp-channel pair")
		wantIn(t, w.MustRun("pair"), "written again", "Already linked as +"+watest.OwnerNumber)
		wantIn(t, w.MustRun("search", "first"), "seen first")
	}
	cut(w.Dir.Join("link.json"), 0.5)
	wantWorking("a server mends it")
	wantIn(t, w.Log(), "link.json is damaged")

	for _, part := range []float64{0, 0.5} {
		cut(w.Dir.Keys(), part)
		wantCause([]string{"pair", "serve"}, w.Dir.Keys(), "damaged", "away, then run: whatsapp-channel pair")
		moveAway(w.Dir.Keys())
		wantCause(nil, "is missing", "whatsapp-channel pair")
		w.Pair()
		wantWorking(fmt.Sprint("paired again ", part))
		wantIn(t, w.MustRun("search", "first"), "seen first")
	}

	archive := w.Dir.Archive(watest.OwnerNumber)
	backup := textOf(archive)
	cut(archive, 0)
	wantCause([]string{"pair", "serve", "chats"}, archive, "is empty", "Restore it from a backup, or move it away")
	if err := os.WriteFile(archive, []byte(backup), 0o600); err != nil {
		t.Fatal(err)
	}
	wantIn(t, w.MustRun("search", "first"), "seen first")
	cut(archive, 0)
	moveAway(archive)
	wantWorking("in an empty archive")
}

func TestAWrongClockChangesNoDecision(t *testing.T) {
	t.Parallel()
	for way, ahead := range map[string]time.Duration{"fast": -2 * time.Hour, "slow": 2 * time.Hour} {
		t.Run(way, func(t *testing.T) {
			w := start(t, watest.Access(`{"selfChat": true}`))
			w.Server.SetClockAhead(ahead)
			ago := func(d time.Duration) waserver.Option { return waserver.Ago(d - ahead) }
			claude := w.Session(t)

			sent := time.Now().Add(ahead).Truncate(time.Second)
			w.Owner.Send("@claude is this new?", waserver.At(sent))
			asked := wantNext(t, claude, "@claude is this new?")
			wantMeta(t, asked, map[string]string{"delayed_s": ""})
			claude.Reply(asked, "Yes")
			answer := w.Owner.WaitFor("Yes")
			claude.Call("edit_message", watest.Args{"chat_id": "me", "message_id": answer.ID, "text": "Quite new"})
			w.Owner.WaitFor("Quite new")
			wantIn(t, w.MustRun("search", "this new", "--json"), fmt.Sprint(sent.Unix()))

			w.Owner.Send("xbefore the window", ago(10*time.Minute))
			claude.Reply(wantHeard(t, claude, w.Owner, "admin", "within the window"), "Noted")
			w.Owner.WaitFor("Noted")
			w.Owner.Send("xafter the window", ago(-16*time.Minute))
			claude.Reply(wantHeard(t, claude, w.Owner, "admin", "still within it"), "Noted")

			w.Owner.Send("/reminders")
			w.Owner.WaitFor("There are no reminders")
			w.Owner.Send("/reminders", ago(61*time.Minute))
			w.Owner.WaitFor("over an hour late")
			w.Owner.Send("@claude an old order", ago(61*time.Minute))
			w.Owner.WaitFor("an old order")

			// What was written before a question is no answer to it.
			poll := claude.Go("ask", watest.Args{"chat_id": "me", "question": "Which branch?", "options": []string{"main", "next"}})
			w.Owner.WaitFor("Which branch?")
			w.Owner.Send("@claude xbefore the question", ago(10*time.Minute))
			w.Owner.Send("@claude neither")
			wantResult(t, poll, false, "neither")

			wantIn(t, findingOf(t, w, "clock"), "warning", "120 minutes "+way)
			w.Server.SetClockAhead(0)
			w.Server.Drop()
			w.Eventually("the clocks to agree", func() bool { return parsed[ops.Status](t, w.MustRun("status", "--json")).ClockAhead == 0 })
		})
	}
}

func TestARunningServerFollowsTheZone(t *testing.T) {
	w := start(t)
	path := filepath.Join(w.Home, "localtime")
	// The smallest zone file: a header, one offset, and its name.
	moveTo := func(name string, hoursEast byte) {
		seconds := int(hoursEast) * 3600
		file := "TZif" + strings.Repeat("\x00", 35) + "\x01\x00\x00\x00\x04" + string([]byte{0, 0, byte(seconds >> 8), byte(seconds), 0, 0}) + name + "\x00"
		_, err := time.LoadLocationFromTZData(name, []byte(file))
		if err := errors.Join(err, config.WriteFile(path, []byte(file))); err != nil {
			t.Fatal(err)
		}
	}
	moveTo("CET", 1)
	w.Setenv("TZ", ":"+path)
	claude := w.Session(t)
	day := time.Now().AddDate(0, 0, 7)
	claude.Call("create_reminder", watest.Args{"text": "Stand-up", "due_at": day.Format(time.DateOnly), "repeat": "daily"})
	claude.Call("create_reminder", watest.Args{"text": "Flight", "due_at": day.Format(time.DateOnly)})
	sent := time.Now()
	w.Admin.Send("a message to date", waserver.At(sent))
	wantNext(t, claude, "a message to date")

	moveTo("JST", 9)
	var list string
	w.Eventually("the reminder to move", func() bool {
		w.Admin.Send("/reminders")
		list = w.Admin.WaitFor("Stand-up").Text
		return strings.Contains(list, day.Format("Mon Jan 2 2006")+" 09:00 JST, daily")
	})
	wantIn(t, list, "17:00 JST: Flight")
	wantIn(t, claude.Call("search_messages", watest.Args{"query": "date"}), "UTC+09:00", sent.UTC().Add(9*time.Hour).Format("2006-01-02 15:04"))
}
