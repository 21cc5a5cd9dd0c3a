package access

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// pinsName is the file that says whom the rights in access.json were given to.
// A number can pass to someone else, and a group can gain members.
const pinsName = "access.pins"

// A pin is the people who were first seen behind an entry of access.json.
type pin struct {
	People []chat.Address `json:"people"`
	// Newcomer is the first who was seen there and is none of them. The right then
	// stays off until it is granted again.
	Newcomer chat.Address `json:"newcomer,omitzero"`
}

// pins holds a pin for each admin's number and each trusted chat.
type pins struct {
	Admins  map[chat.JID]pin `json:"admins,omitempty"`
	Trusted map[chat.JID]pin `json:"trusted,omitempty"`
}

func parsePins(path string, data []byte, err error) (pins, error) {
	var all pins
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return pins{}, chat.Invalid.Errorf("cannot read %s: %v. Delete it to accept whoever has each admin's number now", path, err)
	}
	return all, nil
}

// with returns the pin as it is once these people have been seen.
func (p pin) with(people []chat.Address) pin {
	if len(p.People) == 0 {
		return pin{People: people}
	}
	if p.broken() {
		return p
	}
	index := map[chat.JID]int{}
	for i, known := range p.People {
		index[known.JID], index[known.LID] = i+1, i+1
	}
	delete(index, "")
	p.People = slices.Clone(p.People)
	for _, person := range people {
		i := max(index[person.LID], index[person.JID]) - 1
		switch {
		case i < 0, person.LID != "" && p.People[i].LID != "" && person.LID != p.People[i].LID:
			p.Newcomer = person
			return p
		case p.People[i].LID == "":
			p.People[i].LID = person.LID
		}
	}
	return p
}

func (p pin) broken() bool { return !p.Newcomer.IsZero() }

func (p pin) equal(q pin) bool { return p.Newcomer == q.Newcomer && slices.Equal(p.People, q.People) }

// trustEntry returns the name under which trustedChats lists c, or "".
func (p *Policy) trustEntry(c chat.Address) chat.JID {
	for _, name := range []chat.JID{c.JID, c.LID} {
		if p.trusted.JIDs[name] {
			return name
		}
	}
	return ""
}

// repinned returns the pins that change when these people are seen in a chat.
func (p *Policy) repinned(c chat.Address, people []chat.Address) pins {
	var changed pins
	note := func(into *map[chat.JID]pin, key chat.JID, old pin, seen []chat.Address) {
		if now := old.with(seen); !now.equal(old) {
			*into = merged(*into, map[chat.JID]pin{key: now})
		}
	}
	for _, person := range people {
		if person.JID.IsNumber() && person.LID != "" && p.admins.JIDs[person.JID] {
			note(&changed.Admins, person.JID, p.pins.Admins[person.JID], []chat.Address{person})
		}
	}
	if entry := p.trustEntry(c); entry != "" && len(people) > 0 {
		note(&changed.Trusted, entry, p.pins.Trusted[entry], append(p.guestsAmong(people), p.account))
	}
	return changed
}

func merged(old, changed map[chat.JID]pin) map[chat.JID]pin {
	all := map[chat.JID]pin{}
	maps.Copy(all, old)
	maps.Copy(all, changed)
	return all
}

// Observe takes in who is in a chat: a group's members, or the one person. The
// first sight pins an admin's number or a trusted chat to them, and anyone else
// there later ends that right. It writes only when there is news.
func (g *Gate) Observe(c chat.Address, people ...chat.Address) error {
	if changed := g.Policy().repinned(c, people); len(changed.Admins)+len(changed.Trusted) == 0 {
		return nil
	}
	return g.editPins(func(p *Policy, all *pins) {
		changed := p.repinned(c, people)
		all.Admins, all.Trusted = merged(all.Admins, changed.Admins), merged(all.Trusted, changed.Trusted)
	})
}

// unpin forgets some pins, so that whoever is seen next is pinned.
func (g *Gate) unpin(admins, trusted []chat.JID) error {
	pinned := g.Policy().pins
	has := func(in map[chat.JID]pin) func(chat.JID) bool {
		return func(j chat.JID) bool { return len(in[j].People) > 0 }
	}
	if !slices.ContainsFunc(admins, has(pinned.Admins)) && !slices.ContainsFunc(trusted, has(pinned.Trusted)) {
		return nil
	}
	return g.editPins(func(_ *Policy, all *pins) {
		maps.DeleteFunc(all.Admins, func(j chat.JID, _ pin) bool { return slices.Contains(admins, j) })
		maps.DeleteFunc(all.Trusted, func(j chat.JID, _ pin) bool { return slices.Contains(trusted, j) })
	})
}

func (g *Gate) editPins(change func(*Policy, *pins)) error {
	path := g.dir.Join(pinsName)
	lock, err := lockFor(path)
	if err != nil {
		return err
	}
	defer lock.Close()
	p := g.Policy()
	if p.pinsProblem != nil {
		return nil // all is halted, and the file stays for its owner to look at
	}
	all := pins{maps.Clone(p.pins.Admins), maps.Clone(p.pins.Trusted)}
	change(p, &all)
	return config.WriteFile(path, config.Encode(all))
}

// A Lapse is a right that is off because someone new is behind its entry.
type Lapse struct {
	Entry, Newcomer chat.Address
	Right           Right // Admin or Trust
}

// String says what happened and how to restore the right.
func (l Lapse) String() string {
	if l.Right == Admin {
		return l.Entry.String() + " has been registered with WhatsApp afresh, and may be someone else's now. Its rights are paused. " +
			"If it is still your admin's, " + runAllow(l.Entry) + " --admin"
	}
	return l.Entry.String() + " is no longer trusted, because someone new is there (" + l.Newcomer.String() + "). " +
		"What Claude writes there needs a yes again. To trust it as it is now, " + runAllow(l.Entry) + " --trusted"
}

// Lapses returns the rights that are off until they are granted again. The caller
// must not change the slice.
func (p *Policy) Lapses() []Lapse { return p.lapses }

// stillPinned drops the entries whose pin is broken, and notes each as a lapse.
func (p *Policy) stillPinned(entries []chat.JID, pinned map[chat.JID]pin, right Right) []chat.JID {
	return slices.DeleteFunc(entries, func(j chat.JID) bool {
		if pinned[j].broken() {
			p.lapses = append(p.lapses, Lapse{chat.AddressOf(j), pinned[j].Newcomer, right})
		}
		return pinned[j].broken()
	})
}

// Pinned returns the chats whose people Observe has to be told of.
func (p *Policy) Pinned() []chat.JID {
	return slices.AppendSeq(slices.Collect(maps.Keys(p.admins.JIDs)), maps.Keys(p.trusted.JIDs))
}
