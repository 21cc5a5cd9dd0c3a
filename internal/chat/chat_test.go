package chat

import (
	"errors"
	"fmt"
	"testing"
)

const (
	lid   JID = "8812345@lid"
	group JID = "1203630001@g.us"
)

func TestOnePersonUnderEitherName(t *testing.T) {
	both := AddressOf(lid, "", number)
	if both != (Address{number, lid}) || both.String() != "+15555550101" {
		t.Errorf("got %#v", both)
	}
	if !both.Is(AddressOf(lid)) || !AddressOf(number).Is(both) {
		t.Error("one shared name should be enough")
	}
	if AddressOf(number).Is(AddressOf("15555550101@lid")) || AddressOf().Is(AddressOf()) {
		t.Error("equal digits, or no name at all, are not one person")
	}
}

func TestScope(t *testing.T) {
	for _, c := range []struct {
		scope Scope
		chat  Address
		want  bool
	}{
		{Scope{}, AddressOf(number), false},
		{Scope{All: true}, AddressOf(group), true},
		{Scope{All: true}, Address{}, false},
		{Scope{Direct: true}, AddressOf(lid), true},
		{Scope{Direct: true}, AddressOf(group), false},
		{Scope{JIDs: map[JID]bool{lid: true}}, AddressOf(number, lid), true},
		{Scope{JIDs: map[JID]bool{lid: true}}, AddressOf(number), false},
	} {
		if got := c.scope.Has(c.chat); got != c.want {
			t.Errorf("%+v has %q: got %v", c.scope, c.chat, got)
		}
	}
}

func TestCodesSurviveWrapping(t *testing.T) {
	err := fmt.Errorf("sending: %w", NotFound.Errorf("no chat %q", "x"))
	if !NotFound.Is(err) || Invalid.Is(err) || AsError(err).Error() != `NOT_FOUND: no chat "x"` {
		t.Errorf("got %v", AsError(err))
	}
	if got := AsError(errors.New("disk full")); *got != (Error{Unavailable, "disk full"}) {
		t.Errorf("got %v", got)
	}
}
