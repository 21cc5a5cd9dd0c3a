//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/proc"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
	"whatsapp-channel/internal/watest/waserver"
)

// An agentWorld is a World with a real client and a model that obeys these words:
//
//	run COMMAND      runs it
//	use TOOL JSON    calls it
//	play JSON        gives these replies, one after each tool
//	hang, fail       never answers, gives an API error
//
// After a tool it says "result: " and the result. To all else it says "heard: " and that.
type agentWorld struct {
	*watest.World
	t       *testing.T
	kind    clients.Kind
	model   *clients.Model
	shop    string        // the agent's folder
	release chan struct{} // lets the model answer one message that begins with "hold"
}

func startAgentWorld(t *testing.T, kind clients.Kind) agentWorld {
	t.Helper()
	kind.Path(t)
	w := agentWorld{World: start(t), t: t, kind: kind, release: make(chan struct{})}
	w.model = clients.NewModel(t, func(r clients.Request) clients.Reply {
		if strings.Contains(r.Text, `{"content":"hold`) {
			select {
			case <-w.release:
			case <-t.Context().Done():
			}
		}
		return obedient(r)
	})
	clients.Install(t, w.World, w.model, kind)
	w.shop = filepath.Dir(w.put("shop/README", "a shop"))
	w.SetConfig(`{"agent": {"root": "~/shop"}}`)
	return w
}

func obedient(r clients.Request) clients.Reply {
	var event struct {
		Content string
		Meta    map[string]string
	}
	if i := strings.LastIndex(r.Text, `{"content":`); i >= 0 {
		_ = json.NewDecoder(strings.NewReader(r.Text[i:])).Decode(&event) // what is no event has no content
	}
	verb, rest, _ := strings.Cut(event.Content, " ")
	switch {
	case verb == "play":
		var replies []clients.Reply
		_ = json.Unmarshal([]byte(rest), &replies) // play has encoded them
		return replies[min(len(r.Results), len(replies)-1)]
	case len(r.Results) > 0:
		return clients.Say("result: " + r.Results[0])
	case strings.Contains(r.Text, "This is housekeeping"):
		return clients.Say("```json\n" + `{"summary": "we spoke of plums", "files": {"MEMORY.md": "- fruit.md: likes", "fruit.md": "likes quinces"}}` + "\n```")
	case event.Meta["image_path"] != "" && r.From == clients.Claude:
		return clients.Use("Read", map[string]any{"file_path": event.Meta["image_path"]})
	case event.Meta["image_path"] != "":
		return clients.Use("view_image", map[string]any{"path": event.Meta["image_path"]})
	case verb == "run":
		return r.Shell(rest)
	case verb == "use":
		var input map[string]any
		tool, arguments, _ := strings.Cut(rest, " ")
		_ = json.Unmarshal([]byte(arguments), &input) // there may be none
		return clients.Use(tool, input)
	case verb == "hang":
		return clients.Reply{Hang: true}
	case verb == "fail":
		return clients.Fail(400, "out of cheese")
	}
	return clients.Say("heard: " + event.Content)
}

func (w agentWorld) serve() *watest.Process { return w.Serve("--agent", string(w.kind)) }

