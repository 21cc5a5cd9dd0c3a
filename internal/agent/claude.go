package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
	"uuid"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/relay"
)

// versionTime allows for a launcher that first has to fetch the program.
const versionTime = time.Minute

// checkClaude refuses a version before client_composed. It would ignore that
// mark, and so attach any file that a message names with @, and run its /commands.
func checkClaude(ctx context.Context, command []string) error {
	ctx, cancel := context.WithTimeout(ctx, versionTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], []string{"--version"})...)
	cmd.WaitDelay = grace
	out, err := cmd.Output()
	version := make([]int, 3)
	if err == nil {
		_, err = fmt.Sscanf(string(out), "%d.%d.%d", &version[0], &version[1], &version[2])
	}
	if err != nil {
		return chat.Unavailable.Errorf("%s --version gave no version of Claude Code: %v. Check agent.command in config.json", command[0], err)
	}
	if slices.Compare(version, []int{2, 1, 248}) < 0 {
		return chat.Unavailable.Errorf("Claude Code %s would treat @paths and /commands in a chat's text as orders. "+
			"2.1.248 or later is needed. Run: claude update", markup.Line(strings.Fields(string(out))[0], 20))
	}
	return nil
}

// claude is Claude Code, speaking stream-json.
type claude struct {
	*process
	guard guard
}

// ownTurnTools wake a model later, as a workflow does when it ends, or wake another session.
const ownTurnTools = "Monitor,ScheduleWakeup,CronCreate,RemoteTrigger,SendMessage,Workflow"

