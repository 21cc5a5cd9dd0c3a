package watest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"uuid"
)

const (
	protocolVersion = "2025-11-25"
	probedVersion   = "2026-07-28" // a server that accepts it is not registered as a channel
	claudeVersion   = "2.1.361"
	noSuchMethod    = -32601
)

// Args are the arguments of a tool, or any other JSON object.
type Args = map[string]any

// A frame is one line of JSON-RPC. The client is written by hand so that it
// shares no assumptions with the product's MCP library.
type frame struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *RPCError       `json:"error,omitempty"`
}

// An RPCError is a JSON-RPC error.
type RPCError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *RPCError) Error() string { return fmt.Sprintf("JSON-RPC error %d: %s", e.Code, e.Message) }

// Initialized is the program's answer to initialize.
type Initialized struct {
	ProtocolVersion string
	Instructions    string
	ServerInfo      struct{ Name, Version string }
	Capabilities    struct{ Experimental Args }
}

// A Tool is an entry of tools/list.
type Tool struct {
	Name, Description        string
	InputSchema, Annotations Args
	Meta                     Args `json:"_meta"`
}

func (s *Session) handshake(client string) {
	s.t.Helper()
	info := Args{"name": client, "version": claudeVersion}
	capabilities := Args{"roots": Args{"listChanged": true}, "elicitation": Args{"form": Args{}, "url": Args{}}}
	if client == "claude-code" {
		const probe, prefix = `"server-discover-probe-1"`, "io.modelcontextprotocol/"
		s.send(probe, "server/discover", Args{"_meta": Args{
			prefix + "protocolVersion": probedVersion, prefix + "clientInfo": info, prefix + "clientCapabilities": capabilities,
		}})
		if result, _ := s.answer(probe, "server/discover"); strings.Contains(string(result), probedVersion) {
			s.t.Fatalf("the program offers MCP %s, so Claude Code would not take it as a channel", probedVersion)
		}
	}
	result, err := s.Request("initialize", Args{"protocolVersion": protocolVersion, "capabilities": capabilities, "clientInfo": info})
	check(s.t, err)
	check(s.t, json.Unmarshal(result, &s.Initialized))
	s.Notify("notifications/initialized", nil)
	result, err = s.Request("tools/list", nil)
	check(s.t, err)
	var list struct{ Tools []Tool }
	check(s.t, json.Unmarshal(result, &list))
	s.Tools = list.Tools
}

// Request makes any request. The error is an *RPCError, or says that the
// program exited first.
func (s *Session) Request(method string, params any) (json.RawMessage, error) {
	s.t.Helper()
	id := s.nextID()
	s.send(id, method, params)
	return s.answer(id, method)
}

// Notify sends any notification.
func (s *Session) Notify(method string, params any) {
	s.t.Helper()
	s.send("", method, params)
}

// WriteLine sends a line as it is, JSON or not.
func (s *Session) WriteLine(line string) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = io.WriteString(s.stdin, line+"\n") // if the program has gone, the next wait says so
}

func (s *Session) nextID() (id string) {
	s.watch.update(func() {
		s.lastID++
		id = strconv.Itoa(s.lastID)
	})
	return id
}

func (s *Session) send(id, method string, params any) {
	s.t.Helper()
	f := frame{ID: json.RawMessage(id), Method: method}
	if params != nil {
		var err error
		f.Params, err = json.Marshal(params)
		check(s.t, err)
	}
	s.write(f)
}

func (s *Session) write(f frame) {
	f.JSONRPC = "2.0"
	line, _ := json.Marshal(f) // its parts are JSON already
	s.WriteLine(string(line))
}

func (s *Session) answer(id, what string) (result json.RawMessage, err error) {
	s.t.Helper()
	var f frame
	s.await("the answer to "+what, func(ctx context.Context) error {
		err = s.watch.until(ctx, func() (ok bool) {
			f, ok = s.answers[id]
			delete(s.answers, id)
			return ok
		})
		if errors.Is(err, errExited) {
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("no answer to %s: %w\n%s", what, err, section("stderr", s.Stderr()))
	case f.Error != nil:
		return nil, f.Error
	}
	return f.Result, nil
}

// read handles the program's output until that ends. A last line without its
// newline is what a kill leaves, and no client would act on it.
func (s *Session) read(stdout io.Reader) {
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		if err := s.receive(line); err != nil {
			s.t.Errorf("%v: %.500q", err, line)
		}
	}
}

func (s *Session) receive(line []byte) error {
	var f frame
	if err := json.Unmarshal(line, &f); err != nil || f.JSONRPC != "2.0" || f.Method == "" && (f.Result == nil) == (f.Error == nil) {
		return errors.New("stdout has a line that is not JSON-RPC")
	}
	switch {
	case f.Method == "":
		s.watch.update(func() { s.answers[string(f.ID)] = f })
	case f.ID == nil:
		return s.notified(f)
	case f.Method == "ping":
		s.write(frame{ID: f.ID, Result: json.RawMessage(`{}`)})
	default:
		s.write(frame{ID: f.ID, Error: &RPCError{noSuchMethod, "method not found"}})
	}
	return nil
}

// A Pending is a tool call that may not have been answered yet.
type Pending struct {
	s        *Session
	id, tool string
}

// Go starts a tool call and does not wait for it.
func (s *Session) Go(tool string, args Args) *Pending {
	s.t.Helper()
	if args == nil {
		args = Args{}
	}
	p := &Pending{s, s.nextID(), tool}
	s.send(p.id, "tools/call", Args{"name": tool, "arguments": args, "_meta": Args{
		"claudecode/toolUseId": "toolu_" + strings.ReplaceAll(uuid.NewV4().String(), "-", ""), "progressToken": json.RawMessage(p.id),
	}})
	return p
}

// Cancel tells the program that the call is no longer wanted.
func (p *Pending) Cancel() {
	p.s.t.Helper()
	p.s.Notify("notifications/cancelled", Args{"requestId": json.RawMessage(p.id)})
}

// Wait returns the result's text. A JSON-RPC error, or the program's exit,
// comes back as an error's text.
func (p *Pending) Wait() (text string, isError bool) {
	p.s.t.Helper()
	raw, err := p.s.answer(p.id, p.tool)
	if err != nil {
		return err.Error(), true
	}
	var result struct {
		Content           []struct{ Type, Text string }
		IsError           bool
		StructuredContent json.RawMessage
	}
	check(p.s.t, json.Unmarshal(raw, &result))
	if result.StructuredContent != nil {
		return string(result.StructuredContent), result.IsError // Claude Code then drops the text
	}
	var parts []string
	for _, c := range result.Content {
		if c.Type == "text" {
			parts = append(parts, c.Text)
		}
	}
	return strings.Join(parts, "\n"), result.IsError
}

// Try calls a tool that may fail.
func (s *Session) Try(tool string, args Args) (text string, isError bool) {
	s.t.Helper()
	return s.Go(tool, args).Wait()
}

// Call calls a tool that has to succeed, and returns its text.
func (s *Session) Call(tool string, args Args) string {
	s.t.Helper()
	text, isError := s.Try(tool, args)
	if isError {
		s.t.Fatalf("%s failed: %s\n%s", tool, text, s.w.evidence())
	}
	return text
}
