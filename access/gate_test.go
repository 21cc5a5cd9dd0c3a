package access

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestEditsApplyToTheNextMessage(t *testing.T) {
	g := gateWith(t, "")
	if g.Policy().Exists() {
		t.Error("there is no file yet")
	}
	// Same size, same file and same time, as on a coarse clock.
	tick := time.Now().Add(time.Minute)
	for _, who := range []chat.Address{ann, bob, ann} {
		write(t, g, fmt.Sprintf(`{"allowFrom": [%q]}`, who))
		must(t, os.Chtimes(g.dir.Access(), tick, tick))
		if p := g.Policy(); !p.Exists() || len(p.Admins()) != 1 || !p.IsAdminChat(who) {
			t.Fatalf("want %s, got %v", who, p.Admins())
		}
	}
	old := time.Now().Add(-time.Hour)
	must(t, os.Chtimes(g.dir.Access(), old, old))
	if first := g.Policy(); first != g.Policy() || g.rules.stamp == nil {
		t.Error("an old, unchanged file is read again")
	}
	write(t, g, `{"allowFrom": ["BOB"]}`)
	if g.Policy().IsAdminChat(ann) {
		t.Error("an edit to an old file was missed")
	}
}

func TestABrokenFileHaltsAndLosesNothing(t *testing.T) {
	for _, broken := range []string{
		"", "{", "[]", "null", `{"allowFrom": "*"}`, `{"allowFrom": null}`, `{"allowFrom": [null]}`, `{"allowFrom": [["*"]]}`,
		`{"allowFrom": [1.5555550199e10]}`, `{"allowFrom": ["*"], "admins": null}`, `{"selfChat": null}`, `{"paused": "false"}`,
		`{"allowGroups": 1}`, `{"readChats": true}`, `{"readChats": "ALL"}`, `{"admins": [], "admins": ["*"]}`,
	} {
		g := gateWith(t, office)
		must(t, g.Policy().Halted())
		write(t, g, broken)
		restarted := Open(g.dir)
		for _, p := range []*Policy{g.Policy(), restarted.Policy()} {
			if err := p.Halted(); !chat.Unavailable.Is(err) || !strings.Contains(err.Error(), "access.json, line 1: ") {
				t.Errorf("%s: halted by %v", broken, err)
			}
			if p.Admit(from(bob)).Role != chat.Guest || !p.Keeps(bob) || p.Admit(from(stranger)).Allowed || p.MayWrite(stranger).Allowed {
				t.Errorf("%s: the last valid file does not hold", broken)
			}
			if p.MayRead(bob).Allowed || p.Readable().Has(bob) {
				t.Errorf("%s: a chat can be read", broken)
			}
		}
		write(t, g, office)
		must(t, g.Policy().Halted())
	}
}

func TestTheLastValidFileIsSharedAndGoesWithTheFile(t *testing.T) {
	g := gateWith(t, office)
	g.Policy()
	write(t, g, `{"allowFrom": ["ANN"]}`)
	Open(g.dir).Policy()
	write(t, g, "{")
	if p := g.Policy(); p.Keeps(bob) || !p.Keeps(ann) {
		t.Error("a gate that missed an edit went back to the file before it")
	}
	must(t, os.Remove(g.dir.Access()))
	must(t, g.Policy().Halted())
	write(t, g, "{")
	if Open(g.dir).Policy().Keeps(ann) {
		t.Error("a mistake brought back a deleted file's rights")
	}
}

func TestPaused(t *testing.T) {
	p := gateWith(t, officeWith(`"paused": true`)).Policy()
	if !chat.Unavailable.Is(p.Halted()) || p.Problem() != nil || !p.MayRead(bob).Allowed || !p.MayWrite(bob).Allowed {
		t.Error(p.Halted(), p.Summary())
	}
}

var (
	typedBrazilian = chat.AddressOf("5531955550101@s.whatsapp.net")
	realBrazilian  = chat.AddressOf("553155550101@s.whatsapp.net")
	ninthDigit     = map[chat.JID]chat.JID{typedBrazilian.JID: realBrazilian.JID}
)

func TestOnlyWhatsAppsSpellingPasses(t *testing.T) {
	g := gateWith(t, `{"allowFrom": ["+55 31 95555-0101", "ANN", "882@lid"], "readChats": ["ANN", "TEAM"]}`)
	before := g.Policy()
	if got := before.Unsettled(); !slices.Equal(got, []chat.JID{typedBrazilian.JID, ann.JID}) {
		t.Errorf("got unsettled %v", got)
	}
	g.Settle(ninthDigit)
	g.Settle(map[chat.JID]chat.JID{ann.JID: ""})
	p := g.Policy()
	if !p.Admit(from(realBrazilian)).Allowed || p.Admit(from(typedBrazilian)).Allowed || p.MayWrite(typedBrazilian).Allowed || p.Admins()[0] != realBrazilian {
		t.Error(p.Summary())
	}
	if !p.Admit(from(ann)).Allowed || len(p.Unsettled()) > 0 || !strings.Contains(p.Warnings()[0], "+15555550101 is not on WhatsApp") {
		t.Error(p.Summary())
	}
	if before.Admit(from(realBrazilian)).Allowed || before.Spelling(typedBrazilian.JID) != typedBrazilian.JID {
		t.Error("an earlier policy changed")
	}
	if g.SetAccount(realBrazilian); !g.Policy().Personal() {
		t.Error("the account is listed, under another spelling")
	}
}

func BenchmarkAdmit(b *testing.B) {
	for _, size := range []int{1, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var list strings.Builder
			for n := range size {
				fmt.Fprintf(&list, "%d,", 15550000000+n)
			}
			g, old := gateWith(b, `{"allowFrom": [`+list.String()+`"ANN"]}`), time.Now().Add(-time.Hour)
			must(b, os.Chtimes(g.dir.Access(), old, old))
			must(b, g.Policy().Admit(from(ann)).Err())
			for b.Loop() {
				g.Policy().Admit(from(ann))
			}
		})
	}
}
