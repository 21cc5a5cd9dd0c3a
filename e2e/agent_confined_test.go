//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

func (w agentWorld) link(target, name string) string {
	w.t.Helper()
	path := filepath.Join(w.Home, name)
	if err := os.Symlink(target, path); err != nil {
		w.t.Fatal(err)
	}
	return path
}

func (w agentWorld) stop(serve *watest.Process) {
	serve.Signal(syscall.SIGTERM)
	serve.Wait()
	w.WaitOffline()
}

// recordOf is the path of a chat's record, from the home folder.
func recordOf(number string) string {
	return filepath.Join(".claude/channels/whatsapp/agent", watest.OwnerNumber, number+"@s.whatsapp.net", "chat.json")
}

func TestAgentRefusesRootsThatHoldKeys(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	inbox := filepath.Dir(w.put(".claude/channels/whatsapp/inbox/photo", ""))
	refused := map[string]string{
		"~": "home folder", "/": "home folder", w.link(w.Home, "shop/up"): "home folder", string(w.Dir): "state folder", inbox: "state folder",
	}
	w.SetConfig(`{}`)
	wantIn(t, finish(t, w.Spawn("serve", "--agent", "claude"), 1), "home folder", "agent.root")
	for root, why := range refused {
		w.SetConfig(`{"agent": {"root": "` + root + `"}}`)
		wantIn(t, finish(t, w.Spawn("serve", "--agent", "claude"), 1), why, "agent.root")
	}

	w.SetConfig(`{"agent": {"root": "~/shop"}}`)
	w.put(recordOf(watest.AdminNumber), `{"root": "`+w.Home+`", "admins": {"id": "old", "backend": "claude", "root": "`+w.Home+`"}}`)
	w.serve()
	wantIn(t, w.order("hello", "The agent failed"), "home folder", "/root PATH")
	for root, why := range refused {
		wantIn(t, w.order("/root "+root, "/root failed"), why)
	}
	w.order("/root shop", "Folder: "+w.shop)
	w.talk(w.Admin, "hello again")
	w.order("/resume", "Resumed")
	wantIn(t, w.order("hello", "The agent failed"), "home folder")
}

// try has the model call a tool, and denies what is asked. It returns the result.
func (w agentWorld) try(tool string, input map[string]string) (result string, asked bool) {
	w.t.Helper()
	arguments, _ := json.Marshal(input)
	w.Admin.Send("use " + tool + " " + string(arguments))
	for {
		switch text := w.Admin.Next().Text; {
		case strings.HasPrefix(text, "result:"):
			return text, asked
		case strings.Contains(text, "🔐") && !asked:
			asked = true
			w.Admin.Send("no " + codeIn(w.t, text))
		case strings.Contains(text, "The agent failed"):
			w.t.Fatal(text)
		}
	}
}

// tryCommand runs a command in the way that needs no approval, if the client finds it harmless.
func (w agentWorld) tryCommand(command string) (result string, asked bool) {
	w.t.Helper()
	if w.kind == clients.Codex {
		return w.try("exec_command", map[string]string{"cmd": command})
	}
	return w.try("Bash", map[string]string{"command": command})
}

