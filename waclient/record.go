package waclient

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"go.mau.fi/whatsmeow/store"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const recordFile = "link.json"

// A record is the content of link.json. The holder writes it while there is a
// device, and Pair while there is none. Where it disagrees with device.db, the
// database is right.
type record struct {
	Device        string       `json:"device,omitempty"` // the device's JID; empty when unlinked
	Account       chat.Address `json:"account,omitzero"`
	Pairing       bool         `json:"pairing,omitempty"` // counts only while the pairing lock is held
	Syncing       bool         `json:"syncing,omitempty"`
	SyncPercent   int          `json:"syncPercent"`
	AddressBook   bool         `json:"addressBook,omitempty"` // it has been stored whole
	Hold          hold         `json:"hold,omitzero"`
	Strikes       int          `json:"strikes,omitempty"` // refusals since the last lasting connection
	PhoneSeen     time.Time    `json:"phoneSeen,omitzero"`
	Restricted    time.Time    `json:"restrictedUntil,omitzero"`
	Version       version      `json:"version,omitzero"`
	Paces         paces        `json:"paces,omitempty"`
	Deletions     uint64       `json:"deletions,omitempty"` // the version of their collection up to which they are stored
	GroupsListed  time.Time    `json:"groupsListed,omitzero"`
	ChangedGroups []chat.JID   `json:"changedGroups,omitempty"` // announced, and not reported yet; replaced, never changed
}

// A hold keeps the link from connecting, because WhatsApp has refused it.
type hold struct {
	Cause  chat.Cause `json:"cause"`
	Detail string     `json:"detail,omitempty"`
	Until  time.Time  `json:"until,omitzero"`
	Build  string     `json:"build,omitempty"` // the built-in client version at the time
}

// ReadStatus is the status for a process that does not hold the link. It opens
// no database and uses no network.
func ReadStatus(dir config.Dir) chat.LinkStatus {
	r := readRecord(dir)
	r.Pairing = r.Pairing && pairingUnderWay(dir)
	return r.status(time.Now())
}

// AwaitsHistory reports whether the phone is still handing over its past messages.
func AwaitsHistory(dir config.Dir) bool { return readRecord(dir).Syncing }

// readRecord takes a missing or damaged file for an empty one, which follow
// then fills from device.db.
func readRecord(dir config.Dir) record {
	var r record
	if data, err := os.ReadFile(dir.Join(recordFile)); err != nil || json.Unmarshal(data, &r) != nil {
		return record{}
	}
	return r
}

func (r record) write(dir config.Dir) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return config.WriteFile(dir.Join(recordFile), append(data, '\n'))
}

func (r record) linked() bool { return r.Device != "" }

// follow brings the record into line with the device in device.db, or with there
// being none.
func (r *record) follow(device *store.Device, now time.Time) {
	switch {
	case device == nil && r.linked():
		r.unlink(chat.LoggedOut)
	case device != nil && device.ID.String() != r.Device:
		fresh := record{Device: device.ID.String(), Account: accountOf(device), Syncing: true, PhoneSeen: now, Version: r.Version}
		if fresh.Account.Is(r.Account) {
			fresh.Restricted = r.Restricted // it lies on the account, not the device
		}
		*r = fresh
	case (r.Hold.Cause == chat.Outdated || r.Hold.Cause == chat.Rejected) && r.Hold.Build != store.GetWAVersion().String():
		r.Hold = hold{} // the program has been upgraded
	}
}

func (r *record) unlink(cause chat.Cause) {
	*r = record{Account: r.Account, Hold: hold{Cause: cause}, Restricted: r.Restricted, Version: r.Version}
}

// status is all that can be said without knowing of a connection.
func (r record) status(now time.Time) chat.LinkStatus {
	s := chat.LinkStatus{
		State:         chat.Disconnected,
		SyncPercent:   r.SyncPercent,
		Linked:        r.linked(),
		Account:       r.Account,
		PhoneSeen:     r.PhoneSeen,
		ClientVersion: r.Version.current().String(),
	}
	if r.Restricted.After(now) {
		s.Restricted = r.Restricted
	}
	switch {
	case r.Pairing:
		s.State = chat.Relinking
	case r.Hold.Cause != "":
		s.Cause, s.Advice, s.RetryAt = r.Hold.Cause, r.Hold.advice(r.Version), r.Hold.Until
		if s.Cause != chat.Replaced {
			s.State = chat.AuthFailure
		}
	case !s.Linked:
		s.State = chat.NeedsLogin
	}
	return s
}

func (h hold) advice(v version) string {
	switch h.Cause {
	case chat.Replaced:
		return fmt.Sprintf("Another program connected with this device's keys, probably from a copy of the state folder. "+
			"Stop it, or give it a pairing of its own. The next try is at %s.", localTime(h.Until))
	case chat.Banned:
		return fmt.Sprintf("WhatsApp has banned this account for a time (%s). Open WhatsApp on the phone for details. "+
			"Nothing connects before %s.", cmp.Or(h.Detail, "no reason given"), localTime(h.Until))
	case chat.Outdated:
		return fmt.Sprintf("WhatsApp refuses this client as too old. %s. The pairing is kept. The next try is at %s.",
			v.advice(), localTime(h.Until))
	case chat.Rejected:
		return fmt.Sprintf("WhatsApp refuses this device's login (error %s). Look for a notice in WhatsApp on the phone. %s. "+
			"If it goes on, run: whatsapp-channel unlink, then: whatsapp-channel pair. The next try is at %s.", h.Detail, v.advice(), localTime(h.Until))
	default:
		return "This device is no longer linked: it was removed on the phone, the phone went unused for two weeks, " +
			"or WhatsApp closed the account. In a terminal, run: whatsapp-channel pair"
	}
}

func storageAdvice(dir config.Dir, err error) string {
	return fmt.Sprintf("What arrives cannot be stored (%v). WhatsApp keeps it for up to 14 days, and it is tried again. "+
		"Free some disk space, or check %s with: whatsapp-channel doctor", err, dir)
}

func localTime(t time.Time) string { return config.Local(t).Format("2006-01-02 15:04 MST") }
