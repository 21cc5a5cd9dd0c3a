package outbox

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

func TestWhoHearsWhat(t *testing.T) {
	hearers := map[store.Purpose][]chat.Address{
		store.Private:     {admin},
		store.Detail:      {admin},
		store.AwayLine:    {admin},
		store.Files:       {admin},
		store.Reply:       {admin, partner},
		store.Progress:    {admin, partner},
		store.GuestAnswer: {admin, partner, guest},
		store.Notice:      {admin, partner, guest},
		store.AsOwner:     {admin, partner, guest, stranger},
		store.Approved:    {admin, partner, guest, stranger},
		"unknown":         nil,
	}
	for purpose := range rules {
		if hearers[purpose] == nil {
			t.Errorf("say here who hears %q", purpose)
		}
	}
	fromModel := []store.Purpose{store.Reply, store.Files, store.GuestAnswer}
	s := newScene(t)
	for purpose, people := range hearers {
		for _, to := range []chat.Address{admin, partner, guest, stranger} {
			hears := slices.Contains(people, to)
			_, err := s.post(to, letter(purpose, "hello"))
			if queued := len(s.queued(to)) > 0; queued != hears {
				t.Errorf("%s to %s: queued is %v", purpose, to, queued)
			}
			var rightError bool
			switch {
			case hears || !slices.Contains(fromModel, purpose): // the program's own words are dropped in silence
				rightError = err == nil
			case to == stranger:
				rightError = chat.NotAllowed.Is(err)
			default:
				rightError = errors.Is(err, ErrNeedsYes)
			}
			if !rightError {
				t.Errorf("%s to %s: Post says %v", purpose, to, err)
			}
			err = s.permit(store.Send{Purpose: purpose}, to, []chat.Address{to})
			if hears && err != nil || !hears && !chat.NotAllowed.Is(err) {
				t.Errorf("%s to %s: permit says %v", purpose, to, err)
			}
		}
	}
}

func TestAGroupHearsRepliesOnlyWhileItIsKnownToHoldOnlyAdmins(t *testing.T) {
	s := newScene(t)
	if _, err := s.post(team, letter(store.Reply, "members unknown")); !errors.Is(err, ErrNeedsYes) {
		t.Errorf("with unknown members: %v", err)
	}
	s.setMembers(team, account, admin)
	must(s.post(team, letter(store.Reply, "among admins")))
	send := s.queued(team)[0]
	s.ok(s.permit(send, team, []chat.Address{account, admin}))

	if err := s.permit(send, team, []chat.Address{account, admin, guest}); !chat.NotAllowed.Is(err) {
		t.Errorf("a guest joined before it went: %v", err)
	}
	s.learn(team, []chat.Address{guest})
	if _, err := s.post(team, letter(store.Reply, "with a guest")); !errors.Is(err, ErrNeedsYes) {
		t.Errorf("with a guest: %v", err)
	}
}

func TestAGuestsMessageGetsOnePlainReactionUnasked(t *testing.T) {
	s := newScene(t)
	for _, step := range []struct {
		to             chat.Address
		emoji, message string
		goes           bool
	}{
		{guest, "🍕", "A", false},
		{guest, "👍", "A", true},
		{guest, "👀", "A", false},
		{guest, "👀", "B", true},
		{stranger, "👍", "C", false},
	} {
		reaction := chat.Outgoing{Kind: chat.Reaction, Text: step.emoji, Target: &chat.Quote{ID: step.message}}
		_, err := s.post(step.to, Letter{Purpose: store.Reply, Parts: []chat.Outgoing{reaction}})
		sends := s.queued(step.to)
		if (err == nil) != step.goes || (len(sends) == 1) != step.goes {
			t.Fatalf("%+v: %d queued, %v", step, len(sends), err)
		}
		if step.goes {
			s.ok(s.permit(sends[0], step.to, []chat.Address{step.to}))
		}
	}
	if _, err := s.post(guest, letter(store.Reply, "👍")); !errors.Is(err, ErrNeedsYes) {
		t.Errorf("the same emoji as a text: %v", err)
	}
}

func TestANewcomerWhoAsksForAMessageAgainDoesNotGetIt(t *testing.T) {
	s := newScene(t)
	s.setMembers(team, account, admin)
	id := must(s.post(team, letter(store.Reply, "among admins")))[0]
	s.queued(team)
	for who, may := range map[chat.Address]bool{account: true, admin: true, guest: false, stranger: false} {
		if s.MayResend(team, who, id) != may {
			t.Errorf("%s gets it again: %v", who, !may)
		}
	}
	if s.MayResend(admin, admin, id) || s.MayResend(team, admin, "UNKNOWN") {
		t.Error("a message is sent again to a chat that it never went to")
	}
}

func TestAYesHoldsOnlyForThePeopleWhomTheAdminWasShown(t *testing.T) {
	s := newScene(t)
	approved := letter(store.Approved, "the figures")
	approved.People = []chat.Address{account, guest}
	id := must(s.post(team, approved))[0]
	send := s.queued(team)[0]

	s.ok(s.permit(send, team, []chat.Address{account, guest}))
	s.ok(s.permit(send, team, []chat.Address{account, guest, admin}))
	if err := s.permit(send, team, []chat.Address{account, guest, stranger}); !chat.NotAllowed.Is(err) {
		t.Errorf("with someone new: %v", err)
	}
	if !s.MayResend(team, guest, id) || s.MayResend(team, stranger, id) {
		t.Error("a second copy is not for exactly those who were shown")
	}
}

func TestOnlyAdminsHearWhyThereIsNoAnswer(t *testing.T) {
	s := newScene(t)
	for _, c := range []struct {
		in               chat.Address
		urgent           bool
		toGuest, toAdmin string
	}{
		{admin, false, "", "the disk is full"},
		{guest, false, "not now", ""},
		{guest, true, "not now", "About the chat with +15555550103: the disk is full"},
	} {
		s.update(func(tx *store.Tx) error {
			return s.Tell(tx, must(tx.UpsertPeer(c.in)), Notice{Plain: "not now", Cause: "the disk is full", Urgent: c.urgent})
		})
		for to, want := range map[chat.Address]string{guest: c.toGuest, admin: c.toAdmin} {
			var texts []string
			for _, send := range s.queued(to) {
				texts = append(texts, send.Content.Text)
			}
			if got := strings.Join(texts, "\n"); got != want {
				t.Errorf("%+v: %s hears %q", c, to, got)
			}
		}
	}
}
