package relay

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/markup"
)

// QuestionTool is Claude Code's tool for asking the user. Codex's questions are given
// this name too, and have the same shape.
const QuestionTool = "AskUserQuestion"

// WhatsApp's limits on a poll.
const (
	MaxQuestion = 255 - 35 // less room for a label
	MaxOption   = 100
	MaxOptions  = 12
)

// doneOption ends a choice of several, since a phone sends a vote at every tap.
const doneOption = "✔️ Done"

// A modelsQuestion is one of those in that tool's input.
type modelsQuestion struct {
	Question    string
	MultiSelect bool
	Options     []struct{ Label, Description string }
}

// Choices returns the polls that a call asks, if it is a question.
func (c ToolCall) Choices() (choices []Choice) {
	var input struct{ Questions []modelsQuestion }
	if c.Tool != QuestionTool || json.Unmarshal(c.Input, &input) != nil {
		return nil
	}
	for _, q := range input.Questions {
		choices = append(choices, q.choice())
	}
	return choices
}

// choice puts each description in its option if all fit, and otherwise in a message
// above the poll. What fits no poll at all is asked in words.
func (q modelsQuestion) choice() Choice {
	c := Choice{Question: q.Question, Multiple: q.MultiSelect, ForAdmins: true}
	var described []string
	for _, option := range q.Options {
		c.Answers = append(c.Answers, option.Label)
		described = append(described, strings.TrimSuffix(option.Label+": "+option.Description, ": "))
	}
	inWords := strings.Join(append([]string{q.Question}, described...), "\n- ")
	switch {
	case FitsPoll(q.Question, described) && len(described) < MaxOptions:
		c.Options = described
	case FitsPoll("Which?", c.Answers) && len(described) < MaxOptions:
		c.Preface, c.Question, c.Options = inWords, markup.Line(q.Question, MaxQuestion), c.Answers
	default:
		return Choice{Preface: inWords, Question: "Type your answer.", ForAdmins: true}
	}
	if c.Multiple {
		c.Options = append(c.Options[:len(c.Options):len(c.Options)], doneOption)
	}
	return c
}

// FitsPoll reports whether WhatsApp takes a poll with this question and these options.
func FitsPoll(question string, options []string) bool {
	fits := func(text string, most int) bool {
		return strings.TrimSpace(text) != "" && utf8.RuneCountInString(text) <= most
	}
	different := map[string]bool{}
	for _, option := range options {
		if fits(option, MaxOption) {
			different[option] = true
		}
	}
	return fits(question, MaxQuestion) && len(different) == len(options) && len(options) >= 2 && len(options) <= MaxOptions
}

// WithAnswers allows a question's call, with an answer to each of its Choices.
func (c ToolCall) WithAnswers(answers []string) Decision {
	var input map[string]any
	var asked struct{ Questions []modelsQuestion }
	_ = json.Unmarshal(c.Input, &input) // Choices has read it
	_ = json.Unmarshal(c.Input, &asked)
	byQuestion := map[string]string{}
	for i, q := range asked.Questions {
		byQuestion[q.Question] = answers[i]
	}
	input["answers"] = byQuestion
	return Decision{Behavior: "allow", UpdatedInput: config.Encode(input)}
}
