package waclient

import (
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func (s *scene) announcements() *waserver.Group {
	group := s.server.NewGroup("News", s.ada, s.owner, s.bob)
	group.MakeAnnouncements()
	s.ok(s.server.WaitAcked(s.ctx))
	s.start()
	s.groupReported(group, 3)
	s.settle()
	return group
}

func TestAReactionToAnAnnouncementIsSealed(t *testing.T) {
	s := linked(t)
	group := s.announcements()
	news := s.got(s.ada.Send("we are moving", waserver.To(group)))
	s.say(groupAddress(group), chat.Outgoing{Kind: chat.Reaction, Text: "👍", Target: &chat.Quote{ID: news.ID, Sender: news.Sender}})
	m := must(s.ada.Next(s.ctx))
	s.equal([]string{m.ReactionTo, m.Text}, []string{news.ID, "👍"})

	unknown := chat.Outgoing{Kind: chat.Reaction, Text: "👍", Target: &chat.Quote{ID: "OLD", Sender: news.Sender}}
	_, err := s.link.Send(s.ctx, groupAddress(group), "3EB0AA", unknown, chat.Timer{}, anyone)
	s.fails(err, chat.NotFound, "on the phone")
}

func TestWhatIsSealedUnderThePersonsOtherNameIsOpened(t *testing.T) {
	s := linked(t)
	group := s.announcements()
	for name, form := range map[string][]waserver.Option{"by number": {waserver.ByNumber()}, "by LID": nil} {
		otherwise := append([]waserver.Option{waserver.SealedOtherwise()}, form...)

		poll := s.say(address(s.ada), chat.Outgoing{Kind: chat.Poll, Text: name, Options: []string{"Yes", "No"}})
		vote := s.got(s.ada.Vote(poll, []string{"Yes"}, otherwise...))
		s.equal([]any{vote.Kind, vote.Target, len(vote.Votes)}, []any{chat.Vote, poll, 1})

		order := s.got(s.ada.Send("deploy prod", form...))
		edit := s.got(s.ada.EditSealed(order.ID, "deploy staging", otherwise...))
		s.equal([]any{edit.Kind, edit.Target, edit.Text}, []any{chat.Edit, order.ID, "deploy staging"})

		news := s.got(s.ada.Send("we are moving", append(form, waserver.To(group))...))
		reaction := s.got(s.bob.React(news.ID, "👍", otherwise...))
		s.equal([]any{reaction.Kind, reaction.Target, reaction.Text}, []any{chat.Reaction, news.ID, "👍"})
	}
}
