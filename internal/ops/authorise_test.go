package ops

import (
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestWhichChatsEachToolReaches(t *testing.T) {
	everyone := []chat.Address{admin, guest, readable, stranger}
	readers, writers := everyone[:3], everyone[:2]
	reaches := map[string][]chat.Address{
		"create_reminder": {admin},
		"reply":           writers, "react": writers, "edit_message": writers, "ask": writers,
		"fetch_messages": readers, "search_messages": readers, "download_attachment": readers, "transcribe_voice_note": readers,
		"mark_read": readers, "draft_message": everyone,
	}
	s := newScene(t)
	s.pair()
	for _, op := range Tools() {
		if !strings.Contains(op.Usage(), "chat_id") {
			continue
		}
		for _, who := range everyone {
			got, err := s.dispatch(op, who.String())
			want := slices.Contains(reaches[op.Name], who)
			if want && got != who.JID || !want && !chat.NotAllowed.Is(err) {
				t.Errorf("%s for %s: got %q, %v", op.Name, who, got, err)
			}
		}
	}
}

func TestWhichToolsWorkWhileTheChannelDoesNot(t *testing.T) {
	s := newScene(t)
	onlyWork := func(when string, code chat.Code, working ...string) {
		for _, op := range Tools() {
			_, err := s.dispatch(op, admin.String())
			want := slices.Contains(working, op.Name)
			if want && err != nil || !want && !code.Is(err) {
				t.Errorf("%s, %s: %v", when, op.Name, err)
			}
		}
	}
	sendNothing := []string{
		"get_status", "fetch_messages", "search_messages", "list_chats", "list_contacts", "catch_up",
		"download_attachment", "transcribe_voice_note", "save_template", "manage_access",
	}
	s.openLink()
	onlyWork("logged out", chat.NotLinked, sendNothing...)
	s.pair()
	s.setAccess(`"paused": true`)
	onlyWork("paused", chat.Unavailable, sendNothing...)
	s.setAccess(`"paused": `)
	onlyWork("with a broken access.json", chat.Unavailable, "get_status")
	s.env.Gate.SetAccount(chat.Address{})
	onlyWork("never linked", chat.NotLinked, "get_status")
}

func TestReadingTakesPartOfANameButASendNeverGoesToAGuess(t *testing.T) {
	s := newScene(t)
	s.pair()
	s.receive(chat.Update{Address: admin, Name: "Priya Shah"}, "hi")
	s.receive(chat.Update{Address: guest, PushName: "Priya"}, "hi")
	s.receive(chat.Update{Address: readable, Name: "Zoë Adams"}, "hi")
	s.receive(chat.Update{Address: stranger, Name: "Sam"}, "hi")
	for _, c := range []struct {
		op   *Op
		name string
		want chat.Address
		code chat.Code
	}{
		{op: Reply.Op, name: "priya shah", want: admin},
		{op: Reply.Op, name: "+1 555 555 0102", want: guest},
		{op: Reply.Op, name: "Shah", code: chat.Ambiguous},
		{op: Reply.Op, name: "Priya", code: chat.Ambiguous}, // anyone can call themselves that
		{op: Reply.Op, name: "Sam", code: chat.NotAllowed},
		{op: Reply.Op, name: "status@broadcast", code: chat.NotAllowed},
		{op: Reply.Op, name: "Nobody", code: chat.NotFound},
		{op: Fetch.Op, name: "zoe", want: readable},
		{op: Fetch.Op, name: "Pri", code: chat.Ambiguous},
		{op: Fetch.Op, name: "Sam", code: chat.NotFound},
		{op: Draft.Op, name: "Sam", want: stranger},
		{op: Draft.Op, name: "me", want: account},
	} {
		got, err := s.dispatch(c.op, c.name)
		if got != c.want.JID || c.code != "" && !c.code.Is(err) {
			t.Errorf("%s for %q: got %q, %v", c.op.Name, c.name, got, err)
		}
		if err != nil && strings.Contains(err.Error(), stranger.JID.User()) {
			t.Errorf("%s for %q gives away a number: %v", c.op.Name, c.name, err)
		}
	}
}

func TestListsAndSearchesLeaveOutWhatMayNotBeRead(t *testing.T) {
	s := newScene(t)
	s.receive(chat.Update{Address: readable, Name: "Zoe"}, "tea")
	s.receive(chat.Update{Address: stranger, Name: "Sam"}, "tea")
	for op, args := range map[*Op]string{ListChats.Op: "", ListContacts.Op: "", CatchUp.Op: `{"since": "2020-01-01"}`, Search.Op: `{"query": "tea"}`} {
		if got := must(s.call(op, args)); !strings.Contains(got, "Zoe") || strings.Contains(got, "Sam") {
			t.Errorf("%s says:\n%s", op.Name, got)
		}
	}
}
