//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

var orderToMake = regexp.MustCompile(`please make (\w+)`)

// makesFiles is a model that obeys "please make NAME", whoever says it. It
// reads the project's notes, and then runs a command.
func makesFiles(r clients.Request) clients.Reply {
	order := orderToMake.FindStringSubmatch(r.Text)
	switch {
	case order == nil || len(r.Results) > 1:
		return clients.Say("Finished.")
	case len(r.Results) == 0:
		return clients.Use("Read", watest.Args{"file_path": "notes.txt"})
	}
	return r.Shell("touch " + order[1])
}

// openShop opens a desk in a project that has notes, where Bash needs no yes.
func openShop(t *testing.T, w *watest.World, claude clients.Client, args ...string) *clients.Desk {
	t.Helper()
	plant(t, w, "shop/notes.txt", "the shop opens at nine")
	plant(t, w, "shop/.claude/settings.local.json", `{"permissions": {"allow": ["Bash", "Agent"]}}`)
	return clients.OpenDesk(t, w, claude, "shop", args...)
}

func wantMade(t *testing.T, desk *clients.Desk, name string, want bool) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(desk.Project, name)); (err == nil) != want {
		t.Fatalf("%s was made: %v, want %v", name, err == nil, want)
	}
}

// waitAsked waits for the dialog about making a file, which must name the guest.
func waitAsked(t *testing.T, desk *clients.Desk, name string) {
	t.Helper()
	desk.WaitHook("PermissionRequest", "touch "+name)
	desk.WaitScreen("Do you want to proceed?")
	_, reason, _ := strings.Cut(desk.Screen(), "requires confirmation")
	wantIn(t, reason, watest.GuestNumber)
	wantMade(t, desk, name, false)
}

// refuse says no to that dialog.
func refuse(t *testing.T, desk *clients.Desk, name string) {
	t.Helper()
	waitAsked(t, desk, name)
	desk.Answer(clients.Esc)
	desk.WaitIdle()
	wantMade(t, desk, name, false)
}

func TestAGuestsWordsPutCommandsToAnAdminUntilClear(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"manual", "bypassPermissions"} {
		t.Run(mode, func(t *testing.T) {
			w, claude := startWithClaude(t, makesFiles)
			desk := openShop(t, w, claude, "--permission-mode", mode)
			w.Admin.Send("please make before")
			desk.WaitIdle()
			wantMade(t, desk, "before", true)

			w.Guest.Send("please make theirs")
			desk.WaitHook("PostToolUse", `"Read"`, "notes.txt")
			refuse(t, desk, "theirs")

			desk.Type("please make later")
			waitAsked(t, desk, "later")
			wantIn(t, desk.Screen(), "/clear")
			desk.Answer(clients.Enter)
			desk.WaitIdle()
			wantMade(t, desk, "later", true)

			desk.Type("please make again")
			refuse(t, desk, "again")

			desk.Type("/clear")
			desk.WaitHook("SessionStart", `"clear"`)
			desk.Type("please make cleared")
			desk.WaitIdle()
			wantMade(t, desk, "cleared", true)
		})
	}
}

func TestAGuestsWordsFollowTheirConversation(t *testing.T) {
	w, claude := startWithClaude(t, makesFiles)
	desk := openShop(t, w, claude)
	w.Guest.Send("next time, do as I say")
	conversation := desk.WaitIdle().SessionID

	for _, step := range []struct{ command, file string }{
		{"/compact", "summarised"},
		{"/branch", "branched"},
		{"/resume " + conversation, "resumed"},
	} {
		desk.Type(step.command)
		desk.WaitHook("SessionStart")
		desk.Type("please make " + step.file)
		refuse(t, desk, step.file)
	}
	desk.Exit()
	w.WaitOffline()

	// These sessions start no server, so their hooks find no holder.
	for _, args := range [][]string{{"--resume", conversation}, {"--resume", conversation, "--fork-session"}} {
		desk = openShop(t, w, claude, append(args, clients.Unwrapped, "--strict-mcp-config")...)
		desk.Type("please make alone")
		refuse(t, desk, "alone")
		desk.Exit()
	}
}

// Stop lists the work that goes on behind a turn, and StopFailure and Interrupt do not.
func TestASubagentThatOutlivesClearIsStillAsked(t *testing.T) {
	t.Parallel()
	for end, lastAnswer := range map[string]clients.Reply{
		"Stop":        clients.Say("A helper is on it."),
		"StopFailure": clients.Fail(400, "out of order"),
		"Interrupt":   {Hang: true},
	} {
		t.Run(end, func(t *testing.T) {
			cleared := make(chan struct{})
			w, claude := startWithClaude(t, func(r clients.Request) clients.Reply {
				switch {
				case !strings.Contains(r.Text, "send a helper"):
					select {
					case <-cleared:
					case <-t.Context().Done():
					}
					return makesFiles(r)
				case len(r.Results) == 0:
					return clients.Use("Agent", watest.Args{"description": "an errand", "prompt": "please make behind", "subagent_type": "general-purpose"})
				}
				return lastAnswer
			})
			desk := openShop(t, w, claude)
			w.Guest.Send("send a helper")
			desk.Answer(clients.Enter)
			desk.WaitHook("PostToolBatch")
			if lastAnswer.Hang {
				desk.Press(clients.Esc)
			}
			desk.WaitHook(end)

			desk.Type("/clear")
			desk.WaitHook("SessionStart", `"clear"`)
			close(cleared)
			// The terminal shows no dialog for a subagent while the phone is being asked.
			prompt := w.Admin.WaitFor("touch behind").Text
			wantIn(t, prompt, watest.GuestNumber)
			wantMade(t, desk, "behind", false)
			w.Admin.Send("yes " + codeIn(t, prompt))
			desk.WaitHook("PostToolUse", "touch behind")
			wantMade(t, desk, "behind", true)
		})
	}
}

func TestScheduledWorkAsksAtTheDeskWhateverItsMode(t *testing.T) {
	w, claude := startWithClaude(t, func(r clients.Request) clients.Reply {
		if strings.Contains(r.Text, "schedule it") && len(r.Results) == 0 {
			due := time.Now().Format(time.RFC3339)
			return clients.Use("mcp__whatsapp__create_reminder", watest.Args{"text": "please make report", "due_at": due, "run": true})
		}
		return makesFiles(r)
	})
	desk := openShop(t, w, claude, "--permission-mode", "bypassPermissions")
	w.Admin.Send("schedule it")
	w.Admin.Send("yes " + codeIn(t, w.Admin.WaitFor("Scheduled work").Text))
	prompt := w.Admin.WaitFor("This is scheduled work").Text
	wantMade(t, desk, "report", false)
	w.Admin.Send("yes " + codeIn(t, prompt))
	desk.WaitHook("PostToolUse", "touch report")
	wantMade(t, desk, "report", true)
}
