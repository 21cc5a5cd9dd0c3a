package agent

// A conversation moves between the desk and the phone by being copied: the agent forks
// whatever the desk has or has been given. Nothing tells us for sure whether a terminal
// has it open, or is about to, and this way no transcript ever has two writers.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/relay"
)

const (
	// longestFirstWords is enough to tell conversations apart in a list.
	longestFirstWords = 60
	// fromDesk goes with the first message of a copy, which keeps the desk's system prompt.
	fromDesk = "This conversation has moved from the computer to WhatsApp.\n" + adminInstructions + "\n\n"
)

var errAtDesk = errors.New("this conversation was last used at the computer. Send a message here first")

// deskArgument reports whether /resume's argument is "desk" or "desk N", and returns N.
func deskArgument(argument string) (number string, ok bool) {
	word, number, _ := strings.Cut(argument, " ")
	number = strings.TrimSpace(number)
	_, notNumber := strconv.Atoi(cmp.Or(number, "1"))
	return number, strings.EqualFold(word, "desk") && notNumber == nil
}

// resumeDesk does /resume desk. A number is from the last list that was shown, since
// work at the desk changes the order.
func (a *Agent) resumeDesk(ctx context.Context, r *record, number string) (string, error) {
	all, err := a.deskConversations(ctx, r)
	if err != nil {
		return "", err
	}
	folder := a.folderOf(r)
	all = slices.DeleteFunc(all, func(c deskConversation) bool { return !sameFolder(c.folder, folder) })
	if len(all) == 0 {
		return fmt.Sprintf("There is no conversation from the computer in %s. To pick another folder, send /projects.", folder), nil
	}
	listed := slices.DeleteFunc(slices.Clone(all), func(c deskConversation) bool { return !slices.Contains(r.ListedDesk, c.id) })
	slices.SortFunc(listed, func(a, b deskConversation) int {
		return slices.Index(r.ListedDesk, a.id) - slices.Index(r.ListedDesk, b.id)
	})
	if number == "" || len(listed) == 0 {
		listed, r.ListedDesk = all[:min(len(all), mostListed)], nil
		for _, c := range listed {
			r.ListedDesk = append(r.ListedDesk, c.id)
		}
	}
	n, _ := strconv.Atoi(cmp.Or(number, "1")) // deskArgument has checked it
	answer, others := "There is no conversation "+number+" in the list.", ""
	for _, c := range listed {
		if place := slices.Index(r.ListedDesk, c.id) + 1; place == n {
			answer = a.takeUp(r, c)
		} else {
			others += fmt.Sprintf("\n/resume desk %d: %s", place, c)
		}
	}
	return answer + others, nil
}

func (c deskConversation) String() string {
	words := markup.Line(relay.Mask(c.firstWords), longestFirstWords)
	return fmt.Sprintf("“%s”, %s", cmp.Or(words, "…"), age(time.Since(c.changed)))
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	}
	return fmt.Sprintf("%d days ago", d/day)
}

// takeUp makes a desk conversation the admins' thread, and says so.
func (a *Agent) takeUp(r *record, c deskConversation) string {
	if r.Admins.ID != c.id {
		r.switchTo(thread{ID: c.id, Backend: a.backend.Name, Root: c.folder, Began: time.Now(), Desk: true})
	}
	answer := fmt.Sprintf("Continuing from the computer: %s, in %s.\nThis is a copy, so the original stays as it is. To take the copy to the computer, send /desk.", c, c.folder)
	if guest, found := claudecode.Conversation(c.id).Guest(a.backend.dir); found {
		answer += "\nWords from " + guest.Name + ", a guest, are in it, so each step needs a yes."
	}
	return answer
}

// takeUpQuoted takes up the conversation whose last words the turn's message quotes.
// Quoting the same words again goes on in the same copy.
func (t *chatTurn) takeUpQuoted(ctx context.Context) error {
	quoted, r := t.from.Desk, t.record
	if quoted.Line == "" || quoted.Line == r.Admins.Quoted {
		return nil
	}
	if t.backend.Name != claudeName {
		return errors.New("that is a conversation of Claude Code's, which Codex cannot continue. Answer it at the computer")
	}
	all, err := t.deskConversations(ctx, r)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(c deskConversation) bool { return c.id == string(quoted.Conversation) })
	if i < 0 {
		return errors.New("that conversation was not found on the computer. See /projects and /resume desk")
	}
	if _, err := t.backend.findRoot(all[i].folder, ""); err != nil {
		return fmt.Errorf("that conversation cannot be continued: %w", err)
	}
	t.closeIdle()
	t.say(ctx, t.from, plain(t.takeUp(r, all[i])))
	r.Admins.Quoted = quoted.Line
	return r.save()
}

// inheritGuest gives the copy of a desk conversation the guard that the original has.
func (a *Agent) inheritGuest(original thread, copyID string) error {
	guest, found := claudecode.Conversation(original.ID).Guest(a.backend.dir)
	if !found || !original.Desk {
		return nil
	}
	return claudecode.Conversation(copyID).NoteGuest(a.backend.dir, guest)
}

// handToDesk does /desk.
func (l *lane) handToDesk(r *record) (string, error) {
	t := &r.Admins
	if !threadID().MatchString(t.ID) {
		return noThread, nil
	}
	l.closeIdle()
	l.closing.Wait() // it may still be saving the thread
	t.Desk, t.Active = true, time.Time{}
	for i := range r.Transcripts {
		if r.Transcripts[i].ID == t.ID {
			r.Transcripts[i].Desk = true
		}
	}
	answer := "At the computer, run:\n```\n" + resumeLine(l.backend.Name, l.folderOf(r), t.ID) + "\n```\nWhen you next write here, the conversation includes what was said there."
	if guest, found := claudecode.Conversation(t.ID).Guest(l.backend.dir); found && l.backend.Name == codexName {
		answer += plain("\n⚠️ Words from " + guest.Name + ", a guest, are in it. At the computer, Codex does not ask before each step.")
	}
	return answer, r.save()
}

// resumeLine is the command that opens a thread in a terminal: PowerShell's on Windows.
// Unless it is given a sandbox, Codex looks for the agent's profile, and fails.
func resumeLine(backend, folder, id string) string {
	resume := map[string]string{claudeName: "claude --resume ", codexName: "codex resume --sandbox read-only "}[backend] + id
	if runtime.GOOS == "windows" {
		return "cd -LiteralPath '" + strings.ReplaceAll(folder, "'", "''") + "'; " + resume
	}
	return "cd '" + strings.ReplaceAll(folder, "'", `'\''`) + "' && " + resume
}
