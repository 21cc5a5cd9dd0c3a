//go:build unix

package config

import "os"

func ownerOnly(dir string) error { return os.Chmod(dir, 0o700) }

// SyncDir makes the names in a folder survive a loss of power.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
