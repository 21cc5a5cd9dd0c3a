package setup

import (
	"encoding/json"
	"fmt"
	"os"
)

// SetAgentRoot makes a folder agent.root in config.json, and keeps the agent's other settings.
func (m Machine) SetAgentRoot(folder string) error {
	var settings struct{ Agent map[string]any }
	if data, err := os.ReadFile(m.Dir.Config()); err == nil && len(data) > 0 {
		if err := json.Unmarshal(data, &settings); err != nil {
			return fmt.Errorf("cannot read %s: %w", m.Dir.Config(), err)
		}
	}
	if settings.Agent == nil {
		settings.Agent = map[string]any{}
	}
	settings.Agent["root"] = folder
	file, err := readJSON(m.Dir.Config())
	if err != nil {
		return err
	}
	file.Set("agent", settings.Agent)
	return replaceFile(m.Dir.Config(), file.Bytes())
}
