package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"whatsapp-channel/channel"
	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/waserver"
)

const (
	fileSize    = 200e6
	crowd       = 1000
	sessions    = 20
	httpClients = 50
)

// large times what is big or many.
func large(t watest.TB) {
	heading("Large inputs", "Time", "Memory")
	for _, part := range []func(watest.TB){bigThings, crowds, manySessions, manyClients} {
		if watest.Main(part) != 0 {
			t.Errorf("a part of the large inputs failed")
		}
	}
}

func bigThings(t watest.TB) {
	w := start(t)
	claude := listening(t, w)
	peak := func() string { return "peak " + mib(memory(t, claude.Pid(), "VmHWM")) }

	file, err := os.Create(filepath.Join(claude.Project, "big.bin"))
	check(t, err)
	_, err = io.CopyN(file, rand.Reader, fileSize)
	check(t, err)
	check(t, file.Close())
	row("A 200 MB file out", ms(timed(func() {
		claude.Call("reply", watest.Args{"chat_id": watest.AdminNumber, "files": []string{file.Name()}})
		w.Admin.WaitMatch("the file", func(m waserver.Message) bool { return m.File != nil })
	})), peak())
	id := w.Admin.SendFile(waserver.File{Kind: waserver.Document, Name: "big.bin", Reader: io.LimitReader(rand.Reader, fileSize)})
	claude.Next()
	row("A 200 MB file in", ms(timed(func() {
		claude.Call("download_attachment", watest.Args{"chat_id": watest.AdminNumber, "message_id": id})
	})), peak())

	const section = "## Step\n\nSome **bold** words and `code`.\n\n- one\n- two\n\n```go\nx := 1\n```\n\n"
	for _, size := range []int{15e3, 1e6} {
		text := strings.Repeat(section, size/len(section))
		row(fmt.Sprintf("A reply of %d kB", size/1000), ms(typical(5, func(int) {
			claude.Call("reply", watest.Args{"chat_id": watest.AdminNumber, "text": text})
		})), peak())
	}
}

// crowds has an allowlist of 1,000 people, who are also one group.
func crowds(t watest.TB) {
	var people []*watest.Phone
	var group *waserver.Group
	w := start(t, watest.Before(func(w *watest.World) {
		members, numbers := []waserver.Person{w.Owner}, []string{}
		for i := range crowd {
			person := w.NewPhone(fmt.Sprintf("1555556%04d", i), fmt.Sprint("Person ", i))
			people, members, numbers = append(people, person), append(members, person), append(numbers, "+"+person.Number)
		}
		group = w.Server.NewGroup("Everyone", w.Admin, members...)
		access, err := json.Marshal(watest.Args{
			"selfChat": false, "allowFrom": numbers, "admins": []string{watest.AdminNumber}, "allowGroups": true, "allowedGroups": []string{group.JID.String()},
			"trustedChats": []string{group.JID.String()},
		})
		check(t, err)
		w.SetAccess(string(access))
	}))
	claude := listening(t, w)
	now := func() string { return mib(memory(t, claude.Pid(), "VmRSS")) }
	push := func(opts ...waserver.Option) {
		w.Admin.Send("hello", opts...)
		claude.Next()
		time.Sleep(pause)
	}
	const tries = 21
	row("Phone to push, allowlist of 1,000", ms(typical(tries, func(int) { push() })-pause), now())
	row("Phone to push, group of 1,000", ms(typical(tries, func(int) { push(waserver.To(group)) })-pause), now())
	reply := func(int) {
		claude.Call("reply", watest.Args{"chat_id": group.JID.String(), "text": "Hello, everyone"})
		people[0].WaitFor("everyone")
	}
	row("First reply to that group, with its keys", ms(typical(1, reply)), now())
	row("Later replies to it", ms(typical(5, reply)), now())
	row("Its members, by `list_contacts`", ms(typical(tries, func(int) { claude.Call("list_contacts", watest.Args{"group": "Everyone"}) })), now())
}

func manySessions(t watest.TB) {
	w := start(t)
	all := []*watest.Session{listening(t, w)}
	for i := 1; i < sessions; i++ {
		all = append(all, w.Session(t, watest.Project(fmt.Sprint("project", i))))
		all[i].Call("get_status", nil)
	}
	last := all[sessions-1]
	w.Admin.Send(fmt.Sprint("/use project", sessions-1))
	push := func(int) { w.Admin.Send("hello"); last.WaitFor("hello") }
	row("Phone to push, 20 sessions", ms(typical(101, push)), mib(memory(t, last.Pid(), "VmRSS"))+" each")
	row("From killing their holder to the next push", ms(timed(func() { all[0].Kill(); push(0) })), "")
}

func manyClients(t watest.TB) {
	w := start(t)
	serve := w.Serve("--http", "127.0.0.1:0")
	serve.WaitFor("Serving")
	_, address, _ := strings.Cut(serve.Stdout(), "http://")
	address, _, _ = strings.Cut(address, "/mcp")
	token, err := channel.Token(w.Dir)
	check(t, err)
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: httpClients}}
	post := func(session, body string) string {
		request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, "http://"+address+"/mcp", strings.NewReader(body))
		check(t, err)
		request.Header = http.Header{
			"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"},
			"Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session},
		}
		response, err := web.Do(request)
		check(t, err)
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode >= http.StatusBadRequest || strings.Contains(strings.ToLower(string(answer)), `error"`) {
			t.Fatalf("%s: %s %v", response.Status, answer, err)
		}
		return response.Header.Get("Mcp-Session-Id")
	}
	const each = 100
	client := func() time.Duration {
		session := post("", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},`+
			`"clientInfo":{"name":"bench","version":"1"}}}`)
		post(session, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		return typical(each, func(i int) {
			post(session, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"list_chats","arguments":{}}}`, i+1))
		})
	}
	row("`list_chats` over HTTP, one client", ms(client()), "")
	times := make([]time.Duration, httpClients)
	took := timed(func() {
		var clients sync.WaitGroup
		for i := range times {
			clients.Go(func() { times[i] = client() })
		}
		clients.Wait()
	})
	row("The same, 50 clients at once", fmt.Sprintf("%s; %.0f calls a second", ms(median(times)), httpClients*each/took.Seconds()),
		"peak "+mib(memory(t, serve.Pid(), "VmHWM")))
}
