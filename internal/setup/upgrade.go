package setup

import "context"

// Installed returns the file that an upgrade replaces: the one that entries name, or
// the running one if setup has yet to copy it there.
func (m Machine) Installed() string {
	if exists(m.Program) {
		return m.Program
	}
	return m.running
}

// RestartIfRunning restarts the service, and leaves one alone that is stopped or absent.
func (m Machine) RestartIfRunning(ctx context.Context) (restarted bool, err error) {
	s, absent := m.Service()
	if absent != nil {
		return false, nil
	}
	if _, running := s.State(ctx); !running {
		return false, nil
	}
	return true, s.Restart(ctx)
}

// SetUpdates turns the daily look for a release on or off in config.json.
func (m Machine) SetUpdates(on bool) error {
	file, err := readJSON(m.Dir.Config())
	if err != nil {
		return err
	}
	file.Set("updates", on)
	return replaceFile(m.Dir.Config(), file.Bytes())
}
