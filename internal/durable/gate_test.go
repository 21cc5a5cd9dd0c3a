package durable

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
)

// tracked returns a gate with one database, whose syncs are done by sync.
func tracked(t *testing.T, sync func() error) (*Gate, *Log) {
	path, g := filepath.Join(t.TempDir(), "archive.db"), NewGate()
	if err := errors.Join(Create(path), Create(path+"-wal")); err != nil {
		t.Fatal(err)
	}
	log, err := g.Track(Archive, path)
	if err != nil {
		t.Fatal(err)
	}
	SyncFile = func(*os.File) error { return sync() }
	t.Cleanup(func() {
		log.Close()
		SyncFile = syncFile
	})
	return g, log
}

func nothing() error { return nil }

func TestCommitsShareASyncAndNoneIsSpentOnNothing(t *testing.T) {
	syncs := 0
	g, log := tracked(t, func() error { syncs++; return nil })
	for _, step := range []struct{ commits, syncs int }{
		{0, 1}, // what the last holder left
		{0, 1}, {5, 2}, {0, 2},
	} {
		for range step.commits {
			_ = log.Commit(nothing)
		}
		if step.commits > 0 && g.OnDisk(g.Mark()) {
			t.Error("a commit counts as on disk before its sync")
		}
		if err := g.Sync(); err != nil || syncs != step.syncs || !g.OnDisk(g.Mark()) {
			t.Errorf("%+v: %d syncs, %v", step, syncs, err)
		}
	}
}

func TestACommitDuringASyncIsNotCoveredByIt(t *testing.T) {
	var log *Log
	g, log := tracked(t, func() error { return log.Commit(nothing) })
	if err := g.Sync(); err != nil || g.OnDisk(g.Mark()) {
		t.Errorf("it counts as on disk; %v", err)
	}
}

func TestAGateStaysShutAfterAFailedSync(t *testing.T) {
	failure := errors.New("the disk failed")
	g, _ := tracked(t, func() error { return failure })
	first := g.Sync()
	failure = nil
	if first == nil || g.Sync() == nil || g.Run(t.Context()) == nil {
		t.Error("it has opened")
	}
}

func TestHeldBytesLeaveOnlyOnceSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		verdicts := make(chan error)
		conn := Hold(near, func() error { return <-verdicts })
		go func() {
			for _, verdict := range []error{nil, errors.New("the disk failed")} {
				_, _ = io.WriteString(conn, "ack ")
				verdicts <- verdict
			}
		}()
		if got, _ := io.ReadAll(far); string(got) != "ack " {
			t.Errorf("the other end got %q", got)
		}
		if _, err := io.WriteString(conn, "more"); err == nil {
			t.Error("the connection outlasts the failure")
		}
	})
}
