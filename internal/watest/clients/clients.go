// Package clients runs the real claude and codex inside a watest.World, against
// a scripted model on loopback:
//
//	model := clients.NewModel(t, func(r clients.Request) clients.Reply { return clients.Say("pong") })
//	claude := clients.Install(t, w, model, clients.Claude)
//	w.Launch(claude.Command("-p", "ping")).WaitFor("pong")
//
// The programs are the project's own npm copies, found in the folder that
// WATEST_TOOLS names, else in .tools, and never on PATH. Without them a test
// skips, or fails if CI is "true". They get the World's fresh home folder, a
// dummy key, and the World's proxy for every address but the model's, so nothing
// that they send can leave the machine.
package clients

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/watest"
)

// A Kind is one of the real programs, by its name.
type Kind string

// The programs.
const (
	Claude Kind = "claude"
	Codex  Kind = "codex"
)

// Path returns the native binary, which starts faster than npm's launcher. Call
// it first in a test, to skip before a World is made.
func (k Kind) Path(t watest.TB) string {
	t.Helper()
	if k == Codex {
		return locate(t, "@openai/codex-*/vendor/*/bin/codex")
	}
	return locate(t, "@anthropic-ai/claude-code-*/claude")
}

// SDK returns node, and the folder whose node_modules holds the TypeScript MCP
// SDK: a script that node runs from there with --eval can import it.
func SDK(t testing.TB) (node, dir string) {
	t.Helper()
	locate(t, "@modelcontextprotocol/sdk/package.json")
	return findNode(t), tools(t)
}

// Conformance returns node, and the script of the MCP conformance suite.
func Conformance(t testing.TB) (node, script string) {
	t.Helper()
	script = locate(t, "@modelcontextprotocol/conformance/dist/index.js")
	return findNode(t), script
}

func findNode(t testing.TB) string {
	t.Helper()
	node, err := exec.LookPath("node")
	if err != nil {
		missing(t, "node")
	}
	return node
}

func tools(t watest.TB) string {
	t.Helper()
	dir := os.Getenv("WATEST_TOOLS")
	if dir == "" {
		root, err := watest.Root()
		if err != nil {
			t.Fatalf("%v", err)
		}
		dir = filepath.Join(root, ".tools")
	}
	return dir
}

func locate(t watest.TB, pattern string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		watest.Skip(t, "the real clients are started by a shell script")
	}
	pattern = filepath.Join(tools(t), "node_modules", pattern)
	found, _ := filepath.Glob(pattern) // a folder whose name is no pattern has no match
	if len(found) == 0 {
		missing(t, pattern)
	}
	return found[0]
}

func missing(t watest.TB, what string) {
	t.Helper()
	why := what + " is not installed. Run .ci/run, or set WATEST_TOOLS to a folder with the npm packages"
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s", why)
	}
	watest.Skip(t, why)
}

// A Client is a real program, installed in a World.
type Client struct {
	Path string // on the World's PATH
	w    *watest.World
}

const (
	apiKey = "scripted-key"

	// codexPatience allows for the several sandboxes that Codex builds, one after
	// another, for each step. On a busy machine that takes seconds.
	codexPatience = time.Minute

	// launcher makes the one exception to the World's proxy, which refuses all
	// but WhatsApp's hosts.
	launcher = "#!/bin/sh\nNO_PROXY=%[1]s no_proxy=%[1]s exec '%[2]s' \"$@\"\n"

	codexConfig = `model = "scripted"
model_provider = "scripted"
features.plugins = false # it would try to fetch them at every start

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
`
)

// Install puts a program on the World's PATH, and points it at the model for all
// processes that start later.
func Install(t watest.TB, w *watest.World, model *Model, kind Kind) Client {
	t.Helper()
	c := Client{filepath.Join(w.Bin, string(kind)), w}
	script := fmt.Sprintf(launcher, "127.0.0.1", strings.ReplaceAll(kind.Path(t), "'", `'\''`))
	err := watest.WriteProgram(c.Path, script)
	if kind == Claude {
		w.Setenv("ANTHROPIC_BASE_URL", model.URL)
		w.Setenv("ANTHROPIC_API_KEY", apiKey)
		w.Setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
		w.Setenv("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1") // it would try ssh, which heeds no proxy
		w.Setenv("CLAUDE_CODE_MAX_RETRIES", "0")
	} else {
		w.Patience = max(w.Patience, codexPatience)
		home := filepath.Join(w.Home, ".codex")
		w.Setenv("SCRIPTED_API_KEY", apiKey)
		err = errors.Join(err, os.MkdirAll(home, 0o700),
			os.WriteFile(filepath.Join(home, "config.toml"), fmt.Appendf(nil, codexConfig, model.URL), 0o600))
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

// Command returns the program with these arguments, for World.Launch.
func (c Client) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.Path, args...)
	cmd.Dir, cmd.Env = c.w.Home, c.w.Env()
	return cmd
}
