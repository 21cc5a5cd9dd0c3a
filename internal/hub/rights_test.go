package hub

import (
	"fmt"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
)

func TestRightsAreCheckedAgainAtThePush(t *testing.T) {
	play(t, func(sc *scene) {
		sc.write(guest, "then removed")
		sc.write(admin, "then demoted")
		sc.setAccess(`{"allowFrom": ["+15555550101"], "admins": []}`)
		if e := sc.open("shop").want("then demoted")[0]; e.Render().Meta["role"] != "guest" {
			sc.t.Errorf("the role is %q", e.Render().Meta["role"])
		}
	})
}

func TestAReplyListsNothingFromSomeoneWhoWasRemoved(t *testing.T) {
	play(t, func(sc *scene) {
		const file = `{"admins": ["+15555550101"], "allowGroups": true, "allowedGroups": [%q], "requireMention": false,
			"requireAllowFromInGroups": %v, "trustedChats": [%[1]q]}`
		sc.setAccess(fmt.Sprintf(file, team.JID, false))
		shop := sc.open("shop")
		sc.join(team, admin, guest)
		sc.write(admin, "one", inTeam)
		sc.write(guest, "two", inTeam)
		shop.want("one", "two")
		sc.setAccess(fmt.Sprintf(file, team.JID, true))
		if _, listed := shop.reply(team, "", "done"); len(listed) > 0 {
			sc.t.Errorf("the reply lists %+v", listed)
		}
	})
}

func TestAnAdminsCommandShowsAGroupNoPromptAndNoReminder(t *testing.T) {
	play(t, func(sc *scene) {
		sc.allowTeam()
		shop := sc.open("shop")
		shop.permit("abcde", "make")
		_, err := sc.Remind(shop.caller(), sc.peer(admin), "see the doctor", time.Now().Add(time.Hour), 0)
		sc.must(err)
		sc.write(admin, "/status", inTeam)
		sc.write(admin, "/reminders", inTeam)
		sc.wantTold(team)
		sc.wantTold(admin, "[abcde]", "Waiting for your answer [abcde]", "see the doctor")
	})
}

func TestAMessageEditedIntoAYesDuringAPauseIsNoVerdict(t *testing.T) {
	play(t, func(sc *scene) {
		shop := sc.open("shop")
		verdict := shop.permit("abcde", "make")
		sc.setAccess(`{"paused": true,` + usualAccess[1:])
		sc.write(admin, "yes abcde", changing(sc.write(admin, "let me think"), chat.Edit))
		sc.setAccess(usualAccess)
		sc.pass(2 * tick)
		shop.want("yes [code]")
		sc.wantVerdict(verdict, open)
	})
}
