package config

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestLogIsLazyAndPrivate(t *testing.T) {
	t.Setenv("WHATSAPP_DEBUG", "")
	dir := Dir(Dir(t.TempDir()).Join("state"))
	log := OpenLog(dir)
	log.Debug("hidden")
	if _, err := os.Stat(string(dir)); err == nil {
		t.Fatal("the folder was made before any line")
	}
	log.Info("refused", "name", "two\nlines")
	log.Info("huge", "text", strings.Repeat("x", maxLogSize))
	t.Setenv("WHATSAPP_DEBUG", "1")
	OpenLog(dir).Debug("shown")

	lines, err := ReadLog(dir)
	if err != nil || len(lines) != 3 || !strings.HasSuffix(lines[0], `name="two\nlines"`) || !strings.HasSuffix(lines[2], "msg=shown") {
		t.Fatalf("got %.100q, %v", lines, err)
	}
	info, err := os.Stat(dir.Log())
	must(t, err)
	if info.Size() > 2*maxLogLine || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %d bytes, mode %v", info.Size(), info.Mode())
	}

	must(t, os.RemoveAll(string(dir)))
	log.Info("late")
	if _, err := os.Stat(string(dir)); err == nil {
		t.Error("a late line brought the folder back")
	}
}

func TestWritersShareARotatingLog(t *testing.T) {
	const writers, lineSize = 4, 8 << 10
	const each = maxLogSize * 3 / 2 / lineSize / writers
	dir := Dir(t.TempDir())
	fill := func() []string {
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				log := OpenLog(dir)
				for n := range each {
					log.Info(strings.Repeat("x", lineSize), "writer", w, "n", n)
				}
			})
		}
		wg.Wait()
		lines, err := ReadLog(dir)
		must(t, err)
		return lines
	}

	var next [writers]int
	for _, line := range fill() {
		var w, n int
		_, tail, _ := strings.Cut(line, "writer=")
		_, err := fmt.Sscanf(tail, "%d n=%d", &w, &n)
		if err != nil || n != next[w] {
			t.Fatalf("writer %d: got line %d, want %d: %v", w, n, next[w], err)
		}
		next[w]++
	}
	if next != [writers]int{each, each, each, each} {
		t.Errorf("one rotation lost lines: %v", next)
	}
	if lines := fill(); len(lines) >= 2*writers*each {
		t.Errorf("the log is not capped: %d lines", len(lines))
	}
}
