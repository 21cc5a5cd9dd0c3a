package waclient

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/durable"
)

// idleSocket has no client, for code that only keeps time.
func idleSocket(t *testing.T) socket {
	ctx, end := context.WithCancelCause(t.Context())
	return socket{ctx: ctx, end: end}
}

func TestCodesTakeTurnsAndRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, inbox := time.Now(), make(chan any, 1)
		var shown []string
		p := &pairer{socket: idleSocket(t), refresh: newRefresher(nil), user: Pairing{QR: func(code string, _ bool) {
			shown = append(shown, code+" at "+time.Since(began).String())
		}}}
		inbox <- &events.QR{Codes: []string{"a", "b", "c"}}
		err := p.run(inbox)
		if !slices.Equal(shown, []string{"a at 0s", "b at 1m0s", "c at 1m20s"}) || err == nil || time.Since(began) != 100*time.Second {
			t.Errorf("showed %q, then %v after %v", shown, err, time.Since(began))
		}
	})
}

func TestPasskeyStepOutlastsTheCodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, inbox := time.Now(), make(chan any, 2)
		p := &pairer{socket: idleSocket(t), refresh: newRefresher(nil), user: Pairing{Passkey: func(ctx context.Context, _ string) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}}}
		inbox <- &events.QR{Codes: []string{"the last"}}
		inbox <- &events.PairPasskeyRequest{PublicKey: &types.WebAuthnPublicKey{}}
		if err := p.run(inbox); time.Since(began) != passkeyWait {
			t.Errorf("ended after %v: %v", time.Since(began), err)
		}
	})
}

func TestSyncEndsWhenThePhoneFallsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Link{dir: config.Dir(t.TempDir()), phase: chat.Ready, changed: make(chan struct{})}
		l.record = record{Device: "15555550100:1@s.whatsapp.net", Syncing: true, SyncPercent: 40}
		began := time.Now()
		s, changed := l.watch()
		go (&connection{socket: idleSocket(t), link: l}).importHistory()
		<-changed
		if after := l.Status(); s.State != chat.Syncing || !s.Ready || after.State != chat.Ready || time.Since(began) != historyQuiet {
			t.Errorf("%+v, then after %v: %+v", s, time.Since(began), after)
		}
	})
}

func TestClearingSharesTheNextTransaction(t *testing.T) {
	s := unlinked(t)
	s.pair(s.owner)
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		l := must(OpenBehind(ctx, durable.NewGate(), s.dir, slog.New(slog.DiscardHandler)))
		defer l.Close()
		l.buffer.backlog.Store(newBacklog(l.buffer, Handler{}))
		var b store.EventBuffer = l.buffer
		handle := func(hash [32]byte) {
			put := func(ctx context.Context) error { return b.PutBufferedEvent(ctx, hash, []byte("text"), time.Now()) }
			if b.DoDecryptionTxn(ctx, put) != nil || b.ClearBufferedEventPlaintext(ctx, hash) != nil {
				t.Fatal("cannot buffer")
			}
		}
		held := func(hash [32]byte) bool { return must(b.GetBufferedEvent(ctx, hash)).Plaintext != nil }
		first, second, third := [32]byte{1}, [32]byte{2}, [32]byte{3}
		if handle(first); !held(first) {
			t.Error("the clearing had a transaction of its own")
		}
		if handle(second); !held(first) {
			t.Error("it was cleared before its message was on disk")
		}
		s.ok(l.gate.Sync())
		if handle(third); held(first) {
			t.Error("the next message did not clear it")
		}
		<-time.After(clearDelay)
		if synctest.Wait(); held(third) {
			t.Error("the last message was never cleared")
		}
	})
}
