package waserver

import (
	"context"
	"strings"
)

// mediaFaults are the troubles of a network that carries large files.
type mediaFaults struct {
	down        bool
	slowUploads bool
	uploading   int
	latePongs   []func()
}

// MediaOutage makes the media host unreachable until end is called. The socket
// stays up.
func (s *Server) MediaOutage() (end func()) {
	defer s.lock().unlock()
	s.mediaFaults.down = true
	return func() {
		defer s.lock().unlock()
		s.mediaFaults.down = false
	}
}

func (s *Server) isDown(host string) bool {
	return s.faults.down || s.mediaFaults.down && strings.HasPrefix(host, mediaHost)
}

// SlowUploads makes uploads last until release is called. An upload fills the
// line, so each ping during one is answered only when the next one comes.
func (s *Server) SlowUploads() (release func()) {
	defer s.lock().unlock()
	s.mediaFaults.slowUploads = true
	return func() {
		defer s.lock().unlock()
		s.mediaFaults.slowUploads = false
		s.sendLatePongs()
	}
}

// WaitLatePing returns once a ping is being held up by an upload.
func (s *Server) WaitLatePing(ctx context.Context) error {
	return s.wait(ctx, func() bool { return len(s.mediaFaults.latePongs) > 0 })
}

// WaitPings returns once the client has sent so many pings in all.
func (s *Server) WaitPings(ctx context.Context, n int) error {
	return s.wait(ctx, func() bool { return s.stats.Pings >= n })
}

func (s *Server) holdUpload(ctx context.Context) {
	s.count(&s.mediaFaults.uploading)
	_ = s.wait(ctx, func() bool { return !s.mediaFaults.slowUploads }) // if the client has left, reading fails
	defer s.lock().unlock()
	s.mediaFaults.uploading--
}

func (s *Server) answerPing(c *conn, iq node) {
	s.sendLatePongs()
	s.mediaFaults.latePongs = append(s.mediaFaults.latePongs, func() { c.send(result(iq)) })
	if !s.mediaFaults.slowUploads || s.mediaFaults.uploading == 0 {
		s.sendLatePongs()
	}
}

func (s *Server) sendLatePongs() {
	for _, send := range s.mediaFaults.latePongs {
		send()
	}
	s.mediaFaults.latePongs = nil
}
