package clients

import (
	"encoding/json"
	"strings"
)

// joinedPrefix comes before a message that has joined a running turn, typed or pushed.
const joinedPrefix = "message while you were working:"

func readMessages(body []byte, r *Request) error {
	var in struct {
		Model    string
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := json.Unmarshal(body, &in)
	r.Model = in.Model
	for _, tool := range in.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	for _, m := range in.Messages {
		if _, joined, found := strings.Cut(m.Content.text(), joinedPrefix); found && m.Role == "system" {
			r.Text, r.Results = joined, nil
		}
		if m.Role != "user" {
			continue
		}
		typed := false
		for _, block := range m.Content {
			switch {
			case block.Type == "tool_result":
				r.Results = append(r.Results, block.Content.text())
			case block.Type == "text" && !strings.HasPrefix(block.Text, "<system-reminder>"):
				typed = true
			}
		}
		if typed {
			r.Text, r.Results = m.Content.text(), nil
		}
	}
	return err
}

func writeMessage(s stream, r Request, reply Reply) {
	usage := object{"input_tokens": 10, "output_tokens": 1}
	s.send("message_start", object{"message": object{
		"id": s.name("msg", 0), "type": "message", "role": "assistant", "model": r.Model, "content": []any{}, "usage": usage,
	}})
	index, reason := 0, "end_turn"
	block := func(start, delta object) {
		s.send("content_block_start", object{"index": index, "content_block": start})
		s.send("content_block_delta", object{"index": index, "delta": delta})
		s.send("content_block_stop", object{"index": index})
		index++
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	for i, call := range reply.Calls {
		reason = "tool_use"
		block(object{"type": "tool_use", "id": s.name("toolu", i), "name": call.Tool, "input": object{}},
			object{"type": "input_json_delta", "partial_json": call.arguments()})
	}
	s.send("message_delta", object{"delta": object{"stop_reason": reason}, "usage": usage})
	s.send("message_stop", object{})
}

func (c Call) arguments() string {
	if c.Input == nil {
		return "{}"
	}
	return encode(c.Input)
}
