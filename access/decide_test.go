package access

import (
	"os"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

var (
	me       = chat.AddressOf("15555550100@s.whatsapp.net", "880@lid")
	ann      = chat.AddressOf("15555550101@s.whatsapp.net", "881@lid")
	bob      = chat.AddressOf("15555550102@s.whatsapp.net", "882@lid")
	stranger = chat.AddressOf("15555550199@s.whatsapp.net", "899@lid")
	team     = chat.AddressOf("1203630001@g.us")
	family   = chat.AddressOf("1203630002@g.us")
	status   = chat.AddressOf("status@broadcast")
)

// office has Ann as its admin, Bob as a guest, and one group.
const office = `{"allowFrom": ["BOB"], "admins": ["ANN"], "allowGroups": true, "allowedGroups": ["TEAM"]}`

func officeWith(members string) string { return strings.TrimSuffix(office, "}") + ", " + members + "}" }

func spell(file string) []byte {
	return []byte(strings.NewReplacer("ME", me.String(), "ANN", ann.String(), "BOB", bob.String(),
		"TEAM", team.String(), "FAMILY", family.String()).Replace(file))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, g *Gate, file string) {
	t.Helper()
	must(t, os.WriteFile(g.dir.Access(), spell(file), 0o600))
}

// gateWith returns a linked account's gate on this file; "" is no file.
func gateWith(t testing.TB, file string) *Gate {
	t.Helper()
	g := Open(config.Dir(t.TempDir()))
	g.SetAccount(me)
	if file != "" {
		write(t, g, file)
	}
	return g
}

func from(sender chat.Address) chat.Message { return in(sender, sender) }

func in(c, sender chat.Address) chat.Message {
	return chat.Message{Chat: c, Sender: sender, FromMe: sender == me, Kind: chat.Text, Text: "hi"}
}

func TestAdmit(t *testing.T) {
	echo := from(me)
	echo.Ours = true
	for _, c := range []struct {
		name, file string
		m          chat.Message
		role       chat.Role
		reason     string
	}{
		{"no file, self-chat", "", from(me), chat.Admin, ""},
		{"no file, stranger", "", from(stranger), "", "access allow +15555550199"},
		{"our own send", "", echo, "", "this program"},
		{"empty list", `{"allowFrom": []}`, from(ann), "", "not in allowFrom"},
		{"Node file", `{"allowFrom": ["15555550101@s.whatsapp.net"], "allowedGroups": null}`, from(ann), chat.Admin, ""},
		{"no quotes", `{"allowFrom": [15555550101]}`, from(ann), chat.Admin, ""},
		{"listed by LID", `{"allowFrom": ["881:4@lid"]}`, from(ann), chat.Admin, ""},
		{"LID with a listed number's digits", office, from(chat.AddressOf("15555550101@lid")), "", "hidden id"},
		{"admin outside allowFrom", office, from(ann), chat.Admin, ""},
		{"guest", office, from(bob), chat.Guest, ""},
		{"second number's self-chat", office, from(me), "", "selfChat"},
		{"account listed", `{"allowFrom": ["ME", "ANN"]}`, from(me), chat.Admin, ""},
		{"account listed, selfChat off", `{"allowFrom": ["ME", "*"], "selfChat": false}`, from(me), "", "selfChat"},
		{"owner writes to a friend", `{"allowFrom": ["ME", "ANN"]}`, in(ann, me), "", "someone else"},
		{"someone else in an admin's chat", office, in(ann, stranger), "", "not the person"},
		{"someone else in the self-chat", "", in(me, stranger), "", "not the person"},
		{"status post", `{"allowFrom": ["ANN", "*"]}`, in(status, ann), "", "not a chat"},
		{"anyone", `{"allowFrom": ["*"]}`, from(stranger), chat.Guest, ""},
		{"anyone as admin", `{"allowFrom": ["*"], "admins": ["*"]}`, from(stranger), chat.Guest, ""},
		{"group, admin", office, in(team, ann), chat.Admin, ""},
		{"group, stranger", office, in(team, stranger), chat.Guest, ""},
		{"group, nobody", office, in(team, chat.Address{}), "", "not a person"},
		{"group, listed only", officeWith(`"requireAllowFromInGroups": true`), in(team, stranger), "", "requireAllowFromInGroups"},
		{"group, listed only, guest", officeWith(`"requireAllowFromInGroups": true`), in(team, bob), chat.Guest, ""},
		{"group, own on a second number", office, in(team, me), "", "selfChat"},
		{"group, own on a personal number", officeWith(`"selfChat": true`), in(team, me), chat.Admin, ""},
		{"other group", office, in(family, ann), "", "not in allowedGroups"},
		{"no groups listed", `{"allowGroups": true}`, in(team, me), "", "not in allowedGroups"},
		{"groups off", `{"allowedGroups": ["TEAM"]}`, in(team, me), "", "allowGroups is off"},
		{"paused", officeWith(`"paused": true`), from(ann), chat.Admin, ""},

		{"only invalid entries", `{"allowFrom": ["020 5555 0101"]}`, from(me), "", "selfChat"},
		{"group in allowFrom", `{"allowFrom": ["TEAM"], "allowGroups": true}`, in(team, ann), "", "allowedGroups"},
		{"person in allowedGroups", `{"allowedGroups": ["ANN"], "allowGroups": true}`, from(ann), "", "allowFrom"},
		{"unknown key", `{"allowFrom": ["BOB"], "owners": ["ANN"]}`, from(bob), chat.Guest, ""},
		{"unknown key, self-chat", `{"_comment": ""}`, from(me), chat.Admin, ""},
		{"wrong case", `{"AllowFrom": ["ANN"]}`, from(ann), "", "allowFrom"},
		{"wrong case, self-chat", `{"AllowFrom": ["ANN"]}`, from(me), "", "selfChat"},
		{"misspelt selfChat", `{"self_chat": false}`, from(me), "", "selfChat"},
		{"misspelt restriction", officeWith(`"requireAllowFromInGroup": true`), in(team, stranger), "", "requireAllowFromInGroups"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := gateWith(t, c.file).Policy()
			must(t, p.Problem())
			v := p.Admit(c.m)
			if v.Role != c.role || v.Allowed != (c.role != "") || !strings.Contains(v.Reason, c.reason) || v.Allowed == chat.NotAllowed.Is(v.Err()) {
				t.Errorf("got %+v", v)
			}
		})
	}
}

