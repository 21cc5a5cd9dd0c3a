package clients_test

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/watest"
	"whatsapp-channel/internal/watest/clients"
)

func TestClientsFollowTheScript(t *testing.T) {
	for kind, args := range map[clients.Kind][]string{clients.Claude: {"-p"}, clients.Codex: {"exec", "--skip-git-repo-check"}} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			kind.Path(t)
			w := watest.Start(t, watest.Unpaired())
			model := clients.NewModel(t, func(r clients.Request) clients.Reply {
				switch {
				case strings.Contains(r.Text, "please fail"):
					return clients.Fail(400, "out of cheese")
				case len(r.Results) == 0:
					return clients.Use("no_such_tool", nil)
				}
				return clients.Say("pong")
			})
			client := clients.Install(t, w, model, kind)
			w.Launch(client.Command(append(args, "ping me")...)).WaitFor("pong")
			w.Launch(client.Command(append(args, "please fail")...)).WaitFor("out of cheese")
			asked := model.Requests("ping me")
			if len(asked) != 2 || len(asked[0].Tools) == 0 || !strings.Contains(asked[1].Results[0], "no_such_tool") {
				t.Errorf("the model was asked %+v", asked)
			}
		})
	}
}
