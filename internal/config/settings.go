package config

// Settings is config.json. Every part is optional.
type Settings struct {
	Transcribe Transcribe `json:"transcribe,omitzero"`
	// Notify is run when a decision waits for an admin.
	Notify []string `json:"notify,omitempty"`
	Agent  Agent    `json:"agent,omitzero"`
	// Updates turns on the daily look for a release. It is nil until the user has chosen.
	Updates *bool `json:"updates,omitempty"`
	// ClientVersion is the version of WhatsApp Web to claim, in place of the fetched one.
	ClientVersion [3]uint32 `json:"-"`
}

// Transcribe names a speech engine: a command, or an OpenAI-style endpoint.
type Transcribe struct {
	Command   []string `json:"command,omitempty"` // {wav} stands for the recording
	URL       string   `json:"url,omitempty"`
	Model     string   `json:"model,omitempty"`
	APIKeyEnv string   `json:"apiKeyEnv,omitempty"`
}

// Agent sets up the headless agent of `serve --agent`.
type Agent struct {
	Command []string `json:"command,omitempty"`
	Root    string   `json:"root,omitempty"`
	Model   string   `json:"model,omitempty"`
	Memory  string   `json:"memory,omitempty"` // local time of the daily update, as HH:MM
	// MCPServers are further servers for an admin's thread.
	MCPServers map[string]MCPServer `json:"mcpServers,omitempty"`
}
