package agent

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"whatsapp-channel/internal/config"
	"whatsapp-channel/relay"
)

// A codexItem is one step of a turn.
type codexItem struct {
	ID, Type, Text string
	ClientID       string
	Command        string
	Server, Tool   string
	Arguments      json.RawMessage
	Changes        []struct {
		Path, Diff string
		Kind       struct {
			Type     string
			MovePath string `json:"move_path"`
		}
	}
}

// call describes an item as the tool call that the hub and the relay know how to
// show. The tool is empty for an item that is none.
func (item codexItem) call() (tool string, input json.RawMessage) {
	switch item.Type {
	case "commandExecution":
		return "Shell", config.Encode(object{"command": item.Command})
	case "mcpToolCall":
		return toolName(item.Server, item.Tool), item.Arguments
	case "webSearch":
		return "WebSearch", nil
	case "fileChange":
		return "Patch", config.Encode(item.patch())
	}
	return "", nil
}

func (item codexItem) patch() object {
	files := object{}
	for _, change := range item.Changes {
		name := change.Kind.Type + " " + change.Path
		if change.Kind.MovePath != "" {
			name += " → " + change.Kind.MovePath
		}
		files[name] = change.Diff
	}
	return files
}

// A codexRequest has the fields that we use of every request from the server.
type codexRequest struct {
	ItemID     string
	ServerName string
	Questions  []struct {
		ID, Question string
		IsSecret     bool
		Options      json.RawMessage
	}
	Meta struct {
		Kind   string `json:"codex_approval_kind"`
		Params any    `json:"tool_params"`
	} `json:"_meta"`
}

// decision returns the work of answering a request, which gives nil for one that
// we do not know. running are the items that have begun and not ended. A refusal has
// no room for a reason, so that goes to tell.
func decision(line codexLine, running map[string]codexItem, tell func(reason string)) func(context.Context, supervisor) object {
	var request codexRequest
	var params object
	_ = json.Unmarshal(line.Params, &request) // each method has only some of the fields
	_ = json.Unmarshal(line.Params, &params)
	// shown adds to an input the parameters that say what a yes would allow.
	shown := func(input object, names ...string) json.RawMessage {
		for _, name := range names {
			if params[name] != nil {
				input[name] = params[name]
			}
		}
		return config.Encode(input)
	}
	ask := func(tool string, input json.RawMessage, yes, no object) func(context.Context, supervisor) object {
		return func(ctx context.Context, s supervisor) object {
			if tool == "" {
				return no
			}
			decided := s.decide(ctx, relay.ToolCall{Tool: tool, Input: input})
			if decided.Allowed() {
				return yes
			}
			if decided.HasReason() {
				tell(decided.Message)
			}
			return no
		}
	}
	accept, decline := object{"decision": "accept"}, object{"decision": "decline"}
	switch line.Method {
	case "item/commandExecution/requestApproval":
		return ask("Shell", shown(object{}, "command", "cwd", "reason", "additionalPermissions", "networkApprovalContext"), accept, decline)
	case "item/fileChange/requestApproval":
		item := running[request.ItemID]
		tool, _ := item.call() // a change that we cannot show is declined
		return ask(tool, shown(item.patch(), "reason", "grantRoot"), accept, decline)
	case "item/permissions/requestApproval":
		return ask("wider permissions for this turn", shown(object{}, "permissions", "reason"),
			object{"permissions": params["permissions"], "scope": "turn"}, object{"permissions": object{}})
	case "mcpServer/elicitation/request":
		tool, input := request.toolCall(running)
		return ask(tool, input, object{"action": "accept", "content": object{}}, object{"action": "decline"})
	case "item/tool/requestUserInput":
		return request.answer
	}
	return func(context.Context, supervisor) object { return nil }
}

// toolCall finds the MCP call that an elicitation seeks approval for, since it
// gives only the server and the arguments. A server's own form has no such call.
func (r codexRequest) toolCall(running map[string]codexItem) (tool string, input json.RawMessage) {
	fitting := map[string]json.RawMessage{}
	for _, item := range running {
		var arguments any
		_ = json.Unmarshal(item.Arguments, &arguments) // there may be none
		if r.Meta.Kind == "mcp_tool_call" && item.Type == "mcpToolCall" && item.Server == r.ServerName && reflect.DeepEqual(arguments, r.Meta.Params) {
			fitting[toolName(item.Server, item.Tool)] = item.Arguments
		}
	}
	if len(fitting) != 1 {
		return "", nil
	}
	tool = slices.Collect(maps.Keys(fitting))[0]
	return tool, fitting[tool]
}

func (r codexRequest) answer(ctx context.Context, s supervisor) object {
	answers := object{}
	for _, q := range r.Questions {
		if q.IsSecret { // a chat is no place for a password
			continue
		}
		asked := config.Encode(object{"questions": []object{{"question": q.Question, "options": q.Options}}})
		var answered struct{ Answers map[string]string }
		if json.Unmarshal(s.decide(ctx, relay.ToolCall{Tool: relay.QuestionTool, Input: asked}).UpdatedInput, &answered) == nil {
			answers[q.ID] = object{"answers": []string{answered.Answers[q.Question]}}
		}
	}
	return object{"answers": answers}
}
