//go:build unix

package e2e

import (
	"bytes"
	"os"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/watest"
)

func TestTheStateFolderIsDeletedAndRestored(t *testing.T) {
	w := start(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	attached(t, w).Close()
	state, backup := string(w.Dir), t.TempDir()
	must(os.Remove(w.Dir.Join("holder.sock")))
	must(os.CopyFS(backup, os.DirFS(state)))
	w.WaitOffline()
	w.Serve()
	claude := attached(t, w)
	w.WaitAcked()

	must(os.Rename(state, state+".old"))
	must(os.RemoveAll(state + ".old"))
	w.Admin.Send("while it was gone")
	w.WaitOffline()
	wantIn(t, wantError(t, claude, "UNAVAILABLE", "reply", watest.Args{"chat_id": watest.AdminNumber, "text": "hi"}), state, "is gone")
	wantEqual(t, w.Server.Stats().UnackedMessages, 1)
	if _, err := os.Stat(state); err == nil {
		t.Fatal("the folder has been made again, so a copy would land inside it")
	}
	must(os.Rename(backup, state))
	claude.Reply(wantNext(t, claude, "while it was gone"), "back")
	w.Admin.WaitFor("back")

	// With a copy in its place at once, the holder leaves before another logs in.
	must(os.Remove(w.Dir.Join("holder.sock")))
	must(os.CopyFS(backup, os.DirFS(state)))
	must(os.Rename(state, state+".old"))
	must(os.Rename(backup, state))
	w.Admin.Send("into the copy")
	wantNext(t, claude, "into the copy")
	w.WaitAcked()
	wantIn(t, w.MustRun("read", watest.AdminNumber), "into the copy")
	if strings.Contains(w.Log(), "refused the link") {
		t.Errorf("two holders have met:\n%s", w.Log())
	}
}

func TestAnArchiveIsDamagedAndMovedAwayWhileRunning(t *testing.T) {
	w := start(t)
	w.Serve()
	claude := w.Session(t)
	w.Admin.Send("before")
	claude.Reply(wantNext(t, claude, "before"), "noted")
	wantIn(t, claude.Call("fetch_messages", watest.Args{"chat_id": watest.AdminNumber}), "before") // which opens it in this process too

	archive := w.Dir.Archive(watest.OwnerNumber)
	if err := os.WriteFile(archive, bytes.Repeat([]byte("not a database"), 1000), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(archive, archive+".damaged"); err != nil {
		t.Fatal(err)
	}
	w.Admin.Send("after")
	claude.Reply(wantNext(t, claude, "after"), "still here")
	w.Admin.WaitFor("still here")
	wantIn(t, claude.Call("fetch_messages", watest.Args{"chat_id": watest.AdminNumber}), "after")
	wantIn(t, w.MustRun("read", watest.AdminNumber), "after")
}

func TestASuspendedHolderFailsACallAndALaterOneWorks(t *testing.T) {
	w := start(t)
	holder := w.Serve()
	claude := attached(t, w)
	holder.Signal(syscall.SIGSTOP)
	w.Eventually("the holder to stop", func() bool {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(holder.Pid(), &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid != 0
	})
	wantIn(t, wantError(t, claude, "UNAVAILABLE", "get_status", nil), "may be suspended: resume or close it")
	holder.Signal(syscall.SIGCONT)
	w.Admin.Send("awake?")
	claude.Reply(wantNext(t, claude, "awake?"), "yes")
	w.Admin.WaitFor("yes")
}
