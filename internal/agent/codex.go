package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
	"uuid"

	"whatsapp-channel/internal/ops"
)

// setupTime bounds each step of starting a thread, which waits for MCP servers.
const setupTime = 2 * time.Minute

// codex is a Codex app server with one thread. It speaks JSON-RPC.
type codex struct {
	*process
	thread  string
	mode    any // each turn's collaborationMode
	calls   int
	results []object // of background commands, for the next turn
}

// A codexLine is a response, a notification or a request.
type codexLine struct {
	ID     json.RawMessage
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *struct{ Message string }
}

func startCodex(ctx context.Context, b *Backend, spec childSpec) (child, error) {
	p, err := b.launch(spec, []string{"app-server"}, nil)
	if err != nil {
		return nil, err
	}
	c := &codex{process: p}
	p.onLine = c.observe
	if err := c.openThread(ctx, b, spec); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *codex) initialize(ctx context.Context) error {
	hello := object{"clientInfo": object{"name": "whatsapp-channel", "version": "1"}, "capabilities": object{"experimentalApi": true}}
	if err := c.call(ctx, "initialize", hello, new(object)); err != nil {
		return err
	}
	c.send(object{"method": "initialized"})
	return nil
}

func (c *codex) openThread(ctx context.Context, b *Backend, spec childSpec) error {
	if err := c.initialize(ctx); err != nil {
		return err
	}

	// Whatever the user has set for the terminal, a change needs a phone's yes.
	params := object{"approvalPolicy": "on-request", "approvalsReviewer": "user"}
	if spec.folder == "" {
		settings, err := c.withoutTools(ctx)
		if err != nil {
			return err
		}
		params["sandbox"] = "read-only"
		params["config"], params["environments"], params["baseInstructions"] = settings, []any{}, spec.instructions
	} else {
		server, err := b.server(spec)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(b.dir.Inbox(), 0o700); err != nil {
			return err
		}
		profile, err := readOnlyProfile(b.dir)
		if err != nil {
			return err
		}
		server["enabled"], server["required"], server["disabled_tools"] = true, true, []string{ops.Wait.Name}
		settings := object{
			"mcp_servers." + ourServer:                 server,
			"permissions." + codexProfile:              profile,
			"features.exec_permission_approvals":       true,  // the one way for a command to ask for the network
			"features.goals":                           false, // a goal would begin turns that no message has asked for
			"features.default_mode_request_user_input": true,  // else it can ask questions only while it plans
		}
		b.addCodexServers(settings)
		params["config"], params["permissions"] = settings, codexProfile
		params["cwd"], params["developerInstructions"] = spec.folder, spec.instructions+codexInstructions
	}
	if spec.model != "" {
		params["model"] = spec.model
	}
	method := "thread/start"
	if spec.thread != "" {
		method = "thread/resume"
		if spec.fork {
			method = "thread/fork"
		}
		params["threadId"] = spec.thread
		params["excludeTurns"] = true
	} else {
		params["ephemeral"] = spec.unsaved
	}
	var opened struct {
		Thread                 struct{ ID string }
		Model, ReasoningEffort string
	}
	err := c.call(ctx, method, params, &opened)
	if err != nil && strings.HasPrefix(err.Error(), "no rollout found") {
		return errThreadGone
	}
	c.thread = opened.Thread.ID
	c.mode = spec.mode.forCodex(opened.Model, opened.ReasoningEffort)
	return err
}

// withoutTools returns the settings that turn off each source of tools.
func (c *codex) withoutTools(ctx context.Context) (object, error) {
	settings := object{"web_search": "disabled", "tools.experimental_request_user_input.enabled": false, "skills.include_instructions": false}
	for _, feature := range []string{"shell_tool", "view_image", "multi_agent", "goals", "apps", "plugins", "sleep_tool", "image_generation"} {
		settings["features."+feature] = false
	}
	var current struct {
		Config struct {
			Servers object `json:"mcp_servers"`
		}
	}
	err := c.call(ctx, "config/read", object{}, &current)
	servers := object{}
	for name := range current.Config.Servers {
		servers[name] = object{"enabled": false}
	}
	settings["mcp_servers"] = servers
	return settings, err
}

func (c *codex) request(method string, params object) (id string) {
	c.calls++
	c.send(object{"id": c.calls, "method": method, "params": params})
	return fmt.Sprint(c.calls)
}