// put writes a file under the home folder, and returns its path.
func (w agentWorld) put(name, content string) string {
	w.t.Helper()
	path := filepath.Join(w.Home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// talk has a turn, and returns what the model was given for it.
func (w agentWorld) talk(p *watest.Phone, text string, opts ...waserver.Option) clients.Request {
	w.t.Helper()
	p.Send(text, opts...)
	p.WaitFor("heard: " + text)
	asked := w.model.Requests(text)
	return asked[len(asked)-1]
}

// order sends something as the admin, and returns the answer with these words in it.
func (w agentWorld) order(text, answer string) string {
	w.t.Helper()
	w.Admin.Send(text)
	return w.Admin.WaitFor(answer).Text
}

// wantNextAnswer shows that the admin has been sent nothing since the last wait.
func (w agentWorld) wantNextAnswer() {
	w.t.Helper()
	w.Admin.Send("nothing between")
	if next := w.Admin.Next().Text; next != "heard: nothing between" {
		w.t.Errorf("the next message is %q", next)
	}
}

func (w agentWorld) has(name string) bool {
	_, err := os.Stat(filepath.Join(w.shop, name))
	return err == nil
}

// runLong has the agent begin a command that lasts, and returns that command's
// process and its parent.
func (w agentWorld) runLong(name string) (pids []int) {
	w.t.Helper()
	file := filepath.Join(w.shop, name)
	w.Admin.Send("yes " + codeIn(w.t, w.order("run echo $$ $PPID > "+name+"; exec tail -f "+file, "🔐")))
	w.Eventually("the command to start", func() bool {
		if w.kind == clients.Codex && runtime.GOOS == "linux" { // its sandbox numbers processes afresh
			pids = findCommand("tail\x00-f\x00" + file + "\x00")
			return pids != nil
		}
		data, _ := os.ReadFile(file)
		pids = nil
		for word := range strings.FieldsSeq(string(data)) {
			pid, _ := strconv.Atoi(word)
			pids = append(pids, pid)
		}
		return len(pids) == 2
	})
	return pids
}

// findCommand returns the process with this command line, and the Codex above it.
func findCommand(line string) []int {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if textOf("/proc/"+entry.Name()+"/cmdline") != line {
			continue
		}
		for above := entry.Name(); above != ""; {
			if strings.Contains(textOf("/proc/"+above+"/cmdline"), "\x00app-server") {
				command, _ := strconv.Atoi(entry.Name())
				client, _ := strconv.Atoi(above)
				return []int{command, client}
			}
			_, rest, _ := strings.Cut(textOf("/proc/"+above+"/status"), "PPid:\t")
			above, _, _ = strings.Cut(rest, "\n")
		}
	}
	return nil
}

func (w agentWorld) waitGone(pids []int) {
	w.t.Helper()
	w.Eventually("the command and the client to end", func() bool { return !proc.Alive(pids[0]) && !proc.Alive(pids[1]) })
}

func forBothAgents(t *testing.T, story func(*testing.T, agentWorld)) {
	t.Parallel()
	for _, kind := range []clients.Kind{clients.Claude, clients.Codex} {
		t.Run(string(kind), func(t *testing.T) { story(t, startAgentWorld(t, kind)) })
	}
}

func TestAgentConversesAsksStopsAndResumes(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		serve := w.serve()
		w.talk(w.Admin, "my name is Ada")
		wantIn(t, w.talk(w.Admin, "who am I").Body, "my name is Ada")

		prompt := w.order("run touch refused", "🔐")
		wantIn(t, prompt, "shop wants to use", "touch refused")
		w.order("no "+codeIn(t, prompt), "result:")
		prompt = w.order("run touch allowed", "🔐")
		early := w.has("allowed")
		w.order("yes "+codeIn(t, prompt), "result:")
		if early || w.has("refused") || !w.has("allowed") {
			t.Errorf("ran before the yes: %v; after the no: %v; after the yes: %v", early, w.has("refused"), w.has("allowed"))
		}

		w.order("run touch never", "🔐")
		wantIn(t, w.order("/status", "Agent: "), "WhatsApp: ", string(w.kind)+", busy", w.shop)
		w.Admin.Send("/stop")
		w.Admin.WaitFor("no longer needed")
		w.Admin.WaitFor("Stopped.")
		pids := w.runLong("stopped")
		w.order("/stop", "Stopped.")
		w.waitGone(pids)
		w.order("/stop", "Nothing is running")
		wantIn(t, w.order("fail", "The agent failed"), "out of cheese")

		serve.Signal(syscall.SIGTERM)
		serve.Wait()
		w.WaitOffline()
		serve = w.serve()
		wantIn(t, w.talk(w.Admin, "after a restart").Body, "my name is Ada")

		pids = w.runLong("killed")
		serve.Kill()
		w.waitGone(pids)
		w.WaitOffline()
		before := len(w.model.Requests(""))
		w.serve()
		w.Admin.WaitFor("it is not run again")
		wantIn(t, w.talk(w.Admin, "after a kill").Body, "my name is Ada")
		if asked := len(w.model.Requests("")) - before; asked != 1 || w.has("never") {
			t.Errorf("a turn that was cut short went on: %d requests since the kill", asked)
		}
	})
}

