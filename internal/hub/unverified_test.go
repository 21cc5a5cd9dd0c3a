package hub

import (
	"strconv"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/delivery"
	"whatsapp-channel/store"
)

// The scene's link can look nothing up, so a number is in doubt until confirm.
const typed = "5531955550001@s.whatsapp.net"

var bia = chat.AddressOf("553155550001@s.whatsapp.net")

func (sc *scene) confirm() {
	sc.gate.Settle(map[chat.JID]chat.JID{typed: bia.JID})
	sc.pass(2 * tick)
}

func TestDoubtedMessagesOutliveTheirHolderHoweverManyStrangersWrite(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(`{"allowFrom": ["+5531955550001"]}`)
		stranger := func(n int) chat.Address { return chat.AddressOf(chat.JID(strconv.Itoa(5550000+n) + "@lid")) }
		for n := range 2 * delivery.LineLength {
			sc.write(stranger(n), "let me in")
		}
		sc.write(bia, "um")
		sc.write(bia, "", changing(sc.write(bia, "deleted"), chat.Deletion))
		sc.write(bia, "dois", changing(sc.write(bia, "doiz"), chat.Edit))
		sc.stop()
		sc.begin()
		sc.pass(2 * tick)
		sc.confirm()
		sc.open("shop").want("um", "dois")
		sc.wantTold(stranger(0))
	})
}

func TestADoubtedMessageKeepsItsPlaceWhenItsSenderShowsTheirNumber(t *testing.T) {
	play(t, func(sc *scene) {
		shop, hidden := sc.open("shop"), chat.AddressOf("5550001@lid")
		sc.write(hidden, "first")
		shop.want()
		sc.write(chat.AddressOf(admin.JID, hidden.JID), "second")
		shop.want("first", "second")
	})
}

func TestADoubtedMessageDisappearsOnTime(t *testing.T) {
	play(t, func(sc *scene) {
		sc.write(chat.AddressOf("5550001@lid"), "for a minute", func(m *chat.Message) { m.Timer = time.Minute })
		for _, want := range []bool{true, false} {
			sc.leap(40 * time.Second)
			sc.must(sc.db.View(func(tx *store.Tx) error {
				_, _, kept, err := tx.FirstUnverified()
				if kept != want {
					sc.t.Errorf("kept is %v, want %v", kept, want)
				}
				return err
			}))
		}
	})
}
