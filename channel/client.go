package channel

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/oauth"
	"whatsapp-channel/internal/ops"
)

// remoteCallTime allows for transcribing a long voice note.
const remoteCallTime = 10 * time.Minute

// A bearer gives the SDK a login's token, and notes a refusal in place of signing in anew.
type bearer struct {
	login   login
	refused atomic.Bool
}

func (b *bearer) TokenSource(context.Context) (oauth2.TokenSource, error) {
	return oauth2.StaticTokenSource(b.login.Token), nil
}

func (b *bearer) Authorize(_ context.Context, _ *http.Request, response *http.Response) error {
	b.refused.Store(response.StatusCode == http.StatusUnauthorized)
	return errors.Join(errors.New(response.Status), response.Body.Close())
}

// CallRemote runs a reading operation at the computer that this one is signed in to. The
// result is a File for Download, an ops.Text for GetStatus, and otherwise the operation's own.
func CallRemote[R any](ctx context.Context, dir config.Dir, version string, op *ops.Op, args any) (result R, err error) {
	l, err := freshLogin(ctx, dir)
	if err != nil {
		return result, err
	}
	token := &bearer{login: l}
	answer, err := callTool(ctx, token, version, &mcp.CallToolParams{Name: op.Name, Arguments: args, Meta: mcp.Meta{wantsWhole: true}})
	switch {
	case token.refused.Load():
		return result, l.errEnded()
	case err != nil:
		return result, errUnreachable(l.Issuer, err)
	}
	var text string
	for _, content := range answer.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text += part.Text
		}
	}
	if answer.IsError {
		code, message, _ := strings.Cut(text, ": ")
		return result, &chat.Error{Code: chat.Code(code), Message: message}
	}
	if plain, ok := any(ops.Text(text)).(R); ok {
		return plain, nil
	}
	if err := decodeWhole(text, &result); err != nil {
		return result, chat.Unavailable.Errorf("cannot read the answer of %s: %v. Have the same version on both computers", l.Issuer, err)
	}
	return result, nil
}

func callTool(ctx context.Context, token *bearer, version string, call *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "whatsapp-channel", Version: version}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: token.login.Issuer + oauth.ToolsPath, HTTPClient: webClient(remoteCallTime), OAuthHandler: token,
		DisableStandaloneSSE: true, MaxRetries: -1,
	}, nil)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.CallTool(ctx, call)
}