// call makes a request outside a turn, and waits for its result.
func (c *codex) call(ctx context.Context, method string, params object, result any) error {
	bounded, cancel := context.WithTimeout(ctx, setupTime)
	defer cancel()
	id := c.request(method, params)
	err := c.follow(bounded, nil, func(data []byte) (bool, error) {
		var line codexLine
		switch {
		case json.Unmarshal(data, &line) != nil || line.Method != "" || string(line.ID) != id:
			return false, nil
		case line.Error != nil:
			return true, errors.New(line.Error.Message)
		}
		return true, json.Unmarshal(line.Result, result)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("codex did not answer %s in %v", method, setupTime)
	}
	return err
}

// skillMention matches $name and [$name](path), which Codex takes for orders to load
// a skill. In a prompt's JSON an escaped $ means the same to the model. A price names
// no skill, and has to stay a price in the plain text of a chat to be summarised.
var skillMention = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$([\w:-]*[A-Za-z\]])`) })

func (c *codex) run(ctx context.Context, prompt string, s supervisor) (string, error) {
	if err := s.began(c.thread); err != nil {
		return "", err
	}
	return c.turn(ctx, c.request("turn/start", object{"threadId": c.thread, "collaborationMode": c.mode, "input": codexInput(prompt)}), s)
}

// steer adds words to a running turn. It may be called from any goroutine.
func (c *codex) steer(turn string, added addition) {
	params := object{"threadId": c.thread, "expectedTurnId": turn, "clientUserMessageId": added.id, "input": codexInput(added.text)}
	c.send(object{"id": added.id, "method": "turn/steer", "params": params})
}

func codexInput(text string) []object {
	return []object{{"type": "text", "text": skillMention().ReplaceAllString(text, `\u0024$1`)}}
}

func (c *codex) compact(ctx context.Context) error {
	_, err := c.turn(ctx, c.request("thread/compact/start", object{"threadId": c.thread}), unattended{})
	return err
}

// codexNotification has the fields that we use of every notification.
type codexNotification struct {
	ThreadID  string
	RequestID json.RawMessage
	Item      codexItem
	WillRetry bool
	Error     struct{ Message string }
	Turn      struct {
		ID, Status string
		Error      struct{ Message string }
	}
}

// mostRetries ends a turn for which Codex would try to reach its API for ever.
const mostRetries = 10

// turn follows the turn that a request sets off.
func (c *codex) turn(ctx context.Context, request string, s supervisor) (_ string, err error) {
	var open requests
	defer open.withdrawAll()
	var turn string
	var retries int
	running, steps := map[string]codexItem{}, newSteps(s)
	interrupt := func() { c.request("turn/interrupt", object{"threadId": c.thread, "turnId": turn}) }
	steer := func() {
		if turn == "" {
			return
		}
		for _, added := range s.additions(ctx) {
			c.steer(turn, added)
		}
	}
	// An addition that comes as the turn ends may be put in the thread, and get no answer.
	var unanswered []string
	markRead := func() {
		for _, id := range unanswered {
			s.read(id)
		}
		unanswered = nil
	}
	err = c.followAnd(ctx, s.arrivals(), steer, interrupt, func(data []byte) (bool, error) {
		var line codexLine
		var notification codexNotification
		_ = json.Unmarshal(data, &line) // other kinds of line use these names for other things
		_ = json.Unmarshal(line.Params, &notification)
		ours := notification.ThreadID == c.thread // and not a subagent's
		switch {
		case line.Method == "" && string(line.ID) == request && line.Error != nil:
			return true, errors.New(line.Error.Message)
		case line.Method != "" && line.ID != nil:
			steered := turn
			answer := decision(line, running, func(reason string) { c.steer(steered, addition{uuid.NewV4().String(), reason}) })
			open.open(ctx, string(line.ID), func(ctx context.Context) { c.respond(ctx, line.ID, answer(ctx, s)) })
		case line.Method == "serverRequest/resolved":
			open.withdraw(string(notification.RequestID))
		case line.Method == "item/started":
			running[notification.Item.ID] = notification.Item
			retries = 0
			switch {
			case !ours || ctx.Err() != nil:
			case notification.Item.Type == "userMessage":
				unanswered = append(unanswered, notification.Item.ClientID)
			default:
				markRead()
			}
			if tool, input := notification.Item.call(); tool != "" {
				steps.toolStarted(ctx, notification.Item.ID, tool, input)
			}
		case line.Method == "item/completed":
			delete(running, notification.Item.ID)
			steps.toolEnded(ctx, notification.Item.ID)
			if ours && (notification.Item.Type == "agentMessage" || notification.Item.Type == "plan") {
				steps.wrote(notification.Item.Text)
			}
		case line.Method == "error" && ours && notification.WillRetry:
			retries++
			if retries > mostRetries {
				return true, errors.New("codex cannot reach its model: " + notification.Error.Message)
			}
		case line.Method == "turn/started" && ours:
			turn = notification.Turn.ID
			steer()
		case line.Method == "turn/completed" && ours && notification.Turn.ID == turn:
			if notification.Turn.Status != "completed" {
				return true, errors.New(cmp.Or(notification.Turn.Error.Message, "the turn was "+notification.Turn.Status))
			}
			return true, nil
		}
		return false, nil
	})
	if err != nil { // the model was at work on them
		markRead()
	}
	c.leaveRunning(running)
	return steps.text, err
}

func (c *codex) respond(ctx context.Context, id json.RawMessage, result object) {
	switch {
	case ctx.Err() != nil:
	case result == nil:
		c.send(object{"id": id, "error": object{"code": -32601, "message": "not supported over WhatsApp"}})
	default:
		c.send(object{"id": id, "result": result})
	}
}
