package config

import (
	"cmp"
	"regexp"
	"strings"
)

// An MCPServer is a further server for the agent, in the form of .mcp.json.
type MCPServer struct {
	Type    string            `json:"type,omitempty"` // stdio or http
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// servers reads MCP servers by name. A tool is known as mcp__SERVER__TOOL, so a name
// must not be able to make its tools pass for another server's.
func servers(into *map[string]MCPServer) field {
	return func(value Node, key string) error {
		if !value.IsObject() {
			return value.Errorf("%s must be an object in { }", key)
		}
		*into = map[string]MCPServer{}
		plain := regexp.MustCompile(`^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$`)
		for name, entry := range value.Members() {
			if !plain.MatchString(name) || strings.EqualFold(name, "whatsapp") {
				return entry.Errorf("a server cannot be called %.40q. Use letters and digits, with single - or _ between them, and not whatsapp", name)
			}
			var server MCPServer
			if err := server.load(entry, name); err != nil {
				return err
			}
			(*into)[name] = server
		}
		return nil
	}
}

func (s *MCPServer) load(value Node, name string) error {
	const pairs = `an object such as {"NAME": "value"}`
	err := decode(value, name, fields{
		"type": text(&s.Type), "command": text(&s.Command), "args": shaped(&s.Args, "a list of texts in double quotes"),
		"env": shaped(&s.Env, pairs), "url": text(&s.URL), "headers": shaped(&s.Headers, pairs),
	})
	if err != nil {
		return err
	}
	kind, fits := "stdio", s.Command != "" && s.Headers == nil
	if s.URL != "" {
		kind, fits = "http", s.Command == "" && s.Args == nil && s.Env == nil
	}
	if s.Type = cmp.Or(s.Type, kind); !fits || s.Type != kind {
		return value.Errorf(`%s needs either a command, with any args and env (type "stdio"), or a url, with any headers (type "http")`, name)
	}
	return nil
}

func shaped(into any, shape string) field {
	return func(value Node, key string) error {
		if value.Decode(into) != nil {
			return value.Errorf("%s must be %s", key, shape)
		}
		return nil
	}
}
