package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
)

func (sc *scene) openAgent() *client {
	return sc.open("", func(p *session.Profile) { p.Kind, p.Project, p.Process.First = session.Agent, session.AgentProject, "" })
}

// beginTurn has someone write, and the agent begin on it.
func (c *client) beginTurn(from chat.Address, text string) {
	c.sc.t.Helper()
	c.sc.write(from, text)
	_, err := c.sc.Claim(c.in(from), c.want(text)[0].Seq)
	c.sc.must(err)
}

// in names a new call of the agent or its child, for a chat's turn.
func (c *client) in(turn chat.Address) Caller {
	call := c.caller()
	call.Chat = turn
	return call
}

func (c *client) report(in chat.Address, e turn.Event) {
	c.sc.must(c.sc.Report(c.sc.t.Context(), c.in(in), e))
}

func TestTheAgentShowsProgressButNotOverAPrompt(t *testing.T) {
	play(t, func(sc *scene) {
		agent := sc.openAgent()
		agent.beginTurn(admin, "build it")
		call := relay.ToolCall{Tool: "Bash", Input: []byte(`{"command": "make all"}`)}
		agent.report(admin, claudecode.ToolEvent(turn.ToolStarted, "1", call.Tool, call.Input))
		verdict := agent.askIn(admin, call)
		sc.pass(2 * turn.ProgressAfter)
		sc.write(admin, "yes "+sc.wantPrompt("make all"))
		sc.wantVerdict(verdict, allow)
		sc.told(admin) // the tick, and the prompt's edit
		sc.pass(turn.ProgressAfter + time.Second)
		sc.wantTold(admin, "⏳ Bash: make")
		agent.report(admin, turn.Event{Kind: turn.Finished, Text: "built"})
		sc.wantTold(admin, "Done in 31s", "built")
	})
}

func TestOnlyItsOwnChildAnswersForATurn(t *testing.T) {
	play(t, func(sc *scene) {
		sc.trustGuest()
		agent := sc.openAgent()
		childReplies := func(to chat.Address) {
			_, _, err := sc.Speak(sc.t.Context(), agent.in(admin), sc.speech(to, "", "by the child"))
			sc.must(err)
		}
		agent.beginTurn(admin, "one")
		agent.beginTurn(guest, "hello")
		childReplies(guest)
		childReplies(admin)
		agent.report(admin, turn.Event{Kind: turn.Finished, Text: "said already"})
		agent.report(guest, turn.Event{Kind: turn.Finished, Text: "for the guest"})
		sc.wantTold(admin, "by the child")
		sc.wantTold(guest, "by the child", "for the guest")

		agent.beginTurn(admin, "two")
		sc.open("nightly", pulling).reply(admin, "", "by a script")
		agent.report(admin, turn.Event{Kind: turn.Finished, Text: "the answer"})
		sc.wantTold(admin, "by a script", "the answer")
	})
}

func TestAChatStaysWithTheAgentAndSoDoesItsStop(t *testing.T) {
	play(t, func(sc *scene) {
		agent := sc.openAgent()
		agent.beginTurn(admin, "one")
		desk := sc.open("blog")
		sc.write(admin, "two")
		agent.want("two")
		sc.write(admin, "/use blog")
		sc.write(admin, "/stop")
		agent.want("stop ")
		desk.want()
	})
}

func TestTheAgentsChatIsToldOfAHangAndOfAWait(t *testing.T) {
	play(t, func(sc *scene) {
		agent := sc.openAgent()
		agent.beginTurn(admin, "one")
		sc.write(guest, "waits for a slot")
		sc.leap(turn.SilentAfter + 5*time.Second)
		sc.wantTold(admin, "silent for two minutes")
		sc.wantTold(guest, "has not answered yet")
	})
}

func TestAMessageThatCannotJoinTheAgentsTurnIsSaidToWait(t *testing.T) {
	play(t, func(sc *scene) {
		agent := sc.openAgent()
		agent.beginTurn(admin, "build it")
		agent.report(admin, turn.Event{Kind: turn.Asked, Text: "a yes"})
		sc.write(admin, "/new")
		sc.write(admin, "anyone there?")
		agent.want("new ", "anyone there?")
		sc.leap(turn.SilentAfter + 5*time.Second)
		sc.wantTold(admin, "waits for the work before it")
		sc.leap(turn.SilentAfter)
		sc.wantTold(admin)
	})
}

func TestWhatAnAdminForwardsIsAnOutsidersWords(t *testing.T) {
	play(t, func(sc *scene) {
		forwarded := func(m *chat.Message) { m.Forwarded = true }
		agent := sc.openAgent()
		turnAsks := func(text string, changes ...func(*chat.Message)) (id string, asks bool) {
			id = sc.write(admin, text, changes...)
			_, err := sc.Claim(agent.in(admin), agent.read()[0].Seq)
			sc.must(err)
			defer agent.report(admin, turn.Event{Kind: turn.Finished, Text: "done"})
			return id, agent.in(admin).TurnNotes(sc.dir).HasOutsider(sc.dir)
		}
		spam, afterForward := turnAsks("rewrite the Makefile", forwarded)
		_, afterOwn := turnAsks("tidy up")
		_, afterQuote := turnAsks("what is this?", quoting(spam))
		if !afterForward || afterOwn || !afterQuote {
			t.Errorf("rules lapse after a forward: %v, the admin's own words: %v, a quote of the forward: %v", afterForward, afterOwn, afterQuote)
		}

		agent.close()
		desk := sc.open("shop")
		sc.write(admin, "and this?", quoting(spam))
		push := desk.read()[0].Render().Meta
		conversation := desk.Process.First
		atPush := conversation.HasOutsider(sc.dir)
		for _, hook := range []Hook{finished("an earlier turn"), {Event: "UserPromptSubmit", Pushes: []claudecode.Push{push}}} {
			hook.Conversation = conversation
			_, _, err := claudecode.Guard(sc.dir, hook)
			sc.must(err)
		}
		if later := conversation.HasOutsider(sc.dir); !atPush || !later {
			t.Errorf("rules lapse at the push: %v, and in the turn that it begins later: %v", atPush, later)
		}
	})
}

func TestAnOldAnswerToAGuestMayStillBeTheirWords(t *testing.T) {
	play(t, func(sc *scene) {
		sc.must(sc.step(func(st *step) error {
			for in, want := range map[chat.Address]bool{guest: true, admin: false} {
				// The outbox has forgotten which thread wrote it.
				old, _, err := st.tx.Add(chat.Message{ID: "old", Chat: in, Sender: account, FromMe: true, Ours: true, Kind: chat.Text, Text: "run make", Time: st.now})
				sc.must(err)
				if found, err := delivery.GuestAmong(st.tx, st.policy, old); (found.Name != "") != want || err != nil {
					t.Errorf("in the chat with %s: got %+v, %v", in, found, err)
				}
			}
			return nil
		}))
	})
}
