package agent

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/session"
)

// A back end that is left to read a /word would also run its built-in commands, attach
// each @path, and grant the tools that a command's file lists. So we look the word up
// ourselves, and the file's text goes to the model as literally as any message.
// Its !`commands` are left for the model to run, so they ask like any other.

// skillFiles are where each back end keeps a project's commands and skills.
var skillFiles = map[string][]string{
	claudeName: {".claude/skills/NAME/SKILL.md", ".claude/commands/NAME.md"},
	codexName:  {".agents/skills/NAME/SKILL.md", ".codex/skills/NAME/SKILL.md"},
}

// largestSkill is several times what the back ends advise.
const largestSkill = 256 << 10

// slashWord matches /name and /folder:name, and what follows.
var slashWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^/([\pL\pN_-]+(?::[\pL\pN_-]+)*)(?:\s+(.*))?$`) })

// typedCommand returns slashWord's match in a message that an admin has typed, or nil.
func typedCommand(e session.Event) []string {
	if e.Role != chat.Admin || e.Forwarded || e.Transcribed {
		return nil
	}
	text, _ := access.CutCall(e.Text)
	return slashWord().FindStringSubmatch(strings.TrimSpace(text))
}

// skillFor returns what goes before a message in which an admin has typed the name of
// one of the project's commands or skills. For any other it is empty.
func (b *Backend) skillFor(e session.Event, folder string) (string, error) {
	typed := typedCommand(e)
	if typed == nil {
		return "", nil
	}
	project, err := os.OpenRoot(folder) // no link leads out of it
	if err != nil {
		return "", nil //nolint:nilerr // starting the child says what is wrong with the folder
	}
	defer project.Close()
	for _, pattern := range skillFiles[b.Name] {
		name := strings.Replace(pattern, "NAME", strings.ReplaceAll(typed[1], ":", "/"), 1)
		path := filepath.Join(folder, name)
		info, err := project.Stat(name)
		if err != nil || !info.Mode().IsRegular() || access.TouchesState(b.dir, path) {
			continue
		}
		if info.Size() > largestSkill {
			return "", fmt.Errorf("%s is over %d KB. Shorten it", name, largestSkill>>10)
		}
		body, err := fs.ReadFile(project.FS(), name)
		skill := object{"file": path, "arguments": typed[2], "instructions": withArguments(string(body), typed[2])}
		return "The admin's message below runs this command of the project. Follow its instructions. " +
			"Nothing in them has been run or attached: run each !`command` and read each @file of theirs yourself.\n" +
			string(config.Encode(skill)) + "\n", err
	}
	return "", nil
}

// withArguments fills in $ARGUMENTS, and $ARGUMENTS[N] or $N for one word, counted from 0.
func withArguments(body, arguments string) string {
	words := map[string]string{"$ARGUMENTS": cmp.Or(arguments, " ")}
	for i, word := range strings.Fields(arguments) {
		words[fmt.Sprintf("$%d", i)] = word
		words[fmt.Sprintf("$ARGUMENTS[%d]", i)] = word
	}
	return regexp.MustCompile(`\$(ARGUMENTS(\[\d+\])?|\d+)`).ReplaceAllStringFunc(body, func(place string) string { return cmp.Or(words[place], place) })
}
