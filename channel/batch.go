package channel

import (
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxBatch bounds the answers that wait in memory for the last of their batch.
const maxBatch = 100

// A batch collects the answers to messages that came in one array, as revision
// 2025-03-26 allows. They go back in one array too.
type batch struct {
	mu      sync.Mutex
	open    int // calls without an answer
	answers []any
}

func (b *batch) add(answer json.RawMessage) (answers []any, complete bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answers = append(b.answers, answer)
	b.open--
	return b.answers, b.open == 0
}

// decodeBatch is decode for a JSON array.
func (p *pipe) decodeBatch(line []byte) (messages []jsonrpc.Message, err error) {
	var members []json.RawMessage
	if json.Unmarshal(line, &members) != nil || len(members) == 0 || len(members) > maxBatch {
		return nil, p.writeJSON(refusal(jsonrpc.CodeInvalidRequest, "a batch holds 1 to %d messages", maxBatch))
	}
	b := new(batch)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, member := range members {
		message, err := jsonrpc.DecodeMessage(member)
		if err != nil {
			b.answers = append(b.answers, refusal(jsonrpc.CodeInvalidRequest, "not a JSON-RPC message: %.200v", err))
			continue
		}
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			if _, taken := p.batches.LoadOrStore(request.ID, b); taken {
				b.answers = append(b.answers, refusal(jsonrpc.CodeInvalidRequest, "the id %.200v is in use", request.ID.Raw()))
				continue
			}
			b.open++
		}
		messages = append(messages, message)
	}
	if b.open == 0 && len(b.answers) > 0 {
		err = p.writeJSON(b.answers)
	}
	return messages, err
}
