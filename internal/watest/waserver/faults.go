package waserver

import (
	"fmt"
	"time"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
)

// BuiltInVersion is the client revision that whatsmeow was built with.
var BuiltInVersion = store.GetWAVersion()[2]

// faults is what a test has asked to go wrong.
type faults struct {
	down              bool
	bannedUntil       time.Time
	restrictedUntil   time.Time
	oldest, published uint32
	loginFailure      int
	failLookups       bool
	failSettings      bool
	groupFailure      int
	failedVersions    int
	stalledVersions   int
	rejected          map[types.JID]int // the empty JID stands for every chat
	lostClientAcks    int
	lostServerAcks    int
	keptServerAcks    int // those that go out before the lost ones

	clockAhead time.Duration

	codes       int
	refresh     bool
	passkey     bool
	holdHistory bool
	fewKeys     bool
}

// spend uses up one of a number of faults, if any is left.
func spend(n *int) bool {
	if *n <= 0 {
		return false
	}
	*n--
	return true
}

// Drop closes every socket without a word. The client may come straight back.
func (s *Server) Drop() {
	defer s.lock().unlock()
	s.drop()
}

func (s *Server) drop() {
	for c := range s.conns {
		c.ending = true
		c.drop()
	}
	if s.device != nil {
		s.device.detach()
	}
}

// Outage drops the client and refuses all connections until end is called.
// Phones carry on, and their messages queue up.
func (s *Server) Outage() (end func()) {
	defer s.lock().unlock()
	s.faults.down = true
	s.drop()
	return func() {
		defer s.lock().unlock()
		s.faults.down = false
	}
}

// GoSilent leaves the open sockets open but dead: nothing is read or written,
// not even a pong. A new connection works.
func (s *Server) GoSilent() {
	defer s.lock().unlock()
	for c := range s.conns {
		c.silent = true
	}
}

// Replace ends the connection as if another process had logged in with its keys.
func (s *Server) Replace() {
	defer s.lock().unlock()
	if s.device != nil {
		s.device.disconnect(replaced())
	}
}

// Unlink removes the client, as the owner can under Linked devices.
func (s *Server) Unlink() {
	defer s.lock().unlock()
	s.unlink()
}

func (s *Server) unlink() {
	if s.device != nil {
		s.device.disconnect(el("stream:error", attrs{"code": 401}, el("conflict", attrs{"type": "device_removed"})))
		s.device = nil
	}
}

// Ban drops the client and refuses its logins as temporarily banned for so
// long. Zero lifts the ban.
func (s *Server) Ban(d time.Duration) {
	defer s.lock().unlock()
	s.faults.bannedUntil = time.Now().Add(d)
	if d > 0 {
		s.drop()
	}
}

// FailLogins answers further logins with this failure code, such as 403 or
// 503. Zero ends that.
func (s *Server) FailLogins(code int) {
	defer s.lock().unlock()
	s.faults.loginFailure = code
}

// SetVersions refuses further connections from revisions below oldest with 405,
// and names published on the web page. See BuiltInVersion.
func (s *Server) SetVersions(oldest, published uint32) {
	defer s.lock().unlock()
	s.faults.oldest, s.faults.published = oldest, published
}

// FailLookups makes look-ups of numbers fail, or work again.
func (s *Server) FailLookups(fail bool) {
	defer s.lock().unlock()
	s.faults.failLookups = fail
}

// FailSettings makes fetches of app state fail, or work again.
func (s *Server) FailSettings(fail bool) {
	defer s.lock().unlock()
	s.faults.failSettings = fail
}

// FailGroupQueries answers questions about groups with an error such as 429. Zero ends that.
func (s *Server) FailGroupQueries(code int) {
	defer s.lock().unlock()
	s.faults.groupFailure = code
}

// FailVersionChecks leaves some requests for the web page unanswered, and refuses some after those.
func (s *Server) FailVersionChecks(stalled, refused int) {
	defer s.lock().unlock()
	s.faults.stalledVersions, s.faults.failedVersions = stalled, refused
}

// RejectSends answers the client's messages to these chats, or to all if none
// is given, with an error such as 463. Zero ends that.
func (s *Server) RejectSends(code int, chats ...Chat) {
	defer s.lock().unlock()
	if len(chats) == 0 {
		clear(s.faults.rejected)
		s.faults.rejected[types.EmptyJID] = code
	}
	for _, chat := range chats {
		s.faults.rejected[chat.address()] = code
	}
}

// RestrictOutreach announces a reach-out timelock. Until it ends, messages to
// people who have never written to the account fail with 463. A time in the
// past lifts it.
func (s *Server) RestrictOutreach(until time.Time) {
	defer s.lock().unlock()
	s.faults.restrictedUntil = until
	lock := `{"is_active":false}`
	if until.After(time.Now()) {
		lock = fmt.Sprintf(`{"is_active":true,"enforcement_type":"DEFAULT","time_enforcement_ends":"%d"}`, until.Unix())
	}
	s.notify("mex", nil, node{
		Tag:     "update",
		Attrs:   attrs{"op_name": "NotificationUserReachoutTimelockUpdate"},
		Content: []byte(`{"data":{"xwa2_notify_account_reachout_timelock":` + lock + `}}`),
	})
}

// LoseClientAcks ignores the client's next n acknowledgements of messages, so
// that those come again after its next login.
func (s *Server) LoseClientAcks(n int) {
	defer s.lock().unlock()
	s.faults.lostClientAcks = n
}

// LoseServerAcks delivers the client's next n messages without telling it so.
func (s *Server) LoseServerAcks(n int) { s.LoseServerAcksAfter(0, n) }

// LoseServerAcksAfter is LoseServerAcks once some more messages have gone as usual.
func (s *Server) LoseServerAcksAfter(usual, n int) {
	defer s.lock().unlock()
	s.faults.keptServerAcks, s.faults.lostServerAcks = usual, n
}
