package setup

import "whatsapp-channel/internal/config"

// SetAgentRoot makes a folder agent.root in config.json, and keeps the agent's other settings.
func (m Machine) SetAgentRoot(folder string) error {
	file, err := readJSON(m.Dir.Config())
	if err != nil {
		return err
	}
	err = file.EditObject("agent", func(agent config.Node) error {
		agent.Set("root", folder)
		return nil
	})
	if err != nil {
		return err
	}
	return replaceFile(m.Dir.Config(), file.Bytes())
}
