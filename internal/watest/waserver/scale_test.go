package waserver_test

import (
	"fmt"
	"testing"

	"whatsapp-channel/internal/watest/waserver"
)

func TestLargeGroup(t *testing.T) {
	c := linked(t)
	members := make([]waserver.Person, 1000)
	var last *waserver.Phone
	for i := range members {
		last = c.s.NewPhone(fmt.Sprintf("1555556%04d", i), "Member")
		members[i] = last
	}
	crowd := c.s.NewGroup("Crowd", c.owner, members...)
	equal(c, len(must(c.client.GetGroupInfo(c.ctx, crowd.JID)).Participants), 1001)
	equal(c, c.message(must(last.Send("hi", waserver.To(crowd)))).Info.Chat, crowd.JID)
}
