//go:build unix

package access

import (
	"path/filepath"
	"syscall"
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestAFIFODoesNotBlock(t *testing.T) {
	g, project := gateWith(t, ""), t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(project, "pipe"), 0o600))
	if _, _, err := g.Policy().OpenFile("pipe", project); !chat.Invalid.Is(err) {
		t.Errorf("got %v", err)
	}
	must(t, syscall.Mkfifo(g.dir.Access(), 0o600))
	if g.Policy().Halted() == nil {
		t.Error("a FIFO passes for access.json")
	}
}
