package relay

import (
	"cmp"
	"encoding/json"
	"strings"

	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/outbox"
)

// A ToolCall is something that Claude needs permission for.
type ToolCall struct {
	Code        string `json:"code,omitempty"` // Claude Code's id for the request
	Tool        string `json:"tool"`
	Description string `json:"description,omitempty"`
	// Preview is the input as the channel gives it: see preview.go.
	Preview string `json:"preview,omitempty"`
	// Input is the exact input, where a hook or an agent has given it.
	Input  json.RawMessage `json:"input,omitempty"`
	UseID  string          `json:"useId,omitempty"`  // the hook's id for the call
	Folder string          `json:"folder,omitempty"` // where it would run, if its input does not say
	// Subagent is set for a subagent's call, which may outlast the turn.
	Subagent string `json:"subagent,omitempty"`
	// Offered is the rule that "always" would set.
	Offered Rule `json:"offered,omitzero"`
	// Guest names someone whose words are in the conversation, which is why the
	// call is put to an admin. GuestEnds says how to end that, as a whole sentence.
	Guest     string `json:"guest,omitempty"`
	GuestEnds string `json:"guestEnds,omitempty"`
	// Scheduled is set if the call is put to an admin because nobody watches its turn.
	Scheduled bool `json:"scheduled,omitempty"`
	// InEditsMode is the agent's word that the chat has chosen that mode.
	InEditsMode bool `json:"inEditsMode,omitempty"`
}

// PlanTool is Claude Code's tool for having a plan approved.
const PlanTool = "ExitPlanMode"

// Wants says in a few words what the call waits for.
func (c ToolCall) Wants() string {
	return cmp.Or(map[string]string{PlanTool: "a yes to its plan", QuestionTool: "the answer to a question"}[c.Tool], "a yes to use "+Inline(c.Tool, 100))
}

// Question returns the prompt that asks an admin about c.
func (c ToolCall) Question(project string) Question {
	text, members, exact := c.input()
	cut := !exact && isCut(c.Preview)
	q := Question{
		Kind: Permission, Heading: outbox.PermissionHeading, Title: Inline(project, 60) + " wants to use " + Inline(c.Tool, 100),
		Code: c.Code, DenyOnly: cut,
		Subject: ToolCall{Tool: c.Tool, Preview: maskPreview(c.Preview), UseID: c.UseID, Subagent: c.Subagent, Offered: c.Offered},
	}
	if c.Offered.Key != "" {
		q.Always = "allows " + c.Offered.Text + " until this conversation ends"
	}
	var said []string
	if c.Tool == "Bash" && members["description"] != "" { // to another tool, a description may be the very thing to be written
		said = append(said, members["description"])
		delete(members, "description")
	}
	if description := Mask(c.Description); description != "" && (said == nil || collapse(description) != collapse(said[0])) {
		said = append(said, description)
	}
	isPlan := c.Tool == PlanTool && members["plan"] != ""
	if isPlan {
		q.Title, q.Hint, said = Inline(project, 60)+" has a plan", "To change it, reply to this message with what you want.", nil
		delete(members, "planFilePath") // where Claude Code keeps that same text
	}
	var shown string
	switch {
	case isPlan && exact:
		shown = markup.Format(members["plan"])
	case len(members) > 0:
		shown, q.Document = show(members.passages(c.Tool))
	default:
		shown, q.Document = show([]passage{{text: text}})
	}

	// Warnings come first, because a phone folds the end of a long message away.
	lines := []string{q.Title}
	warn := func(when bool, line string) {
		if when {
			lines = append(lines, line)
		}
	}
	warn(c.Guest != "", "👤 Words from "+Inline(c.Guest, 100)+", a guest, are in this conversation, so every step needs a yes. "+c.GuestEnds)
	warn(c.Scheduled, "🗓️ This is scheduled work, so every step needs a yes.")
	warn(cut, "⚠️ Claude Code cut part of this input, so it can be allowed only in the terminal, which has the whole of it.")
	warn(strings.Contains(shown+q.Document, masked), "⚠️ What looks like a secret is masked as "+masked+". The tool gets the real value.")
	warn(q.Document != "", "⚠️ This is only the start. The whole of it is in the document above.")
	lines = append(lines, shown)
	warn(!exact && strings.Contains(members["command"], " "), "_Any line breaks show as spaces._")
	for _, words := range said {
		lines = append(lines, "Claude says: "+Inline(words, 300))
	}
	q.Body = strings.Join(lines, "\n")
	return q
}

// input returns the best account of the input that may go to a phone: as fields,
// or as text if it has none.
func (c ToolCall) input() (text string, members fields, exact bool) {
	shown := fieldsOf(c.Preview)
	if c.Input == nil || c.Preview != "" && !c.Resembles(c.Tool, c.Input) {
		return Mask(c.Preview), shown.mask(), false
	}
	members = fieldsOf(string(c.Input))
	if len(members) == 0 {
		return Mask(string(c.Input)), nil, true
	}
	for name, value := range members {
		members[name] = keepMasks(shown[name], value)
	}
	return "", members.mask(), true
}

// maskPreview returns a preview that may be stored, and still resembles its input.
func maskPreview(preview string) string {
	members := fieldsOf(preview)
	if members == nil {
		return Mask(preview)
	}
	encoded, _ := json.Marshal(members.mask()) // they are strings
	return string(encoded)
}

// Inline is markup.Line for someone else's words in a question. A fence among
// them would turn the blocks that follow inside out, and the phone would then
// take a command's * and ~ for formatting.
func Inline(text string, limit int) string {
	return strings.ReplaceAll(markup.Line(text, limit), "```", `\x60\x60\x60`)
}
