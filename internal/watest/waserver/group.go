package waserver

import (
	"slices"
	"strconv"
	"time"

	"go.mau.fi/whatsmeow/types"
)

const firstGroup = 120_363_555_000_000_000

// A Group is a group chat, addressed by LID. Its changes are made by its
// creator, and announced to the client if its account is a member.
type Group struct {
	JID types.JID

	s       *Server
	name    string
	creator *Phone
	created int64
	members []*Phone
	roles   map[*Phone]string // every member has an entry
	hidden  bool

	announcements bool // of a community
}

func (g *Group) address() types.JID { return g.JID }

// NewGroup creates a group of the creator, who is its admin, and the others.
// The owner is a member only if named, and may be the only one.
func (s *Server) NewGroup(name string, creator Person, others ...Person) *Group {
	defer s.lock().unlock()
	g := &Group{
		JID: types.NewJID(strconv.Itoa(firstGroup+s.next()), types.GroupServer),
		s:   s, name: name, creator: creator.phone(), created: now(), roles: map[*Phone]string{},
	}
	g.join(append([]Person{creator}, others...))
	g.roles[g.creator] = "superadmin"
	s.groups = append(s.groups, g)
	g.announce(el("create", attrs{"type": "new"}, g.node()))
	return g
}

func (s *Server) group(jid types.JID) *Group {
	if i := slices.IndexFunc(s.groups, func(g *Group) bool { return g.JID == jid }); i >= 0 {
		return s.groups[i]
	}
	return nil
}

func (g *Group) has(p *Phone) bool {
	_, ok := g.roles[p]
	return ok
}

func (g *Group) hasClient() bool { return g.s.device != nil && g.has(g.s.device.owner) }

func (g *Group) join(people []Person) {
	for _, person := range people {
		if p := person.phone(); !g.has(p) {
			g.members, g.roles[p] = append(g.members, p), ""
		}
	}
}

// Rename changes the subject.
func (g *Group) Rename(name string) {
	defer g.s.lock().unlock()
	g.name = name
	g.announce(el("subject", attrs{"subject": name, "s_t": now(), "s_o": g.creator.LID}))
}

// Add adds members.
func (g *Group) Add(people ...Person) {
	defer g.s.lock().unlock()
	known := g.hasClient()
	g.join(people)
	if known {
		g.announce(g.change("add", people))
	} else {
		g.announce(el("create", nil, g.node()))
	}
}

// AddSilently adds members without a notice, as when that is still on its way.
func (g *Group) AddSilently(people ...Person) {
	defer g.s.lock().unlock()
	g.join(people)
}

// Remove removes members.
func (g *Group) Remove(people ...Person) {
	defer g.s.lock().unlock()
	g.announce(g.change("remove", people))
	for _, person := range people {
		delete(g.roles, person.phone())
	}
	g.members = slices.DeleteFunc(g.members, func(p *Phone) bool { return !g.has(p) })
}

// Promote makes members admins of the group.
func (g *Group) Promote(people ...Person) { g.setRole("promote", "admin", people) }

// Demote makes admins plain members.
func (g *Group) Demote(people ...Person) { g.setRole("demote", "", people) }

func (g *Group) setRole(change, role string, people []Person) {
	defer g.s.lock().unlock()
	for _, person := range people {
		if g.has(person.phone()) {
			g.roles[person.phone()] = role
		}
	}
	g.announce(g.change(change, people))
}

// SetTimer sets the timer for disappearing messages; zero is off.
func (g *Group) SetTimer(d time.Duration) {
	defer g.s.lock().unlock()
	g.s.timers[g.JID] = timer{d, now()}
	g.announce(g.timerNode())
}

// HideNumbers leaves the numbers out of the member list from now on. See also
// the option HideNumber.
func (g *Group) HideNumbers() {
	defer g.s.lock().unlock()
	g.hidden = true
}

func (g *Group) announce(change node) {
	if g.hasClient() {
		g.s.notify("w:gp2", attrs{"from": g.JID, "participant": g.creator.LID, "addressing_mode": "lid"}, change)
	}
}

func (g *Group) change(tag string, people []Person) node {
	var list []node
	for _, person := range people {
		list = append(list, g.participant(person.phone()))
	}
	return el(tag, nil, list...)
}

func (g *Group) participant(p *Phone) node {
	a := attrs{"jid": p.LID, "type": g.roles[p]}
	if !g.hidden {
		a["phone_number"] = p.PN
	}
	return el("participant", a)
}

func (g *Group) timerNode() node {
	if life := g.s.timers[g.JID].life; life > 0 {
		return el("ephemeral", attrs{"expiration": *seconds(life)})
	}
	return el("not_ephemeral", nil)
}

func (g *Group) node() node {
	var body []node
	if g.s.timers[g.JID].life > 0 {
		body = append(body, g.timerNode())
	}
	if g.announcements {
		body = append(body, el("announcement", nil), el("default_sub_group", nil))
	}
	for _, p := range g.members {
		body = append(body, g.participant(p))
	}
	return el("group", attrs{
		"id": g.JID.User, "subject": g.name, "creator": g.creator.LID, "creation": g.created,
		"size": len(g.members), "addressing_mode": "lid",
	}, body...)
}

func (s *Server) groupQuery(iq node) node {
	s.stats.GroupQueries++
	switch g := s.group(jidAttr(iq, "to")); {
	case s.faults.groupFailure != 0:
		return refusal(iq, s.faults.groupFailure, "rate-overlimit")
	case has(iq, "participating"):
		s.stats.GroupLists++
		var list []node
		for _, g := range s.groups {
			if g.hasClient() {
				list = append(list, g.node())
			}
		}
		return result(iq, el("groups", nil, list...))
	case g == nil:
		return refusal(iq, 404, "item-not-found")
	case !g.hasClient():
		return refusal(iq, 403, "forbidden")
	case has(iq, "query"):
		return result(iq, g.node())
	}
	return refusal(iq, 501, "feature-not-implemented")
}
