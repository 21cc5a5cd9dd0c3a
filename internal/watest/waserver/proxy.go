package waserver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.mau.fi/whatsmeow"
)

const (
	webHost   = "web.whatsapp.com"
	mediaHost = "mmg.whatsapp.net"

	// certificateLife is how far either side of now certificates are valid:
	// longer than any soak, or a demo left open.
	certificateLife = 365 * 24 * time.Hour
)

// certificate serves both hosts and is its own authority. Its key never leaves
// the process.
var certificate = sync.OnceValue(func() tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "loopback WhatsApp"},
		DNSNames:  []string{webHost, mediaHost},
		NotBefore: time.Now().Add(-certificateLife),
		NotAfter:  time.Now().Add(certificateLife),
		KeyUsage:  x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:      true, BasicConstraintsValid: true,
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
})

// A proxy answers CONNECT for WhatsApp's hosts by becoming them.
type proxy struct {
	url          *url.URL
	outer, inner *http.Server
	tunnels      *tunnels
	stop         context.CancelFunc
	running      sync.WaitGroup
}

func listen(s *Server) (*proxy, error) {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate().Leaf.Raw})
	if err := os.WriteFile(s.certFile(), authority, 0o600); err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	site := http.NewServeMux()
	site.HandleFunc("GET "+webHost+"/ws/chat", s.serveSocket)
	site.HandleFunc("GET "+webHost+"/{$}", s.serveVersion)
	site.HandleFunc("GET "+mediaHost+"/v/{blob}", s.serveDownload)
	site.HandleFunc("POST "+mediaHost+"/mms/{kind}/{hash}", s.serveUpload)
	site.HandleFunc("DELETE "+mediaHost+"/mms/{kind}/{hash}", s.serveDelete)

	ctx, stop := context.WithCancel(context.Background())
	quiet := log.New(io.Discard, "", 0) // clients get killed in mid-handshake
	p := &proxy{
		url:     &url.URL{Scheme: "http", Host: l.Addr().String()},
		outer:   &http.Server{Handler: http.HandlerFunc(s.serveConnect), ErrorLog: quiet},
		inner:   &http.Server{Handler: s.unlessDown(site), BaseContext: func(net.Listener) context.Context { return ctx }},
		tunnels: &tunnels{addr: l.Addr(), conns: make(chan net.Conn), done: ctx.Done(), stop: stop},
		stop:    stop,
	}
	p.inner.ErrorLog = log.New(panicsOnly{}, "", 0)
	p.running.Go(func() { _ = p.outer.Serve(l) })
	p.running.Go(func() { _ = p.inner.Serve(p.tunnels) })
	return p, nil
}

func (p *proxy) close() {
	p.stop()
	p.outer.Close()
	p.inner.Close()
	p.running.Wait()
}

func (s *Server) serveConnect(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || r.Host != webHost+":443" && r.Host != mediaHost+":443" {
		s.count(&s.stats.Blocked)
		http.Error(w, "this proxy leads only to the loopback WhatsApp", http.StatusForbidden)
		return
	}
	socket, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	s.lock()
	s.stats.Dials++
	down, tunnels := s.isDown(r.Host), s.proxy.tunnels
	s.unlock()
	if down {
		// A reset reaches the client as a network error, as a real outage does.
		_ = socket.(*net.TCPConn).SetLinger(0)
		socket.Close()
		return
	}
	fmt.Fprint(socket, "HTTP/1.1 200 OK\r\n\r\n")
	select {
	case tunnels.conns <- tls.Server(socket, &tls.Config{Certificates: []tls.Certificate{certificate()}}):
	case <-tunnels.done:
		socket.Close()
	}
}

// unlessDown extends an outage to tunnels that the client has kept alive.
func (s *Server) unlessDown(site http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.lock()
		down := s.isDown(r.Host) || s.closed
		if !down {
			s.proxy.running.Add(1)
			defer s.proxy.running.Done()
		}
		s.unlock()
		if down {
			panic(http.ErrAbortHandler)
		}
		site.ServeHTTP(w, r)
	})
}

func (s *Server) serveVersion(w http.ResponseWriter, r *http.Request) {
	defer s.lock().unlock()
	s.stats.VersionChecks++
	if spend(&s.faults.stalledVersions) {
		s.unlock()
		<-r.Context().Done()
		s.lock()
		return
	}
	if spend(&s.faults.failedVersions) {
		http.Error(w, "try later", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintf(w, `<html><script>{"client_revision":%d,"tier":""}</script></html>`, s.faults.published)
}

// tunnels is a listener whose connections come from CONNECT requests.
type tunnels struct {
	addr  net.Addr
	conns chan net.Conn
	done  <-chan struct{}
	stop  func()
}

func (t *tunnels) Accept() (net.Conn, error) {
	select {
	case c := <-t.conns:
		return c, nil
	case <-t.done:
		return nil, net.ErrClosed
	}
}

func (t *tunnels) Close() error   { t.stop(); return nil }
func (t *tunnels) Addr() net.Addr { return t.addr }

// panicsOnly shows this package's own bugs, which net/http would swallow.
type panicsOnly struct{}

func (panicsOnly) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte("http: panic")) {
		return os.Stderr.Write(line)
	}
	return len(line), nil
}

func (s *Server) certFile() string { return filepath.Join(s.dir, "ca.pem") }

// Env returns the variables that send a child process here and nowhere else.
func (s *Server) Env() []string {
	address := s.proxy.url.String()
	return []string{
		"HTTPS_PROXY=" + address, "HTTP_PROXY=" + address, "NO_PROXY=", "no_proxy=",
		"SSL_CERT_FILE=" + s.certFile(), "SSL_CERT_DIR=" + os.DevNull, // and none of the system's authorities
	}
}

var trustRootKey = sync.OnceFunc(func() { whatsmeow.WACertPubKey = RootKey() })

func trustingTLS() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(certificate().Leaf)
	return &tls.Config{RootCAs: roots}
}

// Transport returns a transport that leads to this server, and makes whatsmeow
// in this process trust RootKey.
func (s *Server) Transport() *http.Transport {
	trustRootKey()
	return &http.Transport{Proxy: http.ProxyURL(s.proxy.url), TLSClientConfig: trustingTLS()}
}

type serverKey struct{}

var routed atomic.Pointer[Server]

// intercept changes http.DefaultTransport for good. whatsmeow clones it, and
// the clones keep this choice of proxy.
var intercept = sync.OnceFunc(func() {
	trustRootKey()
	http.DefaultTransport = &http.Transport{
		TLSClientConfig: trustingTLS(),
		Proxy: func(r *http.Request) (*url.URL, error) {
			if net.ParseIP(r.URL.Hostname()).IsLoopback() {
				return nil, nil
			}
			s, _ := r.Context().Value(serverKey{}).(*Server)
			if s = cmp.Or(s, routed.Load()); s == nil {
				return nil, fmt.Errorf("no loopback server for %s: use Server.Context or Server.Route", r.URL.Host)
			}
			return s.proxy.url, nil
		},
	}
})

// Context returns a context whose requests through http.DefaultTransport, or a
// clone made after this call, lead to this server. Parallel tests can each have
// their own. A request with no server is refused, unless it is for loopback.
func (s *Server) Context(ctx context.Context) context.Context {
	intercept()
	return context.WithValue(ctx, serverKey{}, s)
}

// Route is like Context for all requests that carry no server, until this one
// closes or another calls Route.
func (s *Server) Route() {
	intercept()
	routed.Store(s)
}
