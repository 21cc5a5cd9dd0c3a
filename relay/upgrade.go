package relay

import (
	"fmt"
	"time"

	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

// Upgrade is the kind of prompt that offers a release.
const Upgrade = "upgrade"

// upgradeLife outlasts a week away from the phone.
const upgradeLife = 10 * 24 * time.Hour

func upgradeTitle(version string) string { return "the upgrade to " + version }

// OffersVersion reports whether a prompt is the one for this version.
func OffersVersion(p store.Prompt, version string) bool {
	return p.Kind == Upgrade && p.Title == upgradeTitle(version)
}

// OfferUpgrade asks the admins about a version, in place of any other that they have
// left unanswered. The caller waits for the answer and acts on it.
func (r *Relay) OfferUpgrade(tx *store.Tx, version, present string) (store.Prompt, error) {
	open, err := tx.OpenPrompts()
	if err != nil {
		return store.Prompt{}, err
	}
	for _, p := range open {
		if OffersVersion(p, version) {
			return p, nil
		}
		if p.Kind == Upgrade {
			if err := r.Close(tx, p, version+" has come out since."); err != nil {
				return store.Prompt{}, err
			}
		}
	}
	return r.Ask(tx, Question{
		Kind: Upgrade, Heading: outbox.UpgradeHeading, Title: upgradeTitle(version), Life: upgradeLife,
		Body: fmt.Sprintf("whatsapp-channel %s is out, and you have %s. A yes installs it when Claude is not working.", version, present),
		Hint: "You are asked only once. Later, run: whatsapp-channel upgrade",
	})
}
