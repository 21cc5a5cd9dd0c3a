package relay

import (
	"slices"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/store"
)

// recentPrompt is how long a bare yes may be meant for a prompt that holds up no turn.
const recentPrompt = 15 * time.Minute

// assents are what people send when they mean a verdict and give no code.
var assents = []string{"y", "yes", "always", "n", "no", "ok", "okay", "yep", "yeah", "sure", "nope", "allow", "deny", "approve", "go ahead", "✅", "👌"}

// nearlyAnswered returns the open prompts that an admin's message seems meant for,
// though it is no verdict. Passed on, it would wait behind the turn that they hold up.
func nearlyAnswered(tx *store.Tx, m chat.Message) (meant []store.Prompt, _ error) {
	words := verdictWords(m.Text)
	phrase := strings.Join(words, " ")
	isBare := slices.Contains(assents, phrase) || parseThumb(phrase) != store.Pending
	isShort := len(words) == 1 || len(words) == 2 && slices.Contains(assents, words[0])
	if m.Kind != chat.Text || m.Forwarded || m.ReplyTo == "" && !isBare && !isShort {
		return nil, nil
	}
	quoted, _, err := tx.Send(m.ReplyTo)
	if err != nil {
		return nil, err
	}
	open, err := tx.OpenPrompts()
	for _, p := range open {
		isCurrent := m.Time.After(p.AskedAt.Add(-skew)) && (p.Kind == Permission || m.Time.Sub(p.AskedAt) < recentPrompt)
		quotesIt := quoted.Prompt == p.ID && (p.Kind == Permission || isBare || isShort) // a draft can be talked about
		if p.Code != "" && (quotesIt || isShort && isNearCode(words[len(words)-1], p.Code) || isBare && isCurrent && m.ReplyTo == "") {
			meant = append(meant, p)
		}
	}
	return meant, err
}

func isNearCode(word, code string) bool {
	return len(word) <= codeLength+1 && config.EditDistance(word, code) <= 1
}

// howToAnswer is the one line that a near miss gets.
func howToAnswer(meant []store.Prompt) string {
	if p := meant[0]; len(meant) == 1 {
		return "That did not count, and Claude did not get it. " + replyWith(p.Offer, p.Code) + " (" + p.Title + ")."
	}
	return "That did not count, since several requests are waiting. Send yes or no with the code of the one you mean, or put 👍 or 👎 on it."
}
