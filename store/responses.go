package store

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"strings"

	"whatsapp-channel/internal/chat"
)

// maxResponseBytes is room for a vote for every option of the longest poll.
const maxResponseBytes = 32 * sha256.Size

// A Response is one person's reaction to a message, or one option that they voted for.
type Response struct {
	Kind   chat.Kind // Reaction or Vote
	Sender Key
	Text   string // the emoji or the option
}

// latestWins ends an insertion into responses.
const latestWins = `ON CONFLICT DO UPDATE SET value = excluded.value, at = excluded.at WHERE excluded.at >= responses.at`

// Respond records a reaction or a vote in place of its sender's last one. One whose
// target is not stored leaves nothing.
func (tx *Tx) Respond(r chat.Message) error {
	in, sender, err := tx.UpsertParties(r)
	if err != nil {
		return err
	}
	return tx.respond(in, sender, r)
}

func (tx *Tx) respond(in, sender Peer, r chat.Message) error {
	value := append([]byte(r.Text), bytes.Join(r.Votes, nil)...)
	target, found, err := tx.Message(in.Key, r.Target)
	if !found || len(value) > maxResponseBytes {
		return err
	}
	return tx.exec(`INSERT INTO responses (message, sender, kind, value, at) VALUES (?, ?, ?, coalesce(?, x''), ?) `+latestWins,
		seqOf(target.Row), sender.Key, string(r.Kind), value, millis(r.Time))
}

// Responses returns the responses to each of these messages, oldest first.
func (tx *Tx) Responses(messages []Message) ([][]Response, error) {
	seqs := make([]int64, len(messages))
	for i, m := range messages {
		seqs[i] = seqOf(m.Row)
	}
	responses := make([][]Response, len(messages))
	err := tx.each(func(s scanner) (bool, error) {
		var i int
		var r Response
		var value []byte
		if err := s.Scan(&i, &r.Sender, &r.Kind, &value); err != nil {
			return false, err
		}
		texts := []string{string(value)}
		if r.Kind == chat.Vote {
			texts = chosen(messages[i], value)
		}
		for _, r.Text = range texts {
			responses[i] = append(responses[i], r)
		}
		return true, nil
	}, `SELECT j.key, r.sender, r.kind, r.value FROM json_each(?) j CROSS JOIN responses r ON r.message = j.value
		WHERE length(r.value) > 0 ORDER BY r.at, r.sender`, asJSON{seqs})
	return responses, err
}

// chosen returns the options of a poll that have one of these hashes.
func chosen(poll Message, hashes []byte) (options []string) {
	if poll.Kind != chat.Poll {
		return nil
	}
	for _, option := range strings.Split(poll.Text, "\n- ")[1:] {
		sum := sha256.Sum256([]byte(option))
		if bytes.Contains(hashes, sum[:]) && !slices.Contains(options, option) {
			options = append(options, option)
		}
	}
	return options
}
