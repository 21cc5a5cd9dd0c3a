package relay

import (
	"slices"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/store"
)

// showMentions returns a line that says whom a draft mentions, if anyone.
func showMentions(tx *store.Tx, to store.Peer, parts []chat.Outgoing) (string, error) {
	if !to.Address.IsGroup() {
		return "", nil
	}
	var people []string
	for _, part := range parts {
		for _, mention := range chat.MentionsIn(part.Text) {
			who, isMember, err := tx.Mentioned(to.Key, mention)
			if err != nil {
				return "", err
			}
			if name := Identify(who); isMember && !slices.Contains(people, name) {
				people = append(people, name)
			}
		}
	}
	if len(people) == 0 {
		return "", nil
	}
	return "🔔 It mentions " + strings.Join(people, ", ") + ".\n", nil
}
