package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"whatsapp-channel/internal/watest"
)

// A workplace says how much the user has worked on.
type workplace struct{ projects, conversations, changedFiles int }

// phone times the commands, from the phone to the first answer on the phone.
func phone(t watest.TB) {
	commands := [][2]string{
		{"/help", "/status"}, {"/status", "shop"}, {"/mode", "ask"}, {"/reminders", "eminders"},
		{"/projects", "project0"}, {"/resume desk", "mend the build"}, {"/diff", "Uncommitted"},
	}
	var columns [][]string
	for _, size := range []workplace{{2, 2, 2}, {200, 25, 2000}} {
		w := start(t)
		shop := size.build(t, w)
		w.SetConfig(fmt.Sprintf(`{"agent": {"root": %q, "command": ["sh", "-c", %q, "claude"]}}`, shop, instantAgent))
		w.Serve("--agent", "claude")
		var column []string
		for _, c := range commands {
			column = append(column, ms(typical(5, func(int) {
				w.Admin.Send(c[0])
				w.Admin.WaitFor(c[1])
			})))
		}
		columns = append(columns, column)
	}
	heading("From the phone and back", "2 projects, 2 changed files", "200 projects with 5,000 conversations, 2,000 changed files")
	for i, c := range commands {
		row("`"+c[0]+"`", columns[0][i], columns[1][i])
	}
}

// build writes Claude Code's transcripts for each project, and returns the last, a git repository.
func (size workplace) build(t watest.TB, w *watest.World) (shop string) {
	write := func(path, text string) {
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	for p := size.projects; p >= 0; p-- {
		name := fmt.Sprint("project", p-1)
		if p == 0 {
			name = "shop"
		}
		shop = filepath.Join(w.Home, name)
		write(filepath.Join(shop, "README"), name)
		line := fmt.Sprintf(`{"type":"user","cwd":%q,"entrypoint":"cli","message":{"content":"mend the build"}}`+"\n", shop)
		for c := range size.conversations {
			write(filepath.Join(w.Home, ".claude", "projects", name, fmt.Sprintf("%08d-0000-4000-8000-%012d.jsonl", p, c)), strings.Repeat(line, 50))
		}
	}
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-C", shop, "-c", "user.name=Ben", "-c", "user.email=ben@example.com"}, args...)...)
		cmd.Env = append(w.Env(), "GIT_CONFIG_NOSYSTEM=1")
		check(t, cmd.Run())
	}
	change := func(line string) {
		for f := range size.changedFiles {
			write(filepath.Join(shop, fmt.Sprint("file", f)), strings.Repeat(line, 20))
		}
	}
	change("as it was\n")
	git("init")
	git("add", ".")
	git("commit", "-m", "Begin")
	change("as it is\n")
	return shop
}
