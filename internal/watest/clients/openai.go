package clients

import (
	"cmp"
	"encoding/json"
	"strings"
)

type offer struct {
	Type, Name string
	Tools      []offer
}

func (r *Request) addTools(prefix string, offers []offer) {
	for _, o := range offers {
		if o.Type == "namespace" {
			r.addTools(o.Name+"__", o.Tools)
		} else {
			r.Tools = append(r.Tools, prefix+cmp.Or(o.Name, o.Type))
		}
	}
}

func readInput(body []byte, r *Request) error {
	var in struct {
		Model string
		Tools []offer
		Input []struct {
			Type, Role      string
			Content, Output content
			Tools           []offer
		}
	}
	err := json.Unmarshal(body, &in)
	r.Model = in.Model
	r.addTools("", in.Tools)
	for _, item := range in.Input {
		r.addTools("", item.Tools)
		if item.Role == "user" {
			r.Text, r.Results = item.Content.text(), nil
		} else if strings.HasSuffix(item.Type, "_call_output") {
			r.Results = append(r.Results, item.Output.text())
		}
	}
	return err
}

func writeResponse(s stream, _ Request, reply Reply) {
	id := s.name("resp", 0)
	s.send("response.created", object{"response": object{"id": id}})
	if reply.Text != "" {
		s.send("response.output_item.done", object{"item": object{
			"type": "message", "id": s.name("msg", 0), "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text}},
		}})
	}
	for i, call := range reply.Calls {
		item := object{"type": "function_call", "call_id": s.name("call", i), "name": call.Tool, "arguments": call.arguments()}
		if namespace, name, ok := strings.CutLast(call.Tool, "__"); ok {
			item["namespace"], item["name"] = namespace, name
		}
		s.send("response.output_item.done", object{"item": item})
	}
	s.send("response.completed", object{"response": object{"id": id, "usage": object{"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}}})
}
