package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// attached starts a session and returns once the holder knows of it.
func attached(t *testing.T, w *watest.World, opts ...watest.SessionOption) *watest.Session {
	t.Helper()
	s := w.Session(t, opts...)
	s.Call("get_status", nil)
	return s
}

func linkStatus(t *testing.T, w *watest.World) (status ops.Status) {
	t.Helper()
	stdout, stderr, _ := w.Run("status", "--json")
	if err := json.Unmarshal([]byte(stdout), &status); err != nil {
		t.Fatalf("status gave %q and %q: %v", stdout, stderr, err)
	}
	return status
}

func TestTenSessionsMakeOneLogin(t *testing.T) {
	w := start(t)
	before := w.Server.Stats().Logins
	sessions := make([]*watest.Session, 10)
	var starting sync.WaitGroup
	for i := range sessions {
		starting.Go(func() { sessions[i] = w.Session(t, watest.Project(fmt.Sprint("repo", i))) })
	}
	if starting.Wait(); t.Failed() {
		return
	}
	for i, s := range sessions {
		wantIn(t, s.Call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": fmt.Sprint("hello from ", i)}), "sent")
		w.Admin.WaitFor(fmt.Sprint("hello from ", i))
	}

	script := attached(t, w, watest.Headless())
	script.Close()
	w.Admin.Send("to whoever spoke last")
	sessions[9].Reply(wantNext(t, sessions[9], "to whoever spoke last"), "me")
	w.Admin.WaitFor("[repo9] me")
	for _, s := range append(sessions, script) {
		if unread := s.Unread(); len(unread) > 0 {
			t.Errorf("%s got %v", s.Project, unread)
		}
	}
	if logins := w.Server.Stats().Logins - before; logins != 1 {
		t.Errorf("%d logins", logins)
	}
}

func TestPromptsAndSendsOutliveTheirHolder(t *testing.T) {
	w := start(t, watest.Access(watest.TrustingAccess))
	holder := attached(t, w, watest.NoFlag(), watest.Project("editor"))
	shop, blog := attached(t, w, watest.Project("shop")), attached(t, w, watest.Project("blog"))
	shop.AskPermission("aaaaa", "Bash", `{"command":"make shop"}`)
	w.Admin.WaitFor("[aaaaa]")
	w.Admin.Send("/use blog")
	w.Admin.WaitFor("now talks to blog")
	w.Admin.Send("before")
	wantNext(t, blog, "before")

	end := w.Server.Outage()
	blog.AskPermission("bbbbb", "Bash", `{"command":"make blog"}`)
	sending := blog.Go("reply", watest.Args{"chat_id": watest.GuestNumber, "text": "queued behind the outage"})
	w.Eventually("both in the outbox", func() bool { return linkStatus(t, w).Backlog.Unsent >= 2 })
	holder.Kill()
	end()
	if text, failed := sending.Wait(); failed {
		t.Error(text)
	}
	w.Guest.WaitFor("queued behind the outage")
	w.Admin.WaitFor("[bbbbb]")

	w.Admin.Send("/status")
	wantIn(t, w.Admin.WaitFor("WhatsApp: ").Text, "Waiting for your answer [aaaaa]", "Waiting for your answer [bbbbb]", "blog ← this chat")
	w.Admin.Send("no aaaaa")
	w.Admin.Send("yes bbbbb")
	shop.WantVerdict("aaaaa", "deny")
	blog.WantVerdict("bbbbb", "allow")
	w.Admin.Send("after")
	wantMeta(t, wantNext(t, blog, "after"), map[string]string{"redelivered": ""})
	if len(w.Guest.Received()) != 1 || len(shop.Verdicts()) != 1 || len(blog.Verdicts()) != 1 || len(holder.Unread()) > 0 {
		t.Errorf("the guest has %v; verdicts %v and %v", w.Guest.Received(), shop.Verdicts(), blog.Verdicts())
	}
}

func TestAPromptOutlivesAHolderThatExits(t *testing.T) {
	w := start(t)
	editor := attached(t, w, watest.NoFlag(), watest.Project("editor"))
	shop := attached(t, w, watest.Project("shop"))
	shop.AskPermission("ccccc", "Bash", `{"command":"make"}`)
	w.Admin.WaitFor("[ccccc]")
	if exit := editor.Close(); exit != 0 {
		t.Errorf("exit %d", exit)
	}
	w.Admin.Send("yes ccccc")
	shop.WantVerdict("ccccc", "allow")
}

func TestAnOrphanExitsAndEatsNothing(t *testing.T) {
	w := start(t)
	orphan := attached(t, w)
	w.WaitOnline()
	orphan.KillParent()
	orphan.Wait()
	w.Admin.Send("for the next one")
	wantMeta(t, wantNext(t, w.Session(t), "for the next one"), map[string]string{"redelivered": ""})
}

func TestLeftoversAndALongPath(t *testing.T) {
	w := start(t)
	long := filepath.Join(w.Home, strings.Repeat("long-", 30))
	if err := os.Rename(string(w.Dir), long); err != nil {
		t.Fatal(err)
	}
	w.Setenv("WHATSAPP_STATE_DIR", long)
	// Pairing has left a stale socket. The lock names a live process, which must not matter.
	if err := os.WriteFile(filepath.Join(long, "holder.lock"), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		t.Fatal(err)
	}
	serve := w.Serve()
	claude := attached(t, w)
	if holder := linkStatus(t, w).Holder; holder != serve.Pid() {
		t.Errorf("process %d holds the link, want serve's %d", holder, serve.Pid())
	}
	serve.Kill()
	w.Admin.Send("still there?")
	wantNext(t, claude, "still there?")
}

func TestAHolderOfAnotherVersion(t *testing.T) {
	w := start(t)
	lock := flock.New(w.Dir.Join("holder.lock"))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	_ = os.Remove(w.Dir.Join("holder.sock")) // there may be none
	other, err := net.Listen("unix", w.Dir.Join("holder.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	go func() {
		for conn, err := other.Accept(); err == nil; conn, err = other.Accept() {
			_ = json.NewDecoder(conn).Decode(new(any)) // whatever the greeting is
			fmt.Fprintln(conn, `{"protocol": 999, "pid": 4242}`)
			conn.Close()
		}
	}()

	claude := w.Session(t)
	hello := watest.Args{"chat_id": watest.AdminNumber, "text": "hello"}
	wantIn(t, wantError(t, claude, "UNAVAILABLE", "reply", hello), "process 4242", "another version", "Restart")
	other.Close()
	lock.Close()
	wantIn(t, claude.Call("reply", hello), "sent")
}

func TestPairingWhileSessionsRun(t *testing.T) {
	w := start(t, watest.Unpaired())
	editor := attached(t, w, watest.NoFlag(), watest.Project("editor"))
	claude := attached(t, w)
	wantIn(t, wantError(t, claude, "NOT_LINKED", "reply", watest.Args{"chat_id": watest.AdminNumber, "text": "early"}), "pair")
	for _, text := range []string{"first link", "second link"} {
		w.Pair()
		w.WaitOnline()
		w.Eventually("both sessions", func() bool { return len(linkStatus(t, w).Sessions) == 2 })
		w.Admin.Send(text)
		claude.Reply(wantNext(t, claude, text), "heard")
		w.Admin.WaitFor("heard")

		w.Server.Unlink()
		w.Wait("the logout", func(s waserver.Stats) bool { return !s.Online })
		w.Eventually("the logout in status", func() bool { return !linkStatus(t, w).Linked })
		wantIn(t, editor.Call("get_status", nil), "auth-failure", "no longer linked", "whatsapp-channel pair")
	}
}
