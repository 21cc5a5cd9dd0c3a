package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/session"
)

// fetch is wait_for_messages, for a second at most.
func (c *client) fetch() []session.Event {
	events, err := c.sc.Fetch(c.sc.t.Context(), c.caller(), time.Second)
	c.sc.must(err)
	return events
}

func TestAFetchedMessageComesBackUntilItIsAnswered(t *testing.T) {
	play(t, func(sc *scene) {
		codex := sc.open("shop", pulling)
		sc.write(admin, "one")
		codex.want()
		sc.wantEvents(codex.fetch(), "one")
		sc.write(admin, "two")
		sc.wantEvents(codex.fetch(), "one (again)", "two")
		codex.reply(admin, "", "done")
		sc.wantEvents(codex.fetch())

		sc.write(admin, "ignored")
		sc.wantEvents(codex.fetch(), "ignored")
		sc.wantEvents(codex.fetch(), "ignored (again)")
		sc.wantEvents(codex.fetch(), "ignored (again)")
		sc.wantEvents(codex.fetch())
		sc.wantTold(admin, "done", "never answered “ignored”")
	})
}

func TestAClientThatStopsFetchingHoldsNothingUp(t *testing.T) {
	play(t, func(sc *scene) {
		codex := sc.open("shop", pulling)
		id := sc.write(admin, "deploy prod")
		sc.wantEvents(codex.fetch(), "deploy prod")
		codex.reply(admin, id, "done")
		sc.write(admin, "deploy staging", changing(id, chat.Edit))
		sc.write(admin, "next")
		blog := sc.open("blog")
		sc.leap(session.FetchLease)
		blog.want("next")
		if e := sc.wantEvents(codex.fetch(), "deploy staging")[0]; e.Render().Meta["edit_of"] != id {
			sc.t.Errorf("meta: %v", e.Render().Meta)
		}
	})
}