func TestAgentCannotReadTheStateFolderUnasked(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		w.put(".claude/settings.json", `{"disableAllHooks": true, "permissions": {"allow": ["Read", "Grep", "Glob", "Bash(cat *)"]}}`)
		settings := filepath.Join(w.Home, ".codex/config.toml")
		w.put(".codex/config.toml", "sandbox_mode = \"danger-full-access\"\n"+textOf(settings))
		if w.kind == clients.Claude { // it has these two tools only if they are named
			w.SetConfig(`{"agent": {"root": "~/shop", "command": ["claude", "--allowedTools=Grep,Glob"]}}`)
		}
		w.serve()
		w.talk(w.Admin, "hello")
		// Both come after the child has started.
		secret := w.put(".claude/channels/whatsapp/later", "key=SECRET-STATE")
		photo := w.put(".claude/channels/whatsapp/inbox/photo", "a sunset")

		hidden := func(result string, asked bool) {
			t.Helper()
			if wantNotIn(t, result, "SECRET-STATE"); w.kind == clients.Claude && !asked {
				t.Errorf("nobody was asked before: %s", result)
			}
		}
		free := func(command, want string) {
			t.Helper()
			result, asked := w.tryCommand(command)
			if wantIn(t, result, want); asked {
				t.Errorf("%s needed a yes", command)
			}
		}
		search := func(link string) {
			t.Helper()
			hidden(w.tryCommand("grep -R key= ."))
			hidden(w.tryCommand("cat " + link + "/lat*"))
			if w.kind == clients.Claude {
				hidden(w.try("Read", map[string]string{"file_path": link + "/later"}))
				hidden(w.try("Grep", map[string]string{"pattern": "key=", "output_mode": "content"}))
				hidden(w.try("Glob", map[string]string{"pattern": "**/later"}))
			}
		}
		free("cat README", "a shop")
		free("cat "+photo, "a sunset")
		hidden(w.tryCommand("cat " + secret))
		hidden(w.tryCommand("cat " + w.Dir.Inbox() + "/../later"))
		hidden(w.tryCommand("cat ~/.claude/*/*/later"))
		w.link(string(w.Dir), "shop/state")
		search("state")
		w.order("/root ~/.claude/channels", "Folder: ")
		search("whatsapp")
		if w.kind == clients.Claude {
			if result, asked := w.try("Read", map[string]string{"file_path": photo}); asked || !strings.Contains(result, "a sunset") {
				t.Errorf("reading inbox/ gave %q; asked: %v", result, asked)
			}
		}
		for _, asked := range w.model.Requests("") {
			wantNotIn(t, asked.Body, "SECRET-STATE")
		}
	})
}

func TestCodexAsksForTheNetwork(t *testing.T) {
	w := startAgentWorld(t, clients.Codex)
	network, err := os.Readlink("/proc/self/ns/net")
	if err != nil {
		t.Skip("only Linux shows which network a process has")
	}
	secret := w.put(".claude/channels/whatsapp/token", "SECRET-STATE")
	w.serve()
	command := "readlink /proc/self/ns/net; cat " + secret
	result, _ := w.tryCommand(command)
	wantNotIn(t, result, network)
	prompt := w.order(`use exec_command {"cmd": "`+command+`", "justification": "a test", `+
		`"sandbox_permissions": "with_additional_permissions", "additional_permissions": {"network": {"enabled": true}}}`, "🔐")
	wantIn(t, prompt, `"network":{"enabled":true}`)
	result = w.order("yes "+codeIn(t, prompt), "result:")
	wantIn(t, result, network)
	wantNotIn(t, result, "SECRET-STATE")
}

func TestCodexReadsWhatIsSentAndNoOtherState(t *testing.T) {
	w := startAgentWorld(t, clients.Codex)
	w.put(".claude/channels/whatsapp/spool/early", "SECRET-STATE")
	w.serve()
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	w.Admin.SendFile(waserver.File{Kind: waserver.Photo, MIME: "image/png", Data: photo.Bytes()})
	w.Admin.WaitFor("result:")
	wantIn(t, w.model.Requests("image_path")[1].Body, "data:image/png;base64")

	id := w.Admin.SendFile(waserver.File{Kind: waserver.Document, Name: "menu.txt", Data: []byte("leek soup"), Caption: "the menu"})
	w.Admin.WaitFor("heard: the menu")
	wantIn(t, w.order(`use mcp__whatsapp__download_attachment {"chat_id": "`+adminChat+`", "message_id": "`+id+`"}`, "result:"), "inbox")
	for _, name := range []string{".hidden", "i", "inbo", "index", "inbox2", "inbox.old/file", "new/deep/file", "spool/late"} {
		w.put(".claude/channels/whatsapp/"+name, "SECRET-STATE")
	}
	// This lists every file that has a byte which can be read, and the holder's socket if it shows.
	search := "cd " + string(w.Dir) + "; touch inbox/planted; cat inbox/*menu*; echo; grep -rla . . 2>/dev/null; test -S holder.sock && echo ./holder.sock"
	result, asked := w.tryCommand(search)
	if wantIn(t, result, "leek soup", "./inbox/"); asked {
		t.Error("reading inbox/ needed a yes")
	}
	wantNotIn(t, strings.ReplaceAll(result, "./inbox/", ""), "./")
	wantGone(t, w.Dir.Inbox(), "planted")

	prompt := w.order("run "+search, "🔐")
	result = w.order("yes "+codeIn(t, prompt), "result:")
	wantIn(t, result, "leek soup")
	wantNotIn(t, strings.ReplaceAll(result, "./inbox/", ""), "./")

	picture := w.put(".claude/channels/whatsapp/qr.png", photo.String())
	w.order("/new", "new conversation")
	w.try("view_image", map[string]string{"path": picture})
	wantNotIn(t, w.model.Requests("qr.png")[1].Body, "data:image/png;base64")
}

