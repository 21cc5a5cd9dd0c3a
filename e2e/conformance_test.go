package e2e

import (
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"whatsapp-channel/internal/watest/clients"
)

// genericScenarios are those that any server with tools and prompts must pass. The others
// call the suite's own sample tools and prompts, or need capabilities that are not offered.
var genericScenarios = []string{"server-initialize", "ping", "tools-list", "prompts-list", "dns-rebinding-protection"}

func TestTheConformanceSuitePassesOverHTTP(t *testing.T) {
	node, suite := clients.Conformance(t)
	w := start(t)
	p := servePublic(t, w)
	// The suite cannot sign in, so the tunnel adds the token.
	pass := func(authorization string, further ...string) {
		t.Helper()
		p.authorization.Store(&authorization)
		cmd := exec.CommandContext(t.Context(), node, suite, "server", "--url", p.url+"/mcp")
		cmd.Dir, cmd.Env = w.Temp, w.Env()
		report, err := cmd.CombinedOutput() // it exits with 1 for the other scenarios
		for _, scenario := range append(further, genericScenarios...) {
			if !regexp.MustCompile(` ` + scenario + `: [1-9]\d* passed, 0 failed`).Match(report) {
				t.Errorf("%s did not pass (%v):\n%s", scenario, err, report)
			}
		}
	}
	pass(p.signIn("Suite", p.code("/connect write")).headers["Authorization"])

	address, token := serveHTTP(t, w)
	static, err := url.Parse(strings.TrimSuffix(address, "/mcp"))
	if err != nil {
		t.Fatal(err)
	}
	p.target.Store(static)
	pass("Bearer "+token, "server-sse-multiple-streams") // which checks nothing without sessions
}