func TestAddressed(t *testing.T) {
	personal, second := officeWith(`"selfChat": true`), officeWith(`"requireMention": true`)
	for _, c := range []struct {
		file, text string
		mention    chat.Address
		want       bool
	}{
		{office, "hi", bob, true},
		{personal, "hi", bob, false},
		{personal, "\u200e @Claude, hi", bob, true},
		{personal, "@claude", bob, true},
		{personal, "@claude你好", bob, true},
		{personal, "@claudette hi", bob, false},
		{personal, "ask @claude", bob, false},
		{personal, "hi", me, false},
		{second, "hi", chat.AddressOf(me.JID), true},
		{second, "hi", chat.AddressOf(me.LID), true},
		{second, "hi", bob, false},
		{`{"allowFrom": ["my number"]}`, "hi", bob, false},
		{officeWith(`"requireMentions": true`), "hi", bob, false},
	} {
		p, m := gateWith(t, c.file).Policy(), in(team, ann)
		m.Text, m.Mentions = c.text, []chat.Address{c.mention}
		if got := !p.NeedsAddressing(m.Chat) || p.Calls(m); got != c.want {
			t.Errorf("%q mentioning %s under %s: got %v", c.text, c.mention, c.file, got)
		}
		if p.NeedsAddressing(ann) != (c.file == personal) {
			t.Errorf("%s: a direct chat needs a mention on a personal number, and only there", c.file)
		}
	}
}

func TestOnlyATypedAnswerFromAnAdminsChatApproves(t *testing.T) {
	g := gateWith(t, officeWith(`"selfChat": true`))
	p := g.Policy()
	must(t, p.MayApprove(from(ann), []chat.Address{ann}).Err())
	must(t, p.MayApprove(from(me), []chat.Address{me}).Err())
	must(t, p.MayApprove(in(team, ann), []chat.Address{me, ann}).Err())
	forwarded, spoken, echo := from(ann), from(ann), from(me)
	forwarded.Forwarded, spoken.Transcribed, echo.Ours = true, true, true
	for _, m := range []chat.Message{from(bob), from(stranger), in(team, ann), in(team, me), in(ann, me), forwarded, spoken, echo} {
		people := []chat.Address{m.Chat}
		if m.Chat.IsGroup() {
			people = []chat.Address{me, ann, bob}
		}
		if p.MayApprove(m, people).Allowed {
			t.Errorf("%+v may approve", m)
		}
	}
	write(t, g, "{")
	if g.Policy().MayApprove(from(ann), []chat.Address{ann}).Allowed {
		t.Error("an approval passed while the file is broken")
	}
}

