package hub

import (
	"os"

	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/config"
)

// unheardFile names the Claude Code session whose turn was typed at the desk
// while no hub could take its hook: before its server had attached, as with a
// prompt on the command line, or between two holders. Without it, that turn would
// pass for the answer to the next push.
const unheardFile = "unheard-turn"

// NoteUnheard keeps what the hub must know of a hook that reached no session.
func NoteUnheard(dir config.Dir, hook Hook) {
	switch hook.Event {
	case "UserPromptSubmit":
		if !claudecode.Hook(hook).FromChannel() {
			_ = os.WriteFile(dir.Join(unheardFile), []byte(string(hook.Conversation)), 0o600) // with no state folder there is no hub to tell
		}
	case "Stop", "StopFailure", "SessionEnd":
		takeUnheard(dir, string(hook.Conversation))
	}
}

// takeUnheard reports, once, whether this session is in such a turn.
func takeUnheard(dir config.Dir, host string) bool {
	noted, err := os.ReadFile(dir.Join(unheardFile))
	return err == nil && string(noted) == host && os.Remove(dir.Join(unheardFile)) == nil
}
