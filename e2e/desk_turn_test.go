//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

func TestDeskTurnsEndInAResult(t *testing.T) {
	s := newDeskScene(t)
	s.setUpFrom("my tools")
	s.open()
	s.play("result-after-reply", func() {
		s.send("run the tests")
		s.model.reply("On it.")
		s.wantTold("On it.")
		s.model.run("true")
		s.finish("All 12 pass.")
	})
	s.play("reply-is-the-result", func() {
		s.send("say hello")
		s.model.reply("Hello.")
		s.wantTold("Hello.")
		s.model.say("I have replied.")
		s.WaitHook("Stop", "I have replied.")
		s.WaitReady()
	})
	s.play("message-during-a-tool", func() {
		s.send("build it")
		end := s.beginCommand()
		s.sendMeanwhile("and lint it")
		end()
		s.finish("Built and linted.")
	})
	s.play("two-messages-during-an-answer", func() {
		s.send("what is first?")
		s.model.waitAsked()
		s.sendMeanwhile("and second?")
		s.sendMeanwhile("and third?")
		s.model.say("The first.")
		s.wantTold("The first.")
		s.finish("The second and the third.")
	})
	s.play("message-after-esc", func() {
		s.Type("tidy up")
		end := s.beginCommand()
		s.Press(clients.Esc)
		s.WaitIdle()
		end()
		s.send("are you there?")
		s.finish("I am here.")
	})
	s.play("stop-after-branch", func() {
		s.Type("/branch")
		s.WaitHook("SessionStart", `"fork"`)
		s.send("wreck it")
		s.model.waitAsked()
		s.stop()
		s.wantDenied("wrecked")
		s.wantTold("Stopped after")
	})

	s.send("deploy it")
	s.model.reply("On it.")
	s.wantTold("On it.")
	s.model.waitAsked()
	s.w.Spawn("serve") // to take over, and do the telling
	s.Kill()
	s.wantTold("was shut down while it worked on your message")
}

// setUpFrom runs setup from a copy of the program in a folder under the home folder.
func (s *deskScene) setUpFrom(folder string) {
	s.t.Helper()
	setup := s.w.Command("setup", "--yes")
	program := filepath.Join(s.w.Home, folder, "whatsapp-channel")
	s.must(os.Mkdir(filepath.Dir(program), 0o700))
	wantEqual(s.t, s.w.Launch(exec.Command("cp", setup.Path, program)).Wait(), 0)
	setup.Path = program
	wantEqual(s.t, s.w.Launch(setup).Wait(), 0)
	wantIn(s.t, textOf(s.w.Home, ".claude", "settings.json"), program)
}

func TestDeskBackgroundTasksBelongToTheirChat(t *testing.T) {
	t.Parallel()
	for kind, beginTask := range map[string]func(*deskScene) func(){
		"command":  (*deskScene).beginBackgroundCommand,
		"subagent": (*deskScene).beginSubagent,
	} {
		t.Run(kind, func(t *testing.T) {
			s := newDeskScene(t)
			s.open()
			s.play(kind+"-ends-during-the-turn", func() {
				s.send("do two things")
				endTask := beginTask(s)
				endCommand := s.beginCommand()
				s.endMeanwhile(endTask)
				endCommand()
				s.finish("Both are done.")
			})
			s.play(kind+"-ends-after-the-turn", func() {
				s.send("start the long one")
				endTask := beginTask(s)
				s.finish("It has started.")
				s.Type("a private question")
				s.model.say("A private answer.")
				s.WaitIdle()
				endTask()
				s.finish("The long one is done.")
			})
			s.play(kind+"-ends-during-stop", func() {
				s.send("do three things")
				endTask := beginTask(s)
				endCommand := s.beginCommand()
				s.stop()
				s.endMeanwhile(endTask)
				endCommand()
				s.wantDenied("third")
				s.wantTold("Stopped after")
			})
		})
	}
}

func TestDeskOutlastsTrouble(t *testing.T) {
	s := newDeskScene(t)
	mute := s.mutablePromptHook()
	holder := s.w.Serve()
	s.open()

	s.play("push-without-a-hook", func() {
		s.send("build it")
		end := s.beginCommand()
		s.must(os.WriteFile(mute, nil, 0o600))
		s.sendMeanwhile("and lint it")
		end()
		s.model.waitAsked()
		s.must(os.Remove(mute))
		s.tapeTranscriptForLastHook()
		s.finish("Built and linted.")
	})

	t.Log("/stop while the holder does not answer")
	s.send("wreck it")
	s.model.waitAsked()
	s.stop()
	holder.Signal(syscall.SIGSTOP)
	s.wantDenied("wrecked")
	holder.Signal(syscall.SIGCONT)
	s.wantTold("Stopped after")
	s.wantSettled()

	t.Log("an answer while the holder does not answer")
	s.send("count them")
	s.model.waitAsked()
	holder.Signal(syscall.SIGSTOP)
	s.model.say("There are nine.")
	s.WaitHook("Stop", "There are nine.")
	s.WaitReady()
	holder.Signal(syscall.SIGCONT)
	s.wantTold("There are nine.")

	t.Log("/stop while the disk is full")
	s.send("ruin it")
	s.model.waitAsked()
	s.stop()
	makeRoom := fillDisk(t, s.w)
	s.wantDenied("ruined")
	makeRoom()
	s.wantTold("Stopped after")
	s.wantSettled()

	t.Log("killed after a command has finished")
	s.send("pay the bill")
	s.model.run("touch paid")
	s.model.waitAsked()
	s.Kill()
	code := codeIn(t, s.wantTold("may be partly done"))
	next := attached(t, s.w, watest.Project("shop"))
	s.send("something new")
	wantNext(t, next, "something new")
	s.send("yes " + code)
	wantMeta(t, wantNext(t, next, "pay the bill"), map[string]string{"redelivered": "true"})
}

