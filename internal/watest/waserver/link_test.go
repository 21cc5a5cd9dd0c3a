package waserver_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/skip2/go-qrcode"
	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/appstate"
	"go.mau.fi/whatsmeow/proto/waE2E"
	"go.mau.fi/whatsmeow/types"
	"go.mau.fi/whatsmeow/types/events"

	"whatsapp-channel/internal/watest/waserver"
)

func TestPairByPicture(t *testing.T) {
	c := unlinked(t)
	code := c.code()
	for _, size := range []int{256, 512, -8} {
		equal(c, must(waserver.ReadQR(must(qrcode.Encode(code, qrcode.Low, size)))), code)
	}
	c.ok(c.owner.ScanPNG(c.ctx, must(qrcode.Encode(code, qrcode.Medium, 512))))
	next[*events.Connected](c)
	equal(c, c.client.Store.ID.ToNonAD(), c.owner.PN)
}

func TestPairByCode(t *testing.T) {
	c := unlinked(t)
	c.code()
	_, err := c.client.PairPhone(c.ctx, c.owner.Number, true, whatsmeow.PairClientChrome, "my tool")
	equal(c, errors.Is(err, whatsmeow.ErrIQBadRequest), true)
	code := must(c.client.PairPhone(c.ctx, c.owner.Number, true, whatsmeow.PairClientChrome, "Chrome (Linux)"))
	equal(c, c.owner.EnterCode(c.ctx, "AAAA-AAAA") != nil, true)
	c.ok(c.owner.EnterCode(c.ctx, code))
	c.ok(c.s.WaitOnline(c.ctx))
}

func TestRefreshRetiresTheSecret(t *testing.T) {
	c := unlinked(t)
	c.s.RefreshOnScan()
	code := c.code()
	for range 2 {
		equal(c, errors.Is(c.owner.Scan(c.ctx, code), waserver.ErrScanAgain), true)
	}
	fields := strings.Split(code, ",")
	c.client.Store.AdvSecretKey = make([]byte, 32)
	fields[3] = base64.StdEncoding.EncodeToString(c.client.Store.AdvSecretKey)
	c.ok(c.owner.Scan(c.ctx, strings.Join(fields, ",")))
}

func TestPasskey(t *testing.T) {
	c := unlinked(t)
	c.s.RequirePasskey()
	equal(c, errors.Is(c.owner.Scan(c.ctx, c.code()), waserver.ErrPasskey), true)
	next[*events.PairPasskeyRequest](c)
	var assertion types.WebAuthnResponse
	equal(c, c.client.SendPasskeyResponse(c.ctx, &assertion) != nil, true)
	c.ok(json.Unmarshal([]byte(must(c.owner.Passkey(c.ctx))), &assertion))
	c.ok(c.client.SendPasskeyResponse(c.ctx, &assertion))
	next[*events.PairPasskeyConfirmation](c)
	c.ok(c.client.SendPasskeyConfirmation(c.ctx))
	c.ok(c.s.WaitOnline(c.ctx))
}

func TestWaysToLoseTheLink(t *testing.T) {
	c := linked(t)
	c.s.Replace()
	next[*events.StreamReplaced](c)

	c.s.Ban(time.Hour)
	c.reconnect()
	equal(c, next[*events.TemporaryBan](c).Expire > 0, true)
	c.s.Ban(0)

	c.s.SetVersions(waserver.BuiltInVersion+1, waserver.BuiltInVersion+2)
	c.reconnect()
	next[*events.ClientOutdated](c)
	equal(c, must(whatsmeow.GetLatestVersion(c.ctx, &http.Client{Transport: c.s.Transport()}))[2], waserver.BuiltInVersion+2)
	c.s.SetVersions(0, 0)

	end := c.s.Outage()
	c.client.Disconnect()
	equal(c, c.client.ConnectContext(c.ctx) != nil, true)
	end()
	c.reconnect()
	c.ok(c.s.WaitLogins(c.ctx, 2))

	c.s.GoSilent()
	id := must(c.ada.Send("into the void"))
	c.reconnect()
	c.message(id)

	c.s.Unlink()
	next[*events.LoggedOut](c)
}

func TestLogout(t *testing.T) {
	c := linked(t)
	equal(c, errors.Is(c.client.Logout(c.ctx), errKept), true) // which comes after the server has agreed
	_, err := c.ada.Send("anyone?")
	equal(c, errors.Is(err, waserver.ErrNotLinked), true)
}

