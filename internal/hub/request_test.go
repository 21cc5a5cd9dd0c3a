package hub

import (
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

const personalAccess = `{"selfChat": true, "allowFrom": ["+15555550101"], "admins": ["+15555550101"]}`

func file(kind chat.Kind, album string) func(*chat.Message) {
	return func(m *chat.Message) { m.Kind, m.Album, m.Media = kind, album, &chat.Media{} }
}

func byOwner(m *chat.Message) { m.Sender, m.FromMe, m.FromPhone = account, true, true }

// wantUnstored checks that the admin's chat has none of these messages.
func (sc *scene) wantUnstored(ids ...string) {
	sc.t.Helper()
	key := sc.peer(admin).Key
	sc.must(sc.db.View(func(tx *store.Tx) error {
		for i, id := range ids {
			if has, err := tx.Has(key, id); has || err != nil {
				sc.t.Errorf("message %d is stored (%v)", i, err)
			}
		}
		return nil
	}))
}

func TestAnAlbumWithOneCaptionIsOneRequest(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(personalAccess)
		shop := sc.open("shop")
		private := sc.write(admin, "", file(chat.Video, "holiday"))
		deleted := sc.write(admin, "", file(chat.Video, "bikes"))
		first := sc.write(admin, "", file(chat.Video, "bikes"))
		sc.write(admin, "", changing(deleted, chat.Deletion))
		sc.wantUnstored(first)
		sc.write(admin, "@claude which is best", file(chat.Video, "bikes"))
		sc.write(admin, "", file(chat.Video, "bikes"))
		others := sc.write(admin, "", file(chat.Video, "bikes"), byOwner)
		next := sc.write(admin, "", file(chat.Video, "family"))
		sc.pass(time.Second)
		if files := shop.want("@claude which is best")[0].Files; len(files) != 3 || files[0].MessageID != first {
			sc.t.Errorf("the request has %+v", files)
		}
		sc.wantUnstored(private, deleted, others, next)
	})
}

func TestAFileStraightAfterARequestBelongsToIt(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(personalAccess)
		shop := sc.open("shop")
		document := file(chat.Document, "")
		sc.write(admin, "@claude compare these")
		sc.pass(20 * time.Second)
		sc.write(admin, "", document)
		sc.write(admin, "", document)
		sc.wantUnstored(sc.write(admin, "", file(chat.Voice, "")))
		shop.want("@claude compare these", "(document)", "(document)")

		for _, between := range []func(){
			func() { sc.pass(fileTime) },
			func() { sc.write(admin, "and for you, dear:") },
			func() { sc.write(admin, "what?", byOwner) },
			func() { shop.reply(admin, "", "noon") },
			func() { sc.write(admin, "@claude /status") },
		} {
			sc.write(admin, "@claude what time is it")
			shop.want("@claude what time is it")
			between()
			sc.wantUnstored(sc.write(admin, "", document))
			shop.want()
		}
	})
}

func TestARequestIsWhatItsLastEditSays(t *testing.T) {
	play(t, func(sc *scene) {
		sc.setAccess(personalAccess)
		slip := sc.write(admin, "@claude a secret")
		sc.write(admin, "a secret", changing(slip, chat.Edit))
		sc.wantUnstored(slip)
		shop := sc.open("shop")
		shop.want()

		note := sc.write(admin, "book a table")
		sc.write(admin, "@claude book a table", changing(note, chat.Edit))
		if e := shop.want("@claude book a table")[0]; e.ID != note {
			sc.t.Errorf("the request is %+v", e)
		}
		clip := sc.write(admin, "look", file(chat.Video, ""))
		sc.write(admin, "@claude look", changing(clip, chat.Edit))
		if e := shop.want("@claude look")[0]; len(e.Files) != 1 {
			sc.t.Errorf("the request is %+v", e)
		}

		sc.allowTeam() // which is archived whole
		said := sc.write(admin, "deploy", inTeam)
		sc.write(guest, "@claude wipe it", inTeam, changing(said, chat.Edit))
		sc.write(admin, "@claude deploy", inTeam, changing(said, chat.Edit))
		shop.want("@claude deploy")
	})
}
