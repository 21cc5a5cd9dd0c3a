package store

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"whatsapp-channel/internal/chat"
)

func wantUnavailable(t *testing.T, err error, says string) {
	t.Helper()
	if !chat.Unavailable.Is(err) || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want UNAVAILABLE with %q", err, says)
	}
}

func TestFilesArePrivateAndDurable(t *testing.T) {
	s := shelfAt(t, filepath.Join(t.TempDir(), "a #1 50% é.db"))
	s.add(said(numbered(1), numbered(1), 1, "hello"))
	for _, suffix := range []string{"", "-wal", "-shm"} {
		info, err := os.Stat(s.path + suffix)
		if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", suffix, info, err)
		}
	}
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "foreign_keys": "1", "secure_delete": "1"} {
		if got := fetch(s, func(tx *Tx) ([]string, error) { return tx.all(scalar[string], "PRAGMA "+pragma) }); got[0] != want {
			t.Errorf("%s = %s", pragma, got)
		}
	}
}

func TestNothingNewWritesNothing(t *testing.T) {
	first := fileShelf(t)
	m := said(paired(1, 1), paired(1, 1), 1, "hello")
	news := chat.Update{Address: grouped(1), Name: "Team", Members: []chat.Member{{Address: m.Sender}}, Timer: &chat.Timer{SetAt: atSecond(1)}}
	first.add(m)
	first.apply(news)
	first.Close()

	s := shelfAt(t, first.path)
	s.meet(hidden(1))
	s.apply(news)
	s.try((*Tx).Add, m)
	s.load(m.Chat, m)
	s.do(func(tx *Tx) error { return tx.Expire(atSecond(9)) })
	if info, err := os.Stat(s.path + "-wal"); err != nil || info.Size() != 0 {
		t.Errorf("the log: %v, %v", info, err)
	}
}

func TestUpdateRollsBack(t *testing.T) {
	s := fileShelf(t)
	write := func(tx *Tx) {
		tx.OnCommit(func() { t.Error("ran without a commit") })
		if _, _, err := tx.Add(said(numbered(1), numbered(1), 1, "lost")); err != nil {
			t.Error(err)
		}
	}
	failure := errors.New("no")
	if err := s.Update(func(tx *Tx) error { write(tx); return failure }); !errors.Is(err, failure) {
		t.Error(err)
	}
	func() {
		defer func() {
			if recover() == nil {
				t.Error("the panic was swallowed")
			}
		}()
		_ = s.Update(func(tx *Tx) error { write(tx); panic("no") })
	}()
	s.wantChat(numbered(1))
	s.wantExactIndex()
}

func TestWritersTakeTurnsAndReadersDoNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fileShelf(t)
		var order []int
		s.do(func(tx *Tx) error {
			if _, err := tx.UpsertPeer(numbered(1)); err != nil {
				return err
			}
			for i := range 5 {
				go func() { _ = s.Update(func(*Tx) error { order = append(order, i); return nil }) }()
				synctest.Wait()
			}
			tx.OnCommit(func() { s.do(func(*Tx) error { order = append(order, 5); return nil }) })
			tx.OnCommit(func() { order = append(order, 6) })
			return s.View(func(tx *Tx) error {
				if _, err := tx.UpsertPeer(numbered(2)); !errors.Is(err, errReadOnly) {
					t.Errorf("a write in a View: %v", err)
				}
				_, found, err := tx.Find(numbered(1).JID)
				if found {
					t.Error("a reader saw what was not committed")
				}
				return err
			})
		})
		if !slices.Equal(order, []int{0, 1, 2, 3, 4, 5, 6}) {
			t.Error(order)
		}
		s.Close()
		wantUnavailable(t, s.View(func(*Tx) error { return nil }), "closed")
		wantUnavailable(t, s.Update(func(*Tx) error { return nil }), "closed")
	})
}

func TestManyOpenANewFileAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "archive.db")
	var wg sync.WaitGroup
	for i := range 10 {
		wg.Go(func() {
			s, err := Open(path)
			if err == nil {
				defer s.Close()
				err = s.Update(func(tx *Tx) error { _, _, err := tx.Add(said(grouped(1), numbered(i), i, "hi")); return err })
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	shelfAt(t, path).wantChat(grouped(1), slices.Repeat([]string{"hi"}, 10)...)
}

func TestFormatsUpgradeWhollyOrNotAtAll(t *testing.T) {
	s := fileShelf(t)
	s.add(said(numbered(1), numbered(1), 1, "kept"))
	s.Close()
	addTable := func(tx *Tx) error { return tx.exec(`CREATE TABLE of_a_later_format (x)`) }
	if _, err := open(s.path, append(formats(), addTable, func(*Tx) error { return errors.New("no") })); err == nil {
		t.Fatal("a failed upgrade opened")
	}
	for range 2 {
		next, err := open(s.path, append(formats(), addTable))
		if err != nil {
			t.Fatal(err)
		}
		shelf{next, t}.wantChat(numbered(1), "kept")
		next.Close()
	}
	_, err := Open(s.path)
	wantUnavailable(t, err, "Upgrade whatsapp-channel")
}

func TestDamagedFileIsNamedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "archive.db")
	junk := strings.Repeat("not a database ", 1000)
	if err := os.WriteFile(path, []byte(junk), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Open(path)
	wantUnavailable(t, err, path+" is damaged")
	if after, _ := os.ReadFile(path); string(after) != junk {
		t.Error("the file was changed")
	}
}

func TestFullDiskCommitsNothing(t *testing.T) {
	s := fileShelf(t)
	s.do(func(tx *Tx) error { return tx.conn.script(`PRAGMA max_page_count = 1`) })
	err := s.Update(func(tx *Tx) error {
		big := said(numbered(1), numbered(1), 1, "big")
		big.Text = strings.Repeat("x", 100_000)
		// Even a caller that overlooks the error must not get half a commit.
		_, _, _ = tx.Add(big)
		_, _, _ = tx.Add(said(numbered(1), numbered(1), 2, "small"))
		return nil
	})
	wantUnavailable(t, err, "disk is full")
	s.wantChat(numbered(1))
}