func TestReadingAndWritingAreSeparate(t *testing.T) {
	everyone := []chat.Address{me, ann, bob, stranger, team, family, status, {}}
	for _, c := range []struct {
		file        string
		write, read []chat.Address
	}{
		{"", everyone[:1], everyone[:1]},
		{office, []chat.Address{ann, bob, team}, []chat.Address{ann, bob, team}},
		{`{"readChats": ["ANN", "FAMILY"]}`, everyone[:1], []chat.Address{me, ann, family}},
		{`{"readChats": "all"}`, everyone[:1], everyone[:6]},
		{`{"readChats": ["all", "*"], "allowedGroups": ["TEAM"]}`, everyone[:1], everyone[:1]},
		{`{"allowFrom": ["*"]}`, everyone[:4], everyone[:4]},
	} {
		p := gateWith(t, c.file).Policy()
		for _, a := range everyone {
			write, read := slices.Contains(c.write, a), slices.Contains(c.read, a)
			if p.MayWrite(a).Allowed != write || p.MayRead(a).Allowed != read || p.Keeps(a) != read {
				t.Errorf("%s, %q: write %+v, read %+v", c.file, a, p.MayWrite(a), p.MayRead(a))
			}
		}
	}
}

func TestAdminsAndGuests(t *testing.T) {
	p := gateWith(t, `{"allowFrom": ["BOB", "ME"], "admins": ["ANN", "ME", "15555550101"]}`).Policy()
	if got := p.Admins(); !slices.Equal(got, []chat.Address{me, chat.AddressOf(ann.JID)}) {
		t.Errorf("got admins %v", got)
	}
	admins := []chat.Address{chat.AddressOf(me.LID), ann}
	if !p.OnlyAdmins(admins) {
		t.Error("admins count as guests")
	}
	if p.OnlyAdmins(nil) || p.OnlyAdmins(append(admins, bob)) {
		t.Error("a guest was missed")
	}
	p = gateWith(t, `{"allowFrom": ["ME"], "selfChat": false}`).Policy()
	if len(p.Admins()) > 0 || p.IsAdminChat(me) || p.MayWrite(me).Allowed {
		t.Error("the self-chat is off, and still gets prompts")
	}
}

func TestWarningsNameWhatIsIgnored(t *testing.T) {
	for file, want := range map[string]string{
		"{\n\"admin\": []}":                               `line 2: unknown key "admin": did you mean "admins"?`,
		`{"allowFrom": ["ANN"], "x": 1}`:                  "nobody in allowFrom is an admin",
		`{"allowFrom": ["020 5555 0101"]}`:                `"020 5555 0101" has no country code`,
		`{"allowFrom": ["\u001b[2J"]}`:                    `"\x1b[2J" is not a phone number`,
		`{"allowedGroups": [1203630001]}`:                 `"1203630001" is not a group's JID`,
		`{"fileRoots": ["docs"]}`:                         `"docs" is not a full path`,
		`{"allowFrom": ["*"]}`:                            "lets anyone write",
		`{"allowFrom": ["BOB"], "admins": ["ME"]}`:        "its own chat is off",
		`{"admins": [` + strings.Repeat("1,", 99) + `1]}`: "more warnings",
	} {
		if got := gateWith(t, file).Policy().Summary().String(); !strings.Contains(got, want) {
			t.Errorf("%s: want %s in:\n%s", file, want, got)
		}
	}
}

func TestTheExampleIsFlawless(t *testing.T) {
	example, err := os.ReadFile("../access.example.json")
	must(t, err)
	p := gateWith(t, string(example)).Policy()
	if p.Halted() != nil || len(p.Warnings()) > 0 || p.Admit(from(ann)).Role != chat.Admin || p.Admit(from(bob)).Role != chat.Guest {
		t.Error(p.Summary())
	}
}
