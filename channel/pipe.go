package channel

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxLine holds the longest reply, however it is escaped.
	maxLine = 64 << 20
	// lastAnswers is how long calls have to finish once the input has ended.
	lastAnswers = 120 * time.Millisecond
)

// A pipe is MCP's stdio transport. The SDK's own can neither send nor receive
// the channel's notifications, and one malformed line ends it, after which
// Claude Code would not start the server again.
type pipe struct {
	lines     *bufio.Reader
	unread    []jsonrpc.Message // of the last line
	batches   sync.Map          // a call's id to the batch that waits for its answer
	intercept func(method string, params json.RawMessage) (taken bool)
	ended     chan struct{}
	end       func()

	unanswered atomic.Int64
	answered   chan struct{}

	mu  sync.Mutex
	out io.Writer
}

func newPipe(in io.Reader, out io.Writer, intercept func(string, json.RawMessage) bool) *pipe {
	p := &pipe{lines: bufio.NewReader(in), out: out, intercept: intercept, ended: make(chan struct{}), answered: make(chan struct{}, 1)}
	p.end = sync.OnceFunc(func() { close(p.ended) })
	return p
}

func (p *pipe) Connect(context.Context) (mcp.Connection, error) { return p, nil }

func (p *pipe) SessionID() string { return "" }

func (p *pipe) Close() error {
	p.end()
	return nil
}

func (p *pipe) Read(context.Context) (jsonrpc.Message, error) {
	for {
		for len(p.unread) > 0 {
			message := p.unread[0]
			p.unread = p.unread[1:]
			switch request, _ := message.(*jsonrpc.Request); {
			case request != nil && request.IsCall():
				p.unanswered.Add(1)
				return message, nil
			case request == nil || !p.intercept(request.Method, request.Params):
				return message, nil
			}
		}
		line, err := p.readLine()
		switch text := bytes.TrimSpace(line); {
		case len(line) > maxLine:
			err = p.writeJSON(refusal(jsonrpc.CodeParseError, "the line is over %d MiB", maxLine>>20))
		case len(text) > 0:
			p.unread, err = p.decode(text)
		case err != nil:
			p.awaitAnswers()
			p.end()
		}
		if err != nil {
			return nil, err
		}
	}
}

// decode returns the messages in a line, and refuses what is none. Its error is
// a failure to write.
func (p *pipe) decode(line []byte) ([]jsonrpc.Message, error) {
	if line[0] == '[' && json.Valid(line) {
		return p.decodeBatch(line)
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		return nil, p.writeJSON(refusal(jsonrpc.CodeParseError, "the line is not one JSON-RPC message: %.200v", err))
	}
	return []jsonrpc.Message{message}, nil
}

// refusal is the answer to something that has no id to answer under.
func refusal(code int64, format string, args ...any) any {
	return map[string]any{"jsonrpc": "2.0", "id": nil, "error": jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}}
}

// readLine returns the next line. Of one that is too long it keeps only enough
// to show that.
func (p *pipe) readLine() (line []byte, err error) {
	for more := true; more && err == nil; {
		var part []byte
		if part, more, err = p.lines.ReadLine(); len(line) <= maxLine {
			line = append(line, part...)
		}
	}
	return line, err
}

// awaitAnswers lets a script that closes its output right after its requests
// still get their answers.
func (p *pipe) awaitAnswers() {
	for limit := time.After(lastAnswers); p.unanswered.Load() > 0; {
		select {
		case <-p.answered:
		case <-limit:
			return
		}
	}
}

func (p *pipe) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return p.writeLine(line)
	}
	if b, batched := p.batches.LoadAndDelete(response.ID); !batched {
		err = p.writeLine(line)
	} else if answers, complete := b.(*batch).add(line); complete {
		err = p.writeJSON(answers)
	}
	p.unanswered.Add(-1)
	select {
	case p.answered <- struct{}{}:
	default:
	}
	return err
}

func (p *pipe) notify(method string, params any) error {
	return p.writeJSON(struct {
		Version string `json:"jsonrpc"`
		Method  string `json:"method"`
		Params  any    `json:"params"`
	}{"2.0", method, params})
}

func (p *pipe) writeJSON(message any) error {
	line, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return p.writeLine(line)
}

func (p *pipe) writeLine(line []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.out.Write(append(line, '\n'))
	return err
}
