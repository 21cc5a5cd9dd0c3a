package setup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/session"
)

// serviceAgent returns the agent that the installed service runs, if any.
func (m Machine) serviceAgent() string {
	s, err := m.Service()
	if err != nil {
		return ""
	}
	definition, _ := os.ReadFile(s.File()) // the service's own check reports on it
	_, rest, _ := strings.Cut(string(definition), "--agent")
	rest = strings.NewReplacer("<string>", "", "</string>", "", `"`, "").Replace(rest)
	if words := strings.Fields(rest); len(words) > 0 {
		return words[0]
	}
	return ""
}

func (d *doctor) hasAgent() bool {
	return slices.ContainsFunc(d.status.Sessions, func(s session.Status) bool { return s.Kind == session.Agent })
}

func (d *doctor) checkAgent(settings config.Agent) {
	const check = "agent"
	agent, rootErr := d.serviceAgent(), d.checkAgentRoot(settings.Root)
	switch {
	case rootErr != nil:
		d.add(Broken, check, rootErr.Error(), "Set agent.root to a project's folder in "+d.Dir.Config())
	case len(settings.Command) > 0:
		d.checkProgram(check, settings.Command[0])
	case agent != "":
		d.checkProgram(check, agent)
	case d.hasAgent():
		d.ok(check, "running")
	default:
		d.ok(check, "not in use")
	}
}

// checkAgentRoot returns why the agent would refuse agent.root, if that is set.
func (m Machine) checkAgentRoot(root string) error {
	if root == "" {
		return nil
	}
	folder, err := config.Expand(root)
	if err == nil {
		folder, err = filepath.Abs(folder)
	}
	if err != nil {
		return err
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return errors.New("its folder is missing: " + root)
	}
	return access.CheckRoot(m.Dir, folder)
}
