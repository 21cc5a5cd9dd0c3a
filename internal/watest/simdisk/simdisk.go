// Package simdisk simulates the disk under the program's databases: syncs that are
// slow or fail, and a power cut that loses whatever was not synced. Test builds
// import it, and it does nothing unless their environment has [Variable]. It needs Linux.
package simdisk

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

// Variable holds a Disk as JSON.
const Variable = "WATEST_DISK"

// A Disk says what a sync does.
type Disk struct {
	// Delay is added to each sync.
	Delay time.Duration
	// Synced, if set, is a folder that gets a copy of each file as of its last sync.
	// Only one process at a time may write to the databases.
	Synced string
	// FailWhile, if set, names a file. While that exists, the gate's syncs fail.
	FailWhile string
	// Ungated makes the gate's syncs do nothing, to show that a test notices.
	Ungated bool
}

// String returns the value of Variable.
func (d Disk) String() string {
	value, _ := json.Marshal(d) // its fields are plain
	return string(value)
}

// Settle takes all that is in the state folder's databases to be on disk.
func (d Disk) Settle(state string) error {
	return eachFile(state, func(name string) error {
		return mirror(filepath.Join(state, name), filepath.Join(d.Synced, name))
	})
}

// Cut leaves the databases as a power cut could, after the process has been killed.
// Most files go back to their last sync. Some keep everything, since the system
// writes files out when it likes, and one database may so get ahead of the other.
func (d Disk) Cut(state string, rng *rand.Rand) error {
	const keepsOneIn = 3
	err := eachFile(state, func(name string) error {
		if rng.IntN(keepsOneIn) == 0 {
			return nil
		}
		return mirror(filepath.Join(d.Synced, name), filepath.Join(state, name))
	})
	return errors.Join(err, d.Settle(state))
}

// eachFile visits each database and its log. SQLite rebuilds the -shm file.
func eachFile(state string, visit func(name string) error) error {
	databases, err := filepath.Glob(filepath.Join(state, "*.db"))
	for _, path := range databases {
		err = errors.Join(err, visit(filepath.Base(path)), visit(filepath.Base(path)+"-wal"))
	}
	return err
}

// mirror gives one path the content of another. A missing file counts as empty.
func mirror(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}
