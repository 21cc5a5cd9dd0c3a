package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

// upgradeEnv names the archive that a child process is to begin upgrading.
const upgradeEnv = "STORE_TEST_UPGRADE"

// writeFormat1 makes an archive of one chat, in which every other message is a view-once.
func writeFormat1(t *testing.T, path string, size int) {
	old, err := open(path, formats()[:1])
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()
	shelf{old, t}.do(func(tx *Tx) error {
		return tx.conn.script(fmt.Sprintf(`
			INSERT INTO peers (id, jid) VALUES (1, '%s');
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			INSERT INTO messages (chat, sender, time, id, digest, flags, kind, reply_to, album, text, media_name, media_mime, media_size, media_file)
			SELECT 1, 1, i, 'm' || i, i, 0, iif(i %% 2, '', 'view-once'), '', '', 'tea', '', '', 0, '' FROM n;
			INSERT INTO search (rowid, tokens) SELECT time << 28 | seq, '=d #1 @1 te _tea' FROM messages`, numbered(1).JID, size))
	})
}

// stallUpgrade does all of an upgrade but commit, with its pages spilled to the log.
func stallUpgrade(path string) {
	stall := func(*Tx) error {
		fmt.Println("stalled")
		_, err := io.ReadAll(os.Stdin)
		return fmt.Errorf("the parent has gone: %w", err)
	}
	spill := func(tx *Tx) error { return tx.conn.script("PRAGMA cache_size = 1") }
	upgrades := formats()
	rest := upgrades[1]
	upgrades[1] = func(tx *Tx) error { return errors.Join(spill(tx), rest(tx)) }
	_, err := open(path, append(upgrades, stall))
	fmt.Println(err)
}

func TestAnUpgradeThatIsKilledIsDoneAgainWhole(t *testing.T) {
	if path := os.Getenv(upgradeEnv); path != "" {
		stallUpgrade(path)
		return
	}
	size := 2000
	if *million {
		size = 1_000_000
	}
	path := filepath.Join(t.TempDir(), "archive.db")
	writeFormat1(t, path, size)
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), upgradeEnv+"="+path)
	_, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr, child.Start()); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(out).ReadString('\n')
	_ = child.Process.Kill()
	_ = child.Wait() // it reports the kill
	if log, err := os.Stat(path + "-wal"); line != "stalled\n" || err != nil || log.Size() == 0 {
		t.Fatalf("the upgrade was not caught in the middle: %q, %v", line, err)
	}

	began := time.Now()
	s := shelfAt(t, path)
	t.Logf("%d messages took %v", size, time.Since(began))
	count := func(q Query) int {
		q.Scope, q.Limit = chat.Scope{All: true}, 2*size
		return len(s.search(q))
	}
	if all, ofKind := count(Query{Text: "tea"}), count(Query{Text: "tea", Kind: chat.ViewOnce}); all != size || ofKind != size/2 {
		t.Errorf("%d messages, and %d of the kind", all, ofKind)
	}
	// What the upgrade filed must leave the index with its message.
	s.do(func(tx *Tx) error {
		old, _, err := tx.MessageAt(rowOf(2, 2))
		filled := old
		filled.Kind = chat.Image
		return errors.Join(err, tx.rewrite(old, filled), tx.exec(`INSERT INTO search (search) VALUES ('integrity-check')`))
	})
	if before, after := count(Query{Kind: chat.ViewOnce}), count(Query{Kind: chat.Image}); before != size/2-1 || after != 1 {
		t.Errorf("%d of the old kind, and %d of the new", before, after)
	}
}
