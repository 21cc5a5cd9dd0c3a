package access

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
)

// randomFile draws a valid file, some of whose entries are mistakes.
func randomFile(r *rand.Rand) map[string]any {
	entries := []string{"ME", "ANN", "BOB", "881@lid", "TEAM", "FAMILY", "*", "junk"}
	file := map[string]any{}
	for _, key := range []string{keyAllowFrom, keyAdmins, keyAllowedGroups, keyReadChats} {
		if r.IntN(3) > 0 {
			file[key] = slices.DeleteFunc(slices.Clone(entries), func(string) bool { return r.IntN(4) > 0 })
		}
	}
	for _, key := range []string{keyAllowGroups, keyListedInGroups, keySelfChat, keyRequireMention, "note"} {
		if r.IntN(2) > 0 {
			file[key] = r.IntN(2) > 0
		}
	}
	return file
}

func encode(t *testing.T, file map[string]any) string {
	data, err := json.Marshal(file)
	must(t, err)
	return string(data)
}

func policyOf(file string) (*Policy, error) {
	_, r, err := parseRules("access.json", spell(file))
	return newPolicy(facts{rules: r, problem: err, account: me}), err
}

// rights lists all that p grants, less what concerns the one who is left out.
func rights(p *Policy, leftOut chat.Address) []string {
	var granted []string
	note := func(right string, has bool) {
		if has {
			granted = append(granted, right)
		}
	}
	for _, c := range []chat.Address{me, ann, bob, stranger, team, family} {
		if c == leftOut {
			continue
		}
		note("read "+c.String(), p.MayRead(c).Allowed)
		note("write "+c.String(), p.MayWrite(c).Allowed)
		for _, sender := range []chat.Address{me, ann, bob, stranger} {
			m, where := in(c, sender), sender.String()+" in "+c.String()
			v := p.Admit(m)
			note("talk "+where, v.Allowed && sender != leftOut)
			note("be heard "+where, v.Allowed && sender != leftOut && (!m.Chat.IsGroup() || !p.NeedsAddressing(m.Chat) || p.Calls(m)))
			note("command "+where, v.Role == chat.Admin)
			note("approve "+where, p.MayApprove(m, []chat.Address{m.Chat}).Allowed)
		}
	}
	return granted
}

func TestMisspellingAKeyOpensNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		file := randomFile(r)
		meant := encode(t, file)
		p, err := policyOf(meant)
		must(t, err)
		intended := rights(p, chat.Address{})
		for _, key := range slices.Sorted(maps.Keys(file)) {
			typo := strings.Replace(meant, key, key[:2]+key[3:], 1)
			p, err := policyOf(typo)
			must(t, err)
			for _, right := range rights(p, chat.Address{}) {
				if !slices.Contains(intended, right) {
					t.Fatalf("%s grants %q, which %s does not", typo, right, meant)
				}
			}
		}
	}
}

func TestAllowingAFriendChangesNobodyElsesRights(t *testing.T) {
	r, g := rand.New(rand.NewPCG(3, 4)), gateWith(t, "")
	for range 100 {
		file := encode(t, randomFile(r))
		write(t, g, file)
		before := rights(g.Policy(), stranger)
		must(t, g.Edit(allowing(stranger, Write)))
		p := g.Policy()
		if !slices.Equal(before, rights(p, stranger)) || p.Admit(from(stranger)).Role != chat.Guest {
			t.Fatalf("%s became\n%s", file, p.Summary())
		}
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add(office)
	f.Add(`{"allowFrom": ["*", 15555550101], "readChats": "all", "fileRoots": ["~"], "selfchat": null}`)
	f.Fuzz(func(t *testing.T, file string) {
		p, err := policyOf(file)
		if err != nil && p.Halted() == nil {
			t.Fatal("a broken file does not halt")
		}
		// No file that a fuzzer will find names this person.
		unlisted := chat.AddressOf("15555558364927@s.whatsapp.net", "73910465582@lid")
		v := p.Admit(from(unlisted))
		if v.Role == chat.Admin || v.Allowed != slices.Contains(p.Summary().AllowFrom, anyone) {
			t.Fatalf("got %+v", v)
		}
		for _, c := range []chat.Address{me, ann, bob, unlisted, team} {
			read, write := p.MayRead(c).Allowed, p.MayWrite(c).Allowed
			if read != p.Readable().Has(c) || write && !p.Keeps(c) || p.IsAdminChat(c) && !write {
				t.Fatalf("the rights of %s disagree", c)
			}
		}
	})
}
