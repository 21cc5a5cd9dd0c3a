package check

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"os"
	"slices"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/media"
)

//go:embed samples/photo.jpg samples/voice.ogg samples/video.mp4
var samples embed.FS

// longestNote is far more than a few spoken seconds take.
const longestNote = 16 << 20

// A step sends something, and judges what comes back.
type step struct {
	name    string
	sample  string   // a file that goes with the text
	text    string   // for the phone
	options []string // of a poll
	edited  string   // what the text is then changed to
	hint    string   // for the terminal
	needs   string   // the step that must have passed
	loose   bool     // its answer may not refer to it, and so can be known only by its time
	// judge returns no result for a message that does not answer the step.
	judge func(r *run, ctx context.Context, ids []string, m chat.Message) outcome
}

var drinks = []string{"Tea", "Coffee"}

var steps = []step{{
	name:  "text and reply",
	text:  "Reply to this message: swipe it to the right, and type any word.",
	hint:  "Swipe the message to the right, and reply with any word.",
	loose: true,
	judge: (*run).judgeReply,
}, {
	name:   "photo and reaction",
	sample: "photo.jpg",
	text:   "Is this a green circle? Press and hold the photo, and react with 👍 or 👎.",
	hint:   "React to the photo: thumbs up if it is a green circle, else down.",
	judge:  (*run).judgeThumb,
}, {
	name:   "voice note out",
	sample: "voice.ogg",
	text:   "Does the voice note above play three rising tones? React to it, or to this, with 👍 or 👎.",
	hint:   "Play it, and react: thumbs up if you hear three tones, else down.",
	judge:  (*run).judgeThumb,
}, {
	name:   "video",
	sample: "video.mp4",
	text:   "Does a blue square move across when you play this? React with 👍 or 👎.",
	hint:   "Play it, and react: thumbs up if a blue square moves, else down.",
	judge:  (*run).judgeThumb,
}, {
	name:    "poll and vote",
	text:    "Vote for either one.",
	options: drinks,
	hint:    "Vote in the poll.",
	judge:   (*run).judgeVote,
}, {
	name:   "edit",
	text:   "This text is about to change. If it has not in ten seconds, react with 👎.",
	edited: "This text has been edited. React with 👍.",
	hint:   "React: thumbs up if the message says that it was edited, else down.",
	judge:  (*run).judgeThumb,
}, {
	name:  "voice note in",
	text:  "Send a voice note of a few seconds. It is not kept.",
	hint:  "Record and send a voice note of a few seconds.",
	loose: true,
	judge: (*run).judgeVoice,
}, {
	name:  "deletion",
	text:  "Delete your reply to step 1. Choose “Delete for everyone” if that is offered.",
	hint:  "Delete your reply to step 1, for everyone if that is offered.",
	needs: "text and reply",
	judge: (*run).judgeDeletion,
}}

// letter returns the messages of a step, but for its edit.
func (r *run) letter(s step, label string) ([]chat.Outgoing, error) {
	text := chat.Outgoing{Kind: chat.Text, Text: label + s.text, Options: s.options}
	if s.options != nil {
		text.Kind = chat.Poll
	}
	if s.sample == "" {
		return []chat.Outgoing{text}, nil
	}
	data, err := samples.ReadFile("samples/" + s.sample)
	if err != nil {
		return nil, err
	}
	kind, file, err := media.Spool(r.Dir, bytes.NewReader(data), s.sample)
	if kind == chat.Voice { // which has no caption
		return []chat.Outgoing{{Kind: kind, File: file}, text}, err
	}
	return []chat.Outgoing{{Kind: kind, File: file, Text: text.Text}}, err
}

func (r *run) judgeReply(_ context.Context, ids []string, m chat.Message) outcome {
	switch {
	case m.Kind != chat.Text:
		return outcome{}
	case !slices.Contains(ids, m.ReplyTo):
		return outcome{note: "a text came that does not quote it"}
	}
	r.reply = m.ID
	return outcome{result: Passed}
}

func (r *run) judgeThumb(_ context.Context, ids []string, m chat.Message) outcome {
	switch {
	case m.Kind != chat.Reaction || m.Text == "" || !slices.Contains(ids, m.Target):
		return outcome{}
	case strings.HasPrefix(m.Text, "👍"):
		return outcome{result: Passed}
	case strings.HasPrefix(m.Text, "👎"):
		return outcome{Failed, "the phone did not show it properly"}
	}
	return outcome{note: "a reaction came that is no thumb"}
}

func (r *run) judgeVote(_ context.Context, ids []string, m chat.Message) outcome {
	if m.Kind != chat.Vote || len(m.Votes) == 0 || !slices.Contains(ids, m.Target) {
		return outcome{}
	}
	for _, option := range drinks {
		if hash := sha256.Sum256([]byte(option)); bytes.Equal(hash[:], m.Votes[0]) {
			return outcome{result: Passed}
		}
	}
	return outcome{Failed, "the vote is for neither option"}
}

func (r *run) judgeVoice(ctx context.Context, _ []string, m chat.Message) outcome {
	if m.Kind != chat.Voice {
		return outcome{}
	}
	file, err := os.CreateTemp(r.Dir.Spool(), "")
	if err != nil {
		return r.failure("it could not be stored", err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	ctx, cancel := context.WithTimeout(ctx, networkTime)
	defer cancel()
	if err := r.Link.Download(ctx, m, file, longestNote); err != nil {
		return r.failure("it could not be downloaded", err)
	}
	kind, copied, err := media.Spool(r.Dir, file, "note")
	if err != nil {
		return r.failure("it could not be read", err)
	}
	defer os.Remove(copied.Path)
	if kind != chat.Voice {
		return outcome{Failed, "it is not intact Ogg/Opus"}
	}
	return outcome{result: Passed}
}

func (r *run) judgeDeletion(_ context.Context, _ []string, m chat.Message) outcome {
	switch {
	case m.Kind != chat.Deletion:
		return outcome{}
	case m.Target != r.reply:
		return outcome{note: "another message was deleted"}
	}
	return outcome{result: Passed}
}
