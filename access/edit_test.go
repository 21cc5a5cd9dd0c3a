package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"whatsapp-channel/internal/chat"
)

func allowing(a chat.Address, right Right) func(*File) error {
	return func(f *File) error { return f.Allow(a.JID, right) }
}

func removing(a chat.Address) func(*File) error {
	return func(f *File) error {
		if !f.RemoveAddress(a) || f.RemoveAddress(a) {
			return errors.New("only the first removal should find it")
		}
		return nil
	}
}

func readingAll(on bool) func(*File) error {
	return func(f *File) error { f.SetReadAll(on); return nil }
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	var got bytes.Buffer
	must(t, json.Compact(&got, data))
	if !bytes.Equal(got.Bytes(), spell(want)) {
		t.Errorf("got  %s\nwant %s", &got, spell(want))
	}
}

func TestEdit(t *testing.T) {
	const pinned = `"admins":[],"selfChat":true`
	for _, c := range []struct {
		name, file string
		change     func(*File) error
		want       string
	}{
		{"first friend", "", allowing(bob, Write), `{` + pinned + `,"allowFrom":["BOB"]}`},
		{"a friend is not promoted", `{"allowFrom":[15555550101,"*","junk"]}`, allowing(bob, Write),
			`{"allowFrom":[15555550101,"*","junk","BOB"],"admins":["ANN"],"selfChat":false}`},
		{"unknown keys stay", `{"z":{"b":1,"a":2},"allowFrom":["1 555 555 0101"]}`, allowing(ann, Admin),
			`{"z":{"b":1,"a":2},"allowFrom":["1 555 555 0101"],"admins":["ANN"],"selfChat":false}`},
		{"group", `{"allowedGroups":["TEAM"]}`, allowing(team, Write), `{"allowedGroups":["TEAM"],` + pinned + `,"allowGroups":true}`},
		{"reading a group", "", allowing(team, Read), `{` + pinned + `,"readChats":["TEAM"]}`},
		{"reading one of all", `{"readChats":"all"}`, allowing(bob, Read), `{"readChats":"all",` + pinned + `}`},
		{"reading all", "", readingAll(true), `{` + pinned + `,"readChats":"all"}`},
		{"no longer all", `{"readChats":"all"}`, readingAll(false), `{"readChats":[],` + pinned + `}`},
		{"never was all", `{"readChats":["BOB"]}`, readingAll(false), `{"readChats":["BOB"],` + pinned + `}`},
		{"every spelling goes", `{"allowFrom":["ANN","881@lid","BOB"],"readChats":["15555550101@c.us"]}`, removing(ann),
			`{"allowFrom":["BOB"],"readChats":[],"admins":["BOB"],"selfChat":false}`},
		{"WhatsApp's spelling", `{"allowFrom":["+55 31 95555-0101"]}`, removing(realBrazilian), `{"allowFrom":[],"admins":[],"selfChat":false}`},
		{"anyone goes", `{"allowFrom":["*"]}`, removing(chat.AddressOf("*")), `{"allowFrom":[],"admins":[],"selfChat":false}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := gateWith(t, c.file)
			g.Settle(ninthDigit)
			must(t, g.Edit(c.change))
			wantFile(t, g.dir.Access(), c.want)
		})
	}
}

func TestCommentsGrantNothingAndOutlastAnEdit(t *testing.T) {
	const start = "{\n\t\"admins\": [], /* \"ANN\" */\n\t\"selfChat\": false,\n\t\"allowFrom\": [\n\t\t\"ANN\", // my sister\n\t\t// \"BOB\",\n"
	const end = "\t],\n}\n"
	g := gateWith(t, start+end)
	if p := g.Policy(); p.Halted() != nil || !p.Admit(from(ann)).Allowed || p.Admit(from(bob)).Allowed || p.IsAdminChat(ann) {
		t.Error(p.Summary())
	}
	wantText := func(want string) {
		t.Helper()
		if data, _ := os.ReadFile(g.dir.Access()); !bytes.Equal(data, spell(want)) {
			t.Errorf("the file is\n%s", data)
		}
	}
	must(t, g.Edit(allowing(bob, Write)))
	wantText(start + "\t\t\"BOB\",\n" + end)
	must(t, g.Edit(removing(bob)))
	wantText(start + end)
}

func TestARefusedEditTouchesNothing(t *testing.T) {
	for _, c := range []struct {
		file   string
		change func(*File) error
		want   string
	}{
		{"{\n\"allowFrom\": [,]}", allowing(bob, Write), "line 2"},
		{`{"allowedGroups": ["FAMILY"]}`, allowing(team, Write), "access remove " + family.String()},
		{"{}", allowing(team, Admin), "only a person"},
		{"{}", allowing(status, Write), "not a chat"},
		{"{}", allowing(bob, ""), "not a right"},
	} {
		g := gateWith(t, c.file)
		if err := g.Edit(c.change); !chat.Invalid.Is(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.file, err)
		}
		if data, _ := os.ReadFile(g.dir.Access()); !bytes.Equal(data, spell(c.file)) {
			t.Errorf("%s became %s", c.file, data)
		}
	}
}

func TestAnEarlyEditDoesNotLockTheOwnerOut(t *testing.T) {
	for _, known := range []chat.Address{{}, realBrazilian} {
		g := gateWith(t, `{"allowFrom": ["+55 31 95555-0101"]}`)
		g.SetAccount(known)
		must(t, g.Edit(allowing(bob, Write)))
		g.SetAccount(realBrazilian)
		g.Settle(ninthDigit)
		if p := g.Policy(); !p.Personal() || p.IsAdminChat(bob) {
			t.Error(p.Summary())
		}
	}

	g := Open(gateWith(t, `{"allowFrom": ["ANN"]}`).dir)
	must(t, g.Edit(removing(ann)))
	if g.Policy().Personal() {
		t.Error("removing the last entry opened the self-chat")
	}
}

func TestEditFollowsALink(t *testing.T) {
	g, target := gateWith(t, ""), filepath.Join(t.TempDir(), "dotfile.json")
	symlink(t, target, g.dir.Access())
	if g.Policy().Halted() == nil || g.Edit(allowing(bob, Write)) == nil {
		t.Error("a link to nowhere passes for no file")
	}
	write(t, g, "{}")
	must(t, g.Edit(allowing(bob, Write)))
	wantFile(t, target, `{"admins":[],"selfChat":true,"allowFrom":["BOB"]}`)
	must(t, g.Policy().Admit(from(bob)).Err())
}

func TestConcurrentEditsAllCount(t *testing.T) {
	const editors = 8
	g := gateWith(t, "")
	var wg sync.WaitGroup
	for n := range editors {
		wg.Go(func() {
			friend := chat.AddressOf(chat.JID(fmt.Sprintf("1555555011%d@s.whatsapp.net", n)))
			if err := errors.Join(Open(g.dir).Edit(allowing(friend, Write)), g.Policy().Halted(), g.Policy().MayWrite(friend).Err()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	write(t, g, "{")
	if s := Open(g.dir).Policy().Summary(); len(s.AllowFrom) != editors {
		t.Error(s)
	}
}
