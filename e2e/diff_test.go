//go:build unix

package e2e

import (
	"os/exec"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

func TestDiffComesWithoutTheModel(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.serve()
	w.order("/diff", "not a git repository")
	if err := exec.Command("git", "init", "-q", w.shop).Run(); err != nil {
		t.Fatal(err)
	}
	w.begin(w.Admin, "hang")
	wantDiff := func() {
		t.Helper()
		w.order("/diff", "Uncommitted changes in shop:\n```\nREADME  new, +1\n```")
		_, patch := w.Admin.WaitFile()
		wantIn(t, string(patch), "+++ b/README", "+a shop")
	}
	wantDiff()

	attached(t, w.World, watest.Project("shop"))
	w.order("/use shop", "now talks to shop")
	wantDiff()
}