func TestBacklogAndLostAcks(t *testing.T) {
	c := linked(t)
	c.s.Retain(10)
	c.client.Disconnect()
	c.ok(c.s.WaitOffline(c.ctx))
	var ids []string
	for i := range 300 {
		ids = append(ids, must(c.ada.Send(fmt.Sprint(i))))
	}
	equal(c, c.s.Stats().UnackedMessages, 300)
	c.s.LoseClientAcks(1)
	c.reconnect()
	equal(c, next[*events.OfflineSyncPreview](c).Messages, 300)
	for _, id := range ids {
		c.message(id)
	}
	c.ok(c.s.Wait(c.ctx, func(now waserver.Stats) bool { return now.Unacked == 1 }))
	c.s.Drop()
	c.reconnect()
	c.ok(c.s.WaitAcked(c.ctx))
	equal(c, c.ada.Redeliver(ids[1]) != nil, true) // forgotten
	c.ok(c.ada.Resend(ids[299]))
	c.message(ids[299])

	c.s.LoseServerAcks(1)
	send := func(timeout time.Duration) error {
		_, err := c.client.SendMessage(c.ctx, c.ada.LID, &waE2E.Message{Conversation: new("once")}, whatsmeow.SendRequestExtra{ID: "SAME", Timeout: timeout})
		return err
	}
	equal(c, errors.Is(send(10*time.Millisecond), whatsmeow.ErrMessageTimedOut), true)
	c.ok(send(0))
	got := c.ada.Received()
	equal(c, len(got) == 1 && got[0].Copies == 2, true)
}

func TestOutreachRestriction(t *testing.T) {
	c := linked(t)
	must(c.ada.Send("hello"))
	until := time.Now().Add(time.Hour)
	c.s.RestrictOutreach(until)
	equal(c, next[*events.NotifyAccountReachoutTimelock](c).TimeEnforcementEnds.Unix(), until.Unix())
	c.say(c.ada.LID, "an existing chat")
	_, err := c.client.SendMessage(c.ctx, c.bob.PN, &waE2E.Message{Conversation: new("a new one")})
	equal(c, strings.HasSuffix(fmt.Sprint(err), "463"), true)
	equal(c, len(c.bob.Received()), 0)
}

func TestLookups(t *testing.T) {
	c := linked(t)
	rio := c.s.NewPhone("553155550001", "Rio", waserver.AlsoSpelled("5531955550001"))
	found := must(c.client.IsOnWhatsApp(c.ctx, []string{"+5531955550001", "+15555550199"}))
	equal(c, found[0].IsIn && found[0].PhoneNumber == rio.PN && found[0].JID == rio.LID, true)
	equal(c, found[1].IsIn, false)
	c.s.FailLookups(true)
	_, err := c.client.IsOnWhatsApp(c.ctx, []string{"+15555550101"})
	equal(c, err != nil, true)
}

func TestNamesAndHistory(t *testing.T) {
	c := unlinked(t)
	c.owner.SaveContact(c.ada, "Ada Lovelace")
	ids := c.owner.Remember(
		waserver.Past{From: c.ada, Text: "oldest", OnDemand: true},
		waserver.Past{From: c.owner, Chat: c.ada, Text: "recent"},
	)
	release := c.s.HoldHistory()
	c.link()
	for next[*events.AppStateSyncComplete](c).Name != appstate.WAPatchCriticalUnblockLow {
		continue
	}
	equal(c, must(c.client.Store.Contacts.GetContact(c.ctx, c.ada.PN)).FullName, "Ada Lovelace")
	c.ok(c.client.SendPresence(c.ctx, types.PresenceUnavailable))
	must(c.owner.WaitSignal(c.ctx, waserver.Unavailable))
	c.owner.SaveContact(c.ada, "Countess")
	equal(c, next[*events.Contact](c).Action.GetFullName(), "Countess")

	release()
	equal(c, next[*events.HistorySync](c).Data.Pushnames[0].GetPushname(), "Owner")
	recent := next[*events.HistorySync](c).Data
	equal(c, recent.GetProgress() == 100 && len(recent.Conversations[0].Messages) == 1, true)
	anchor := must(c.client.ParseWebMessage(c.ada.LID, recent.Conversations[0].Messages[0].Message))
	must(c.client.SendPeerMessage(c.ctx, c.client.BuildHistorySyncRequest(&anchor.Info, 50)))
	equal(c, next[*events.HistorySync](c).Data.Conversations[0].Messages[0].Message.Key.GetID(), ids[0])
}

func TestOtherHostsAreRefused(t *testing.T) {
	c := unlinked(t)
	resp, err := (&http.Client{Transport: c.s.Transport()}).Get("https://whatsapp.invalid/")
	if err == nil {
		resp.Body.Close()
	}
	equal(c, err != nil && c.s.Stats().Blocked == 1, true)
}
