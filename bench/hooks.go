package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

const (
	toolCalls = 30
	// thinking stands for the model's time, which is not counted.
	thinking = 50 * time.Millisecond
)

// hooks times a tool call of the real Claude Code, from its model's answer to the next
// request, with the hooks that setup installs and with none.
func hooks(t watest.TB) {
	w := start(t)
	file := filepath.Join(w.Home, "shop", "notes.txt")
	moments := make(chan time.Time, 2*toolCalls) // each call's start and end
	model := clients.NewModel(t, func(r clients.Request) clients.Reply {
		if len(r.Tools) == 0 || !strings.Contains(r.Text, "read on") {
			return clients.Say("A title")
		}
		if len(r.Results) > 0 {
			moments <- time.Now()
		}
		if len(r.Results) == toolCalls {
			return clients.Say("Done.")
		}
		time.Sleep(thinking)
		moments <- time.Now()
		return clients.Use("Read", watest.Args{"file_path": file, "offset": len(r.Results) + 1, "limit": 1})
	})
	claude := clients.Install(t, w, model, clients.Claude)
	w.MustRun("setup", "--yes")
	check(t, os.MkdirAll(filepath.Dir(file), 0o700))
	check(t, os.WriteFile(file, []byte(strings.Repeat("a line\n", toolCalls)), 0o600))

	calls := func(settings string) (times []time.Duration) {
		cmd := claude.Command("-p", "read on", "--permission-mode", "manual", "--settings", settings)
		cmd.Dir = filepath.Dir(file)
		w.Launch(cmd).Wait()
		if len(moments) != cap(moments) {
			t.Fatalf("only %d tool calls were made", len(moments)/2)
		}
		for range toolCalls {
			began := <-moments
			times = append(times, (<-moments).Sub(began))
		}
		return times
	}
	var with, without []time.Duration
	for range rounds {
		with = append(with, calls(`{}`)...)
		without = append(without, calls(`{"disableAllHooks": true}`)...)
	}
	heading("Inside Claude Code", "With our hooks", "With none", "Difference")
	row("A tool call", ms(median(with)), ms(median(without)), ms(median(with)-median(without)))
}
