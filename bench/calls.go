package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

// few keeps all the sends to one chat under its cap of 60 a minute.
const few = 9

// calls times each tool that needs the link, and each kind of whole process, on
// small inputs.
func calls(t watest.TB) {
	w := start(t)
	w.SetConfig(`{"transcribe": {"command": ["echo", "heard", "{wav}"]}}`)
	claude := listening(t, w)
	const admin = watest.AdminNumber
	heading("Small inputs", "Median")
	tool := func(name string, args func(i int) watest.Args) {
		row("`"+name+"`", ms(typical(few, func(i int) { claude.Call(name, args(i)) })))
	}
	fixed := func(args watest.Args) func(int) watest.Args { return func(int) watest.Args { return args } }

	claude.Call("reply", watest.Args{"chat_id": admin, "text": "**Done.** All tests pass."})
	sent := w.Admin.WaitFor("Done").ID
	tool("edit_message", fixed(watest.Args{"chat_id": admin, "message_id": sent, "text": "Done, really."}))
	tool("react", fixed(watest.Args{"chat_id": admin, "message_id": sent, "emoji": "👍"}))
	var files []string
	for range few {
		files = append(files, w.Admin.SendFile(waserver.File{Kind: waserver.Document, Name: "notes.txt", Data: make([]byte, 100_000)}))
		claude.Next()
	}
	tool("download_attachment", func(i int) watest.Args { return watest.Args{"chat_id": admin, "message_id": files[i]} })
	tool("mark_read", fixed(watest.Args{"chat_id": admin}))
	tool("get_status", fixed(nil))
	tool("manage_access", fixed(watest.Args{"action": "show"}))
	tool("save_template", func(i int) watest.Args { return watest.Args{"name": fmt.Sprint("t", i), "text": "Running late."} })
	tool("create_reminder", fixed(watest.Args{"text": "Stand-up", "due_at": time.Now().Add(time.Hour).Format(time.RFC3339)}))

	row("Permission request to verdict, with an instant yes", ms(typical(few, func(i int) {
		code := "abcd" + string(rune('a'+i))
		claude.AskPermission(code, "Bash", `{"command":"make"}`)
		w.Admin.WaitFor(`"yes ` + code)
		w.Admin.Send("yes " + code)
		claude.WantVerdict(code, "allow")
	})))
	row("`ask`, with an instant vote", ms(typical(few, func(i int) {
		question := fmt.Sprintf("Ship %d?", i)
		call := claude.Go("ask", watest.Args{"chat_id": admin, "question": question, "options": []string{"Yes", "No"}})
		w.Admin.Vote(w.Admin.WaitFor(question).ID, []string{"Yes"})
		succeed(t, call)
	})))
	row("`draft_message`, with an instant yes", ms(typical(few, func(int) {
		call := claude.Go("draft_message", watest.Args{"chat_id": watest.StrangerNumber, "text": "Hello"})
		w.Admin.React(w.Admin.WaitFor(`Reply "yes`).ID, "👍")
		succeed(t, call)
	})))
	root, err := watest.Root()
	check(t, err)
	recordings, _ := filepath.Glob(filepath.Join(root, "internal", "voice", "testdata", "*.o*"))
	if len(recordings) == 0 {
		t.Fatalf("internal/voice/testdata has no recording")
	}
	speech, err := os.ReadFile(recordings[0])
	check(t, err)
	row("Voice note to push, less the speech engine", ms(typical(few, func(int) {
		w.Admin.SendFile(waserver.File{Kind: waserver.Voice, Data: speech})
		claude.WaitFor("heard")
	})))

	const many = 101
	for _, size := range []struct {
		name  string
		bytes int
	}{{"`hook`, whole process", 10}, {"`hook` with 1 MB of tool input", 1e6}} {
		input := fmt.Sprintf(`{"hook_event_name":"PreToolUse","session_id":%q,"tool_name":"Bash","tool_use_id":"1","tool_input":{"command":%q}}`,
			claude.ID, strings.Repeat("x", size.bytes))
		row(size.name, ms(typical(many, func(int) {
			cmd := w.Command("hook")
			cmd.Stdin = strings.NewReader(input)
			check(t, cmd.Run())
		})))
	}
	command := func(name string, n int, args ...string) {
		row(name, ms(typical(n, func(int) { check(t, w.Command(args...).Run()) })))
	}
	command("`status`, whole process", many, "status")
	command("`access show`, whole process", many, "access", "show")
	w.MustRun("access", "allow", "+"+watest.GuestNumber, "--trusted")
	command("`send`, whole process", few, "send", watest.GuestNumber, "hello")
	row("Exit at the end of input", ms(timed(func() { claude.Close() })))
	command("`send` with nothing running, so it logs in", few, "send", watest.GuestNumber, "hello")

	w.Serve()
	codex := w.Session(t, watest.Client("codex"))
	row("Phone to `wait_for_messages`", ms(typical(few, func(int) {
		call := codex.Go("wait_for_messages", nil)
		w.Guest.Send("anyone?")
		succeed(t, call)
	})))
}

func succeed(t watest.TB, call *watest.Pending) {
	if text, failed := call.Wait(); failed {
		t.Fatalf("%s", text)
	}
}