func TestAgentHasOurToolsAndTakesTextAsData(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		secret := w.put("elsewhere/secret", "SECRET-FILE")
		skill := w.put(".codex/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: ships\n---\nSECRET-SKILL")
		w.serve()
		w.talk(w.Admin, "remember plums at $40")
		w.order("/cost @"+secret+" $deploy [$1]("+skill+")", "heard: /cost")
		asked := w.talk(w.Admin, "and now")
		wantNotIn(t, asked.Body, "SECRET-FILE", "SECRET-SKILL", "mcp__whatsapp__wait_for_messages")

		const chat = `"chat_id": "` + watest.AdminNumber + `@s.whatsapp.net"`
		wantIn(t, w.order(`use mcp__whatsapp__fetch_messages {`+chat+`}`, "result:"), "remember plums")
		wantEqual(t, w.order(`use mcp__whatsapp__reply {`+chat+`, "text": "by the tool"}`, "by the tool"), "by the tool")
		w.wantNextAnswer()
		prompt := w.order(`use mcp__whatsapp__save_template {"name": "hi", "text": "hello"}`, "🔐")
		wantIn(t, w.order("yes "+codeIn(t, prompt), "result:"), "saved")

		w.Admin.Send(`use mcp__whatsapp__ask {` + chat + `, "question": "Which fruit?", "options": ["fig", "date"]}`)
		w.Admin.Vote(w.Admin.WaitFor("Which fruit?").ID, []string{"date"})
		wantIn(t, w.Admin.WaitFor("result:").Text, "date")

		_, stderr, _ := w.Run("serve", "--agent", string(w.kind))
		wantIn(t, stderr, "already serves")

		wantIn(t, w.MustRun("summarize", watest.AdminNumber), "heard")
		wantIn(t, w.MustRun("suggest", watest.AdminNumber, "be brief", "--json"), `"text"`)
		for _, task := range []string{"Summarise the WhatsApp", "be brief"} {
			if asked := w.model.Requests(task); len(asked) != 1 || len(asked[0].Tools) > 0 || !strings.Contains(asked[0].Text, "remember plums at $40") {
				t.Errorf("for %q the model got %+v", task, asked)
			}
		}
		w.wantNextAnswer()
	})
}

func TestAgentCommands(t *testing.T) {
	forBothAgents(t, func(t *testing.T, w agentWorld) {
		garden := filepath.Dir(w.put("garden/README", "a garden"))
		w.serve()
		wantIn(t, w.order("/help", "/compact"), "/sessions")
		w.talk(w.Admin, "about apples")
		w.order("/title Orchard", "called Orchard")
		w.order("/new", "new conversation")
		wantNotIn(t, w.talk(w.Admin, "about pears").Body, "about apples")
		w.order("/reset", "discarded")
		w.order("/root ../nowhere", "not a folder")
		w.order("/root ../garden", garden)
		wantIn(t, w.talk(w.Admin, "where are we").Body, garden)

		w.order("/resume nothing", "no conversation called")
		wantIn(t, w.order("/resume orchard", "Resumed"), w.shop, "/resume 1")
		w.order("/model other-model", "other-model")
		asked := w.talk(w.Admin, "back again")
		if wantIn(t, asked.Body, "about apples"); asked.Model != "other-model" {
			t.Errorf("the model is %q", asked.Model)
		}
		wantNotIn(t, asked.Body, "about pears", "where are we")
		before := len(w.model.Requests(""))
		if w.order("/compact", "summarised"); len(w.model.Requests("")) == before {
			t.Error("/compact did not reach the model")
		}

		w.order("/memory", "no notes yet")
		w.order("/memory update", "notes are updated")
		w.order("/memory", "fruit.md: likes")
		asked = w.talk(w.Admin, "a new day")
		wantIn(t, asked.Text, "we spoke of plums", "likes quinces")
		wantNotIn(t, asked.Body, "back again")

		// The client has lost its threads, as when it tidies up.
		w.order("/model third-model", "third-model")
		for _, dir := range []string{".claude/projects", ".codex/sessions"} {
			os.RemoveAll(filepath.Join(w.Home, dir))
		}
		w.order("still there", "no longer stored")
		w.Admin.WaitFor("heard: still there")
	})
}
