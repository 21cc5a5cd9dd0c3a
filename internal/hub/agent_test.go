package hub

import (
	"testing"
	"time"

	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

func (sc *scene) openAgent() *client {
	return sc.open("", func(p *Profile) { p.Kind, p.Project, p.Host = Agent, AgentProject, "" })
}

// beginTurn has the admin write, and the agent begin on it.
func (c *client) beginTurn(text string) store.Peer {
	c.sc.t.Helper()
	c.sc.write(admin, text)
	in := c.sc.peer(admin)
	_, err := c.sc.BeginTurn(c.caller(), in, c.want(text)[0].Seq)
	c.sc.must(err)
	return in
}

func TestTheAgentShowsProgressButNotOverAPrompt(t *testing.T) {
	play(t, func(sc *scene) {
		agent := sc.openAgent()
		in := agent.beginTurn("build it")
		call := relay.ToolCall{Code: "abcde", Tool: "Bash", Input: []byte(`{"command": "make all"}`)}
		sc.must(sc.Progress(agent.caller(), in, call.Tool, call.Input))
		allowed := make(chan bool, 1)
		go func() {
			yes, _ := sc.Approve(sc.t.Context(), agent.caller(), in, call)
			allowed <- yes
		}()
		sc.pass(2 * progressAfter)
		sc.wantTold(admin, "Permission request")

		if sc.write(admin, "yes abcde"); !<-allowed {
			sc.t.Fatal("the yes did not count")
		}
		sc.told(admin) // the tick, and the prompt's edit
		sc.pass(progressAfter + time.Second)
		sc.wantTold(admin, "⏳ Bash: make")
		sc.must(sc.EndTurn(agent.caller(), in, Ending{Answer: "built"}))
		sc.wantTold(admin, "Done in 31s", "built")
	})
}

func TestOnlyItsOwnChildAnswersForTheAgent(t *testing.T) {
	play(t, func(sc *scene) {
		agent := sc.openAgent()
		in := agent.beginTurn("one")
		sc.open("", pulling, func(p *Profile) { p.Project = AgentProject }).reply(admin, "", "by the child")
		sc.must(sc.EndTurn(agent.caller(), in, Ending{Answer: "said already"}))
		sc.wantTold(admin, "by the child")

		agent.beginTurn("two")
		sc.open("nightly", pulling).reply(admin, "", "by a script")
		sc.must(sc.EndTurn(agent.caller(), in, Ending{Answer: "the answer"}))
		sc.wantTold(admin, "by a script", "the answer")
	})
}