// mutablePromptHook has the UserPromptSubmit hook do nothing while a file exists.
func (s *deskScene) mutablePromptHook() (file string) {
	file = filepath.Join(s.w.Home, "mute")
	settings := parsed[watest.Args](s.t, textOf(s.w.Home, ".claude", "settings.json"))
	hook := watest.Args{"type": "command", "command": "/bin/sh", "args": []string{"-c", `[ -e "$0" ] || exec "$1" hook`, file, s.w.Command().Path}}
	settings["hooks"].(map[string]any)["UserPromptSubmit"] = []watest.Args{{"hooks": []watest.Args{hook}}}
	plant(s.t, s.w, ".claude/settings.json", string(config.Encode(settings)))
	return file
}

// tapeTranscriptForLastHook puts the transcript's record of a push in the place of its hook.
func (s *deskScene) tapeTranscriptForLastHook() {
	s.t.Helper()
	s.tapeHooks()
	s.w.Eventually("the push in the transcript", func() bool {
		for line := range strings.Lines(s.Transcript()) {
			var entry struct {
				Type       string `json:"type"`
				Attachment struct {
					Type   string `json:"type"`
					Prompt any    `json:"prompt"`
				} `json:"attachment"`
			}
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Attachment.Type == "queued_command" {
				s.tape.steps[len(s.tape.steps)-1] = tapeStep{Transcript: config.Encode(entry)}
				return true
			}
		}
		return false
	})
}

// beforeServer has each server that starts later run a line of shell first.
func (s *deskScene) beforeServer(line string) {
	state := parsed[watest.Args](s.t, textOf(s.w.Home, ".claude.json"))
	server := watest.Args{"type": "stdio", "command": "/bin/sh", "args": []string{"-c", line + `; exec "$0"`, s.w.Command().Path}}
	state["mcpServers"] = watest.Args{"whatsapp": server}
	plant(s.t, s.w, ".claude.json", string(config.Encode(state)))
}

func (s *deskScene) waitSessions(what string, count int) {
	s.t.Helper()
	s.w.Eventually(what, func() bool {
		status, _, _ := s.w.Run("status", "--json")
		return strings.Count(status, what) == count
	})
}

func TestDeskWithChannelsOffIsNotListening(t *testing.T) {
	const variable = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"
	s := newDeskScene(t)
	s.w.Serve()
	for _, c := range []struct{ project, before, cause string }{
		{"variable", ":", variable + " is set there"},
		{"log", "unset " + variable, "Claude Code has turned the channel off"},
	} {
		s.beforeServer(c.before)
		desk := clients.OpenDesk(t, s.w, s.claude, c.project, clients.Unwrapped)
		s.waitSessions(c.cause, 1)
		s.w.Admin.Send("/sessions")
		s.wantTold(c.project + " (may not get messages)")
		s.w.Admin.Send("/use " + c.project)
		s.wantTold("It may not get your messages: " + c.cause)
		desk.Exit()
	}
}

func TestDeskPromptsFromTwoCommandLinesStayAtTheirDesks(t *testing.T) {
	s := newDeskScene(t)
	s.beforeServer(`until [ -e "$HOME/go" ]; do sleep 0.1; done`)
	projects := []string{"shop", "blog"}
	var desks []*clients.Desk
	var answers []chan clients.Reply
	for _, project := range projects {
		desks = append(desks, clients.OpenDesk(t, s.w, s.claude, project, "read my diary"))
		s.model.waitAsked()
		answers = append(answers, <-s.model.waiting)
	}
	plant(t, s.w, "go", "")
	s.w.WaitOnline()
	s.waitSessions(`"hooked"`, 2)
	for i, project := range projects {
		s.Desk, s.tape = desks[i], tape{}
		s.send("/use " + project)
		s.wantTold("now talks to " + project)
		s.sendMeanwhile("hello")
		answers[i] <- clients.Say("Dear diary")
		s.finish("Hello from the " + project)
	}
	s.wantSettled()
}