func startClaude(b *Backend, spec childSpec) (child, error) {
	args := []string{
		"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--replay-user-messages",
		"--strict-mcp-config", "--permission-mode", spec.mode.forClaude(), "--permission-prompt-tool", "stdio",
	}
	// Its timers, its inbox and ownTurnTools would begin turns that no message has asked for and no chat hears of.
	env := []string{"CLAUDE_CODE_DISABLE_CRON=1"}
	settings := object{"crossSessionInbound": "refuse"}
	settings["useAutoModeDuringPlan"] = false // or a classifier would answer in an admin's place
	if spec.folder == "" {
		args = append(args, "--safe-mode", "--tools", "", "--disable-slash-commands", "--system-prompt", spec.instructions)
		env = append(env, "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "CLAUDE_CODE_DISABLE_ATTACHMENTS=1")
	} else {
		server, err := b.server(spec)
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(b.dir.Inbox(), 0o700); err != nil {
			return nil, err
		}
		servers, err := b.claudeServers()
		if err != nil {
			return nil, err
		}
		args = append(args, servers...)
		args = append(args, "--append-system-prompt", spec.instructions, "--add-dir", b.dir.Inbox(),
			"--mcp-config", string(config.Encode(object{"mcpServers": object{ourServer: server}})),
			"--disallowedTools", toolName(ourServer, ops.Wait.Name)+","+ownTurnTools)
		// This overrules the allow rule that setup writes, so that needsNoApproval decides.
		settings["permissions"] = object{"ask": []string{toolName(ourServer, ops.Ask.Name)}}
	}
	args = append(args, "--settings", string(config.Encode(settings)))
	if spec.thread != "" {
		args = append(args, "--resume="+spec.thread)
		if spec.fork {
			args = append(args, "--fork-session")
		}
	}
	if spec.model != "" {
		args = append(args, "--model="+spec.model)
	}
	if spec.unsaved {
		args = append(args, "--no-session-persistence")
		env = append(env, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1") // the child closes with its one turn
	}
	p, err := b.launch(spec, args, env)
	if err != nil {
		return nil, err
	}
	if spec.folder != "" {
		p.send(object{"type": "control_request", "request_id": guardID, "request": guardRequest})
	}
	c := claude{p, guard{b.dir, spec.folder}}
	p.onLine = c.observe
	return c, nil
}

// A claudeLine has the fields that we use of every kind of line.
type claudeLine struct {
	Type, Subtype, UUID string
	Session             string `json:"session_id"`
	Subagent            string `json:"parent_tool_use_id"`
	Message             struct {
		Content []struct {
			Type, ID, Name, Text string
			Input                json.RawMessage
			UseID                string `json:"tool_use_id"`
		}
	}
	RequestID string `json:"request_id"`
	Request   struct {
		Subtype  string
		Callback string `json:"callback_id"`
		Tool     string `json:"tool_name"`
		Input    json.RawMessage
	}
	Response struct {
		RequestID string `json:"request_id"`
		Error     string
	}
	Origin  struct{ Kind string }
	IsError bool `json:"is_error"`
	Result  string
	Errors  []string
}

func (c claude) run(ctx context.Context, prompt string, s supervisor) (string, error) {
	return c.turn(ctx, prompt, true, s)
}

func (c claude) compact(ctx context.Context) error {
	_, err := c.turn(ctx, "/compact", false, unattended{})
	return err
}

// turn sends one message. One that is literal is not searched for commands and paths.
// With no text it follows a turn that Claude Code has begun. It lasts as long as any subagent.
func (c claude) turn(ctx context.Context, text string, literal bool, s supervisor) (answer string, err error) {
	var open requests
	defer open.withdrawAll()
	var lastHook struct {
		Folder string `json:"cwd"`
	}
	id, steps := uuid.NewV4().String(), newSteps(s)
	heard := !literal           // until our message is echoed, a result belongs to something else
	unread := map[string]bool{} // the additions that have not been echoed
	if text != "" {
		c.say(id, text, literal)
	}
	interrupt := func() {
		c.send(object{"type": "control_request", "request_id": uuid.NewV4().String(), "request": object{"subtype": "interrupt", "cancel_queued": true}})
	}
	err = c.follow(ctx, interrupt, func(data []byte) (bool, error) {
		var line claudeLine
		_ = json.Unmarshal(data, &line) // other kinds of line use these names for other things
		switch line.Type {
		case "system":
			if line.Subtype == "init" {
				return false, s.began(line.Session)
			}
		case "user":
			heard = heard || line.UUID == id
			delete(unread, line.UUID)
			s.read(line.UUID)
			fallthrough
		case "assistant":
			for _, block := range line.Message.Content {
				switch {
				case block.Type == "tool_use":
					steps.toolStarted(ctx, block.ID, block.Name, block.Input)
				case block.Type == "tool_result":
					steps.toolEnded(ctx, block.UseID)
				case block.Type == "text" && line.Type == "assistant" && line.Subagent == "":
					steps.wrote(block.Text)
				}
			}
		case "control_request":
			if line.Request.Callback == stepID { // until this moment a message can still be edited, or outlast a restart
				for _, added := range s.additions(ctx) {
					unread[added.id] = true
					c.say(added.id, added.text, true)
				}
			}
			if line.Request.Subtype == "hook_callback" {
				_ = json.Unmarshal(line.Request.Input, &lastHook) // the guard refuses what does not fit
			}
			folder := lastHook.Folder // a request for permission does not say where the shell has got to
			open.open(ctx, line.RequestID, func(ctx context.Context) { c.respond(ctx, line, folder, s) })
		case "control_response":
			if line.Response.RequestID == guardID && line.Response.Error != "" {
				return true, errors.New("claude would not let its tool calls be checked: " + line.Response.Error)
			}
		case "control_cancel_request":
			open.withdraw(line.RequestID)
		case "result":
			if heard || line.Origin.Kind == "task-notification" { // a task, or an addition that just misses the turn, has a result of its own
				answer = strings.TrimSpace(answer + "\n\n" + line.Result)
			}
			return heard && len(unread) == 0 && !c.background.subagents || ctx.Err() != nil, line.failure()
		}
		return false, nil
	})
	return answer, err
}

func (c claude) say(id, text string, literal bool) {
	c.send(object{"type": "user", "uuid": id, "client_composed": literal, "message": object{"role": "user", "content": text}})
}

func (line claudeLine) failure() error {
	text := cmp.Or(line.Result, strings.Join(line.Errors, "; "), line.Subtype)
	switch {
	case !line.IsError:
		return nil
	case line.Result == "" && strings.HasPrefix(text, "No conversation found"):
		return errThreadGone
	case strings.Contains(text, "/login"):
		return fmt.Errorf("%s. Do that at the computer: claude auth login", text)
	}
	return errors.New(text)
}

func (c claude) respond(ctx context.Context, line claudeLine, folder string, s supervisor) {
	response := object{"request_id": line.RequestID, "subtype": "success"}
	request := line.Request
	switch {
	case request.Callback == stepID:
		response["response"] = object{}
	case request.Subtype == "hook_callback":
		response["response"] = c.guard.decide(request.Input)
	case request.Subtype != "can_use_tool":
		response["subtype"], response["error"] = "error", "not supported over WhatsApp"
	default:
		response["response"] = s.decide(ctx, relay.ToolCall{Tool: request.Tool, Input: request.Input, Folder: folder})
	}
	if ctx.Err() == nil {
		c.send(object{"type": "control_response", "response": response})
	}
}

// toolName is what Claude Code calls an MCP server's tool. We use it for both back ends.
func toolName(server, tool string) string { return "mcp__" + server + "__" + tool }
