package channel

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/holder"
	"whatsapp-channel/internal/session"
)

const (
	// TokenFile is the file in the state folder that holds the bearer token.
	TokenFile = "http-token"
	// shortestToken is what rand.Text gives: 128 bits.
	shortestToken = 26
	// maxClients bounds the sockets that clients who never say goodbye can use up.
	maxClients = 500
	// idleTime ends such a client's session.
	idleTime = time.Hour
)

// Address reads the address to listen on. One with no host is on loopback.
func Address(text string) (*net.TCPAddr, error) {
	full := text
	if !strings.Contains(full, ":") {
		full = ":" + full
	}
	if strings.HasPrefix(full, ":") {
		full = "127.0.0.1" + full
	}
	address, err := net.ResolveTCPAddr("tcp", full)
	if err != nil {
		return nil, chat.Invalid.Errorf("%q is neither a port nor an address with one. Give one such as --http 127.0.0.1:7870", text)
	}
	return address, nil
}

// Listen opens the HTTP port at an Address.
func Listen(text string) (net.Listener, error) {
	address, err := Address(text)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w. Give --http a free address", err)
	}
	return listener, nil
}

// Token returns the bearer token, making one if there is none.
func Token(dir config.Dir) (string, error) {
	path := dir.Join(TokenFile)
	data, err := config.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		token := rand.Text()
		return token, config.WriteFile(path, []byte(token+"\n"))
	} else if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if len(token) < shortestToken {
		return "", chat.Invalid.Errorf("the token in %s is under %d characters. Delete the file to get a new one", path, shortestToken)
	}
	return token, os.Chmod(path, 0o600)
}

// ServeHTTP offers the tools at /mcp until ctx ends. Each client is a session
// that fetches its messages.
func ServeHTTP(ctx context.Context, node *holder.Node, listener net.Listener, token string, o Options) error {
	clients := &httpClients{node: node, ctx: ctx, of: map[*mcp.ServerSession]*holder.Client{}}
	server := newServer(o, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{}}, clients.get)
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		SessionTimeout: idleTime, MaxRequestBodyBytes: maxLine, JSONResponse: true,
	})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if status, why := vet(r, token); status != http.StatusOK {
			node.Log().Warn("refused", "http", r.RemoteAddr, "why", why)
			if status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			http.Error(w, why, status)
			return
		}
		tools.ServeHTTP(w, r)
	})
	return serveWeb(ctx, listener, mux)
}

// vet keeps out web pages, which can reach a local port directly or by having
// their own name resolve to it, and anyone without the token.
func vet(r *http.Request, token string) (status int, why string) {
	if !isLocalName((&url.URL{Host: r.Host}).Hostname()) {
		return http.StatusForbidden, "the Host must be localhost or an IP address"
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return http.StatusForbidden, "requests from web pages are refused"
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
		return http.StatusUnauthorized, "send Authorization: Bearer, with the token in the state folder's " + TokenFile
	}
	return http.StatusOK, ""
}

// isLocalName reports whether a host is one that no web page can have made point here.
func isLocalName(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost"
}

type httpClients struct {
	node *holder.Node
	ctx  context.Context
	mu   sync.Mutex
	of   map[*mcp.ServerSession]*holder.Client
}

// get returns the client of an MCP session, which lasts as long as that does.
func (h *httpClients) get(peer *mcp.ServerSession) (*holder.Client, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if client := h.of[peer]; client != nil {
		return client, nil
	}
	if len(h.of) >= maxClients {
		return nil, chat.Unavailable.Errorf("%d HTTP clients are connected already. Close some, or restart serve", maxClients)
	}
	client := h.node.Session(session.Profile{Kind: session.Pull})
	h.of[peer] = client
	go func() {
		defer context.AfterFunc(h.ctx, func() { peer.Close() })()
		_ = peer.Wait() // however it ended
		client.Close()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.of, peer)
	}()
	return client, nil
}