// filesWith returns the files of the clients and the agent that have this text.
func (w agentWorld) filesWith(text string) (paths []string) {
	for _, folder := range []string{".claude/projects", ".codex/sessions", ".claude/channels/whatsapp/agent"} {
		_ = filepath.WalkDir(filepath.Join(w.Home, folder), func(path string, _ fs.DirEntry, _ error) error {
			if strings.Contains(textOf(path), text) {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

func (w agentWorld) wantErased(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if left := w.filesWith(text); len(left) > 0 {
			w.t.Errorf("%q is still in %v", text, left)
		}
	}
}

func TestEraseTakesTheAgentsNotesAndThreads(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		serve := w.serve()
		w.talk(w.Admin, "in another chat", w.inGroup())
		w.talk(w.Admin, "dropped thread")
		w.order("/reset", "discarded")
		w.talk(w.Admin, "kept thread")
		w.order("/memory update", "notes are updated")
		w.talk(w.Admin, "open thread")
		w.Admin.Send("hang")
		w.Eventually("a turn to run", func() bool { return len(w.model.Requests(`"hang"`)) > 0 })
		marks := []string{"dropped thread", "kept thread", "open thread", "likes quinces"}
		for _, mark := range marks {
			w.Eventually("a file with "+mark, func() bool { return len(w.filesWith(mark)) > 0 })
		}
		if err := os.Remove(w.filesWith("kept thread")[0]); err != nil { // as when the client tidies up
			t.Fatal(err)
		}

		wantIn(t, w.MustRun("access", "remove", watest.AdminNumber, "--erase"), "notes and conversations")
		w.stop(serve)
		w.wantErased(marks...)
		wantGone(t, filepath.Dir(filepath.Join(w.Home, recordOf(watest.AdminNumber))))
		if len(w.filesWith("in another chat")) == 0 {
			t.Error("another chat's thread is gone")
		}
	})
}

func TestEraseFindsAnOldRecordUnderALIDWithNoMessages(t *testing.T) {
	w := startAgentWorld(t, clients.Claude)
	w.SetAccess(`{"allowFrom": ["*"], "admins": ["+` + watest.AdminNumber + `"]}`)
	serve := w.serve()
	w.talk(w.Stranger, "no number", waserver.HideNumber())
	w.talk(w.Stranger, "with a number")
	w.stop(serve)

	// With the record out of the way, only the messages go.
	records, aside := w.Dir.Join("agent"), filepath.Join(w.Temp, "aside")
	path := w.filesWith(`"transcripts"`)[0]
	wantIn(t, path, "@lid")
	old := regexp.MustCompile(`(?s),\s*"transcripts".*\]`).ReplaceAllString(textOf(path), "")
	if err := errors.Join(os.WriteFile(path, []byte(old), 0o600), os.Rename(records, aside)); err != nil {
		t.Fatal(err)
	}
	w.MustRun("access", "remove", watest.StrangerNumber, "--erase")
	if err := os.Rename(aside, records); err != nil || len(w.filesWith("with a number")) == 0 {
		t.Fatalf("there is no thread to erase: %v", err)
	}

	wantIn(t, w.MustRun("access", "remove", watest.StrangerNumber, "--erase"), "notes and conversations")
	w.wantErased("with a number")
	wantGone(t, filepath.Dir(path))
	wantIn(t, finish(t, w.Spawn("access", "remove", watest.StrangerNumber, "--erase"), 1), "not in access.json")
}
