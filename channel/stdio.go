package channel

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/relay"
)

// The notifications of Claude Code's channel contract.
const (
	methodMessage           = "notifications/claude/channel"
	methodPermissionRequest = "notifications/claude/channel/permission_request"
	methodPermission        = "notifications/claude/channel/permission"
)

// registerTime is how long Claude Code is given, after the handshake, to register
// the channel. It silently drops a push that comes before.
const registerTime = 200 * time.Millisecond

// A stdio is the one session of a stdio server.
type stdio struct {
	node     *holder.Node
	readOnly bool
	pipe     *pipe

	ctx   context.Context
	stop  context.CancelFunc
	once  sync.Once
	ready chan struct{} // closed once client is set
	// client is made at the end of the handshake, when the peer's name is known.
	client *holder.Client
	asking sync.Map // ids of the permission requests that are open
}

// ServeStdio serves one client until ctx ends or its input does. It returns at
// once then, leaving behind only what is blocked on in or out.
func ServeStdio(ctx context.Context, node *holder.Node, in io.Reader, out io.Writer, o Options) error {
	s := &stdio{node: node, readOnly: o.ReadOnly, ready: make(chan struct{})}
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer s.stop()
	s.pipe = newPipe(in, out, s.onNotification)

	capabilities := &mcp.ServerCapabilities{}
	if !o.ReadOnly {
		capabilities.Experimental = map[string]any{"claude/channel": struct{}{}, "claude/channel/permission": struct{}{}}
	}
	server := newServer(o, &mcp.ServerOptions{
		Capabilities:       capabilities,
		InitializedHandler: func(_ context.Context, req *mcp.InitializedRequest) { s.attach(req.Session) },
	}, func(peer *mcp.ServerSession) (*holder.Client, error) {
		client := s.attach(peer)
		client.AwaitWrite()
		return client, nil
	})
	if _, err := server.Connect(s.ctx, s.pipe, nil); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-s.ctx.Done():
	case <-s.pipe.ended:
	}
	select {
	case <-s.ready:
		s.client.Close()
	default:
	}
	return nil
}

// attach makes this process a session. The handshake does not wait for that.
func (s *stdio) attach(peer *mcp.ServerSession) *holder.Client {
	s.once.Do(func() {
		var name string
		if params := peer.InitializeParams(); params != nil && params.ClientInfo != nil {
			name = params.ClientInfo.Name
		}
		launch := claudecode.Launched(name)
		profile := session.Profile{Kind: session.Pull, Project: launch.Project, Process: launch.Process}
		if launch.Interactive && !s.readOnly {
			profile.Kind, profile.Listening, profile.ChannelOff = session.Push, launch.Flagged && launch.ChannelOff == "", launch.ChannelOff
		}
		s.client = s.node.Session(profile)
		close(s.ready)
		go s.client.Stay(s.ctx)
		go s.push()
	})
	return s.client
}

func (s *stdio) push() {
	defer s.stop() // a session that cannot be written to is over
	select {
	case <-time.After(registerTime):
	case <-s.ctx.Done():
	}
	err := s.client.Deliver(s.ctx, func(e session.Event) error {
		return s.pipe.notify(methodMessage, e.Render())
	})
	if err != nil {
		s.node.Log().Warn("cannot write to the client", "err", err)
	}
}

// onNotification takes the notification that the SDK has no way to handle.
func (s *stdio) onNotification(method string, params json.RawMessage) (taken bool) {
	if method != methodPermissionRequest || s.readOnly {
		return false
	}
	var request struct {
		ID          string `json:"request_id"`
		Tool        string `json:"tool_name"`
		Description string `json:"description"`
		Preview     string `json:"input_preview"`
	}
	if err := json.Unmarshal(params, &request); err != nil || request.ID == "" {
		s.node.Log().Warn("a permission request is malformed, and was not relayed", "err", err)
	} else if _, open := s.asking.LoadOrStore(request.ID, true); !open {
		go s.relay(relay.ToolCall{Code: request.ID, Tool: request.Tool, Description: request.Description, Preview: request.Preview})
	}
	return true
}

func (s *stdio) relay(call relay.ToolCall) {
	select {
	case <-s.ready:
	case <-s.ctx.Done():
		return
	}
	decision, err := s.client.Call(s.ctx, ops.Permit, call)
	s.asking.Delete(call.Code)
	if decision.Behavior != "" {
		err = s.pipe.notify(methodPermission, map[string]string{"request_id": call.Code, "behavior": decision.Behavior})
	}
	if err != nil && s.ctx.Err() == nil {
		s.node.Log().Warn("a permission request was not relayed", "tool", call.Tool, "err", err)
	}
}
