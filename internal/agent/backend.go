package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
)

// The back ends, by the names of their programs.
const (
	claudeName = "claude"
	codexName  = "codex"
)

// ourServer is this program's name among a child's MCP servers.
const ourServer = "whatsapp"

// A Backend is the coding agent that does the work.
type Backend struct {
	Name     string
	command  []string
	dir      config.Dir
	settings config.Agent
}

// Find returns the named back end, if it is installed and fit for use.
func Find(ctx context.Context, dir config.Dir, name string) (*Backend, error) {
	b, err := Locate(dir, name)
	if err != nil {
		return nil, err
	}
	return b, b.Check(ctx)
}

// Locate returns the named back end if it is installed, and does not run it. With no
// name it takes the one that config.json names, else the first that is installed.
func Locate(dir config.Dir, name string) (*Backend, error) {
	settings, err := config.LoadSettings(dir)
	if err != nil {
		return nil, err
	}
	named := namedIn(settings.Agent.Command)
	b := &Backend{Name: cmp.Or(name, named, claudeName), dir: dir, settings: settings.Agent}
	if name == "" && len(b.settings.Command) == 0 && !installed(claudeName) && installed(codexName) {
		b.Name = codexName
	}
	if b.Name != claudeName && b.Name != codexName {
		return nil, chat.Invalid.Errorf("there is no agent %q. It is claude or codex", name)
	}
	if named != "" && named != b.Name {
		return nil, chat.Invalid.Errorf("agent.command in %s runs %s, not %s. Change or remove it", dir.Config(), named, b.Name)
	}
	b.command = slices.Clone(b.settings.Command)
	if len(b.command) == 0 {
		b.command = []string{b.Name}
	}
	if b.command[0], err = config.FindProgram(b.command[0]); err != nil {
		return nil, chat.NotFound.Errorf("cannot find %s: %v. Install it, or give its path as agent.command in %s", b.Name, err, dir.Config())
	}
	return b, nil
}

// Check says why the back end is unfit for use, if it is. It may run the program.
func (b *Backend) Check(ctx context.Context) error {
	if b.Name != claudeName {
		return nil
	}
	return checkClaude(ctx, b.command)
}

// namedIn returns the first back end that a command names, or "".
func namedIn(command []string) string {
	for _, word := range command {
		for _, name := range []string{claudeName, codexName} {
			if strings.HasPrefix(filepath.Base(word), name) {
				return name
			}
		}
	}
	return ""
}

func installed(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

// Root returns the folder of a chat that has chosen none.
func (b *Backend) Root() (string, error) {
	root, err := b.findRoot(cmp.Or(b.settings.Root, "."), "")
	if err != nil {
		return "", chat.Invalid.Errorf("the agent cannot work there: %v. Start it in a project's folder, or set agent.root in %s", err, b.dir.Config())
	}
	return root, nil
}

// findRoot is findFolder for a folder in which a model is to have tools.
func (b *Backend) findRoot(path, base string) (string, error) {
	folder, err := findFolder(path, base)
	if err != nil {
		return "", err
	}
	return folder, access.CheckRoot(b.dir, folder)
}

// servesGuests is false for Codex, which gives every thread the user's AGENTS.md,
// and has no one switch that turns off all tools, those of later versions included.
func (b *Backend) servesGuests() bool { return b.Name == claudeName }

// A childSpec is what a child is started for: one thread.
type childSpec struct {
	thread       string // to resume; empty for a new one
	fork         bool   // go on in a copy of the thread
	model        string
	mode         mode
	instructions string
	folder       string // empty for conversation only, with no tools and no files
	turn         string // the value of holder.TurnEnv
	unsaved      bool   // the thread is not kept
}

// A child is a running back end. After any error it is good only for close.
type child interface {
	// run takes one turn and returns its last words.
	run(ctx context.Context, prompt string, s supervisor) (string, error)
	compact(ctx context.Context) error
	alive() bool
	close()
}

// errThreadGone means that a thread could not be resumed, and so nothing ran.
var errThreadGone = errors.New("the conversation no longer exists")

// A supervisor is who a child turns to during a turn. Calls of report and decide
// may come from any goroutine.
type supervisor interface {
	began(thread string) error
	report(ctx context.Context, e turn.Event)
	decide(ctx context.Context, call relay.ToolCall) relay.Decision
	// arrivals signals that there may be additions.
	arrivals() <-chan struct{}
	// additions claims the messages that are to join the turn. Any that has not been
	// reported as read by its end gets a turn of its own.
	additions(ctx context.Context) []addition
	read(id string)
}

// unanswered is the decision on a call that no admin has decided.
var unanswered = relay.Decision{Behavior: "deny", Message: "No admin allowed this. Do not try another way."}

// unattended supervises a turn that nobody is there for: it allows nothing.
type unattended struct{}

func (unattended) arrivals() <-chan struct{}                             { return nil }
func (unattended) additions(context.Context) []addition                  { return nil }
func (unattended) read(string)                                           {}
func (unattended) began(string) error                                    { return nil }
func (unattended) report(context.Context, turn.Event)                    {}
func (unattended) decide(context.Context, relay.ToolCall) relay.Decision { return unanswered }

func (b *Backend) start(ctx context.Context, spec childSpec) (child, error) {
	if b.Name == codexName {
		return startCodex(ctx, b, spec)
	}
	return startClaude(b, spec)
}

// launch starts the program in a childSpec's folder. Without one it starts at the top
// of the disk: a model is told where it is, and that path names no user or project.
func (b *Backend) launch(spec childSpec, args, env []string) (*process, error) {
	folder := filepath.VolumeName(string(b.dir)) + string(filepath.Separator)
	if spec.folder != "" { // it comes from a record, and may have gone or become a link
		var err error
		if folder, err = b.findRoot(spec.folder, ""); err != nil {
			return nil, fmt.Errorf("%w. Choose another with /root PATH", err)
		}
	}
	cmd := exec.Command(b.command[0], slices.Concat(b.command[1:], args)...)
	cmd.Dir = folder
	cmd.Env = slices.Concat(cmd.Environ(), env, []string{holder.TurnEnv + "=" + cmp.Or(spec.turn, "none")})
	return startProcess(cmd)
}

// server describes this program as a child's MCP server, in the keys that both
// back ends use.
func (b *Backend) server(spec childSpec) (object, error) {
	self, err := os.Executable()
	return object{
		"command": self, "args": []string{"--state-dir", string(b.dir)},
		"env": object{holder.TurnEnv: spec.turn, "CLAUDE_PROJECT_DIR": spec.folder},
	}, err
}

// Ask puts one prompt to a model that has no tools, and keeps no thread.
func (b *Backend) Ask(ctx context.Context, prompt string) (string, error) {
	c, err := b.start(ctx, childSpec{model: b.settings.Model, instructions: readerInstructions, unsaved: true})
	if err != nil {
		return "", err
	}
	defer c.close()
	return c.run(ctx, prompt, unattended{})
}
