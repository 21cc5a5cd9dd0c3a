package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

func TestALongBacklogOutlastsKills(t *testing.T) {
	const messages, kills = 1500, 12
	w, rng := start(t), rand.New(rand.NewPCG(1, 0))
	for i := range messages {
		if w.Admin.Send(fmt.Sprint("order ", i)); i%10 == 0 {
			w.Stranger.Send("xunreadable")
		}
	}
	for range kills {
		goal := w.Server.Stats().UnackedMessages - 40 - rng.IntN(70)
		serve := w.Spawn("serve")
		w.Wait("progress", func(s waserver.Stats) bool { return s.UnackedMessages <= max(goal, 0) })
		serve.Kill()
		w.WaitOffline()
	}
	claude := w.Session(t)
	for i := range messages {
		wantMeta(t, wantNext(t, claude, fmt.Sprint("order ", i)), map[string]string{"redelivered": ""})
	}
	w.Admin.Send("the last")
	wantNext(t, claude, "the last")
	if read := w.MustRun("read", watest.AdminNumber, "--all"); strings.Count(read, ": order ") != messages {
		t.Errorf("the archive has %d of them", strings.Count(read, ": order "))
	}
	w.Eventually("the stranger's text to leave the disk", func() bool { return len(onDisk(w, "xunreadable")) == 0 })
}
