package hub

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// A request can be several messages, of which one says @claude: an album with one
// caption, or words and then a file. An edit can make a request, or take one back.

const (
	// fileTime is how long it takes to pick a file or record a voice note.
	fileTime = time.Minute
	// nextFileTime is the gap between documents that were picked together.
	nextFileTime = 10 * time.Second
	// mostInAlbum is as many as a phone sends at once.
	mostInAlbum = 100
)

// A burst is what someone last sent in a chat that needs addressing. It lies in memory
// alone, since what is not for Claude may not be stored.
type burst struct {
	at        time.Time // when it came, by our clock
	album     string
	forClaude bool
	files     []chat.Message // not for Claude, unless a caption comes that is

	// A file that is sent in this span belongs to the request, if it is of this kind
	// or the first.
	from, until time.Time
	kind        chat.Kind
}

type burstKey struct{ in, sender store.Key }

func (b burst) hasAlbumOf(m chat.Message) bool { return m.Album != "" && m.Album == b.album }

// awaits reports whether m is the file that the words before it were about.
func (b burst) awaits(m chat.Message) bool {
	isFile := m.Media != nil && m.Kind != chat.Sticker && cmp.Or(b.kind, m.Kind) == m.Kind
	return isFile && m.ReplyTo == "" && !m.Time.Before(b.from) && m.Time.Before(b.until)
}

// setBurst replaces the map, so that a step that fails leaves the last one whole.
func (st *step) setBurst(key burstKey, b burst) {
	next := map[burstKey]burst{}
	maps.Copy(next, st.bursts)
	next[key] = b
	maps.DeleteFunc(next, func(_ burstKey, b burst) bool { return st.now.Sub(b.at) > outbox.EditWindow })
	st.bursts = next
}

// endRequests keeps further files in a chat from joining a request, but for one
// sender's. Once someone has answered, a file may as well be meant for them.
func (st *step) endRequests(in, except store.Key) {
	for key, b := range st.bursts {
		if key.in == in && key.sender != except && !b.until.IsZero() {
			b.until = time.Time{}
			st.setBurst(key, b)
		}
	}
}

// isInRequest is isForClaude for the request that m is part of. It takes in the
// earlier files of an album whose caption m has.
func (st *step) isInRequest(in, sender store.Peer, m chat.Message, role chat.Role) (forClaude bool, err error) {
	if !st.policy.NeedsAddressing(m.Chat) || m.Kind.IsChange() || m.Kind.IsPlaceholder() {
		return st.isForClaude(in, m, role)
	}
	key := burstKey{in.Key, sender.Key}
	last := st.bursts[key]
	forClaude = (last.forClaude && last.hasAlbumOf(m) || last.awaits(m)) && !fromAnotherCopy(m)
	if !forClaude {
		if forClaude, err = st.isForClaude(in, m, role); err != nil {
			return false, err
		}
	}
	var earlier []chat.Message
	if last.hasAlbumOf(m) {
		earlier = slices.DeleteFunc(slices.Clone(last.files), func(file chat.Message) bool { return file.ID == m.ID })
	}
	next := burst{at: st.now, album: m.Album, forClaude: forClaude}
	switch {
	case !forClaude && m.Media != nil:
		next.files = slices.Concat(earlier[:min(len(earlier), mostInAlbum-1)], []chat.Message{m})
	case !forClaude:
	case last.awaits(m) && (m.Kind == chat.Document || m.Kind == chat.Audio):
		next.from, next.until, next.kind = m.Time, m.Time.Add(nextFileTime), m.Kind
	case m.Kind == chat.Text && !m.Edited && st.policy.Calls(m) && orderIn(m, role) == nil:
		isAnswer, err := st.relay.IsAnswer(st.tx, in, m, role)
		if err != nil {
			return false, err
		} else if !isAnswer {
			next.from, next.until = m.Time, m.Time.Add(fileTime)
		}
	}
	st.setBurst(key, next)
	if !forClaude {
		return false, nil
	}
	return true, st.receiveAll(earlier)
}

// correct applies an edit or a deletion to the request that its message is, or becomes.
func (st *step) correct(in, sender store.Peer, change chat.Message) error {
	had, wasRequest, err := st.tx.Delivery(in.Key, sender.Key, change.Target, "")
	if err != nil {
		return err
	}
	var before store.Message
	if wasRequest && had.Stage < store.Pushed && !had.Offered {
		if before, _, err = st.tx.MessageAt(had.Row); err != nil {
			return err
		}
	}
	stored, live, err := st.archive(in, change, false)
	if err != nil {
		return err
	}
	file, wasHeld := st.correctBurst(burstKey{in.Key, sender.Key}, change)
	mayReaddress := change.Kind == chat.Edit && st.policy.NeedsAddressing(change.Chat) && st.policy.Admit(change).Allowed
	switch calls := st.policy.Calls(change); {
	case mayReaddress && calls && !wasRequest && !stored.Ours:
		request := chat.Message{ID: change.Target, Chat: change.Chat, Sender: change.Sender, FromMe: change.FromMe, Kind: chat.Text, Timer: in.Timer.After}
		if live {
			request = stored.Message
		} else if has, err := st.tx.Has(in.Key, change.Target); has || err != nil {
			return err // it is someone else's, or has a newer edit
		} else if wasHeld {
			request = file
		}
		request.Text, request.Mentions, request.Edited = change.Text, change.Mentions, true
		request.Time, request.Skew = change.Time, change.Skew
		return st.receive(request)
	case !live:
		return nil
	case mayReaddress && !calls && st.policy.Calls(before.Message):
		if still, err := st.isForClaude(in, stored.Message, had.Role); still || err != nil {
			return err
		}
		return st.withdraw(in, had, stored)
	}
	return st.queue.Correct(change, stored)
}

// correctBurst applies a change to a file that is held in memory, and returns that.
func (st *step) correctBurst(key burstKey, change chat.Message) (file chat.Message, found bool) {
	b := st.bursts[key]
	i := slices.IndexFunc(b.files, func(file chat.Message) bool { return file.ID == change.Target })
	if i < 0 {
		return file, false
	}
	b.files = slices.Clone(b.files)
	b.files[i].Text, b.files[i].Edited = change.Text, true
	file = b.files[i]
	if change.Kind == chat.Deletion {
		b.files = slices.Delete(b.files, i, i+1)
	}
	st.setBurst(key, b)
	return file, true
}

// withdraw takes back a request that no session has seen, with the rest of its album.
func (st *step) withdraw(in store.Peer, d store.Delivery, request store.Message) error {
	st.setBurst(burstKey{d.Chat, d.Sender}, burst{})
	waiting, err := st.tx.Line(store.Line{Stage: d.Stage, Chat: d.Chat, After: d.ID - mostInAlbum, Limit: mostInAlbum + delivery.LineLength})
	if err != nil {
		return err
	}
	for _, part := range waiting {
		m, _, err := st.tx.MessageAt(part.Row)
		if err != nil {
			return err
		}
		if sameAlbum := request.Album != "" && m.Album == request.Album && part.Sender == d.Sender; part.ID != d.ID && !sameAlbum {
			continue
		}
		if err := st.queue.Consume(part); err != nil {
			return err
		}
		if st.policy.KeepsAll(m.Chat) {
			continue
		}
		if _, _, err := st.archive(in, chat.Message{Chat: m.Chat, Sender: m.Sender, Kind: chat.Deletion, Target: m.ID}, false); err != nil {
			return err
		}
	}
	return nil
}
