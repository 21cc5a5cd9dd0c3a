package agent

import "whatsapp-channel/internal/config"

// serversFile gives Claude Code the user's servers. Their keys would show in a list
// of processes if they were among its arguments.
const serversFile = "agent-servers.json"

// claudeServers returns the arguments that add agent.mcpServers to a thread.
func (b *Backend) claudeServers() ([]string, error) {
	if len(b.settings.MCPServers) == 0 {
		return nil, nil
	}
	path := b.dir.Join(serversFile)
	return []string{"--mcp-config", path}, config.WriteFile(path, config.Encode(object{"mcpServers": b.settings.MCPServers}))
}

// addCodexServers adds agent.mcpServers to a thread's settings.
func (b *Backend) addCodexServers(settings object) {
	for name, s := range b.settings.MCPServers {
		// Left to itself, Codex believes a tool that says it only reads.
		server := object{"enabled": true, "default_tools_approval_mode": "prompt"}
		if s.URL != "" {
			server["url"] = s.URL
		} else {
			server["command"] = s.Command
		}
		if len(s.Args) > 0 {
			server["args"] = s.Args
		}
		if len(s.Env) > 0 {
			server["env"] = s.Env
		}
		if len(s.Headers) > 0 {
			server["http_headers"] = s.Headers
		}
		settings["mcp_servers."+name] = server
	}
}
