package holder

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"whatsapp-channel/internal/config"
)

const (
	socketName = "holder.sock"
	// longestSocket is the shortest limit on a socket's path among the systems.
	longestSocket = 103
)

func dial(dir config.Dir) (conn net.Conn, err error) {
	err = bySocketPath(dir, func(path string) error {
		conn, err = net.Dial("unix", path)
		return err
	})
	return conn, err
}

// listen opens the socket. The caller has the lock, so any socket there is stale.
// The folder's mode keeps other users out until the socket's own does.
func listen(dir config.Dir) (listener *net.UnixListener, err error) {
	if err := os.Remove(dir.Join(socketName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = bySocketPath(dir, func(path string) error {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open a socket in the state folder: %w. Choose a short local path with WHATSAPP_STATE_DIR", err)
	}
	listener.SetUnlinkOnClose(false)
	_ = os.Chmod(dir.Join(socketName), 0o600) // Windows has no such mode
	return listener, nil
}

// bySocketPath calls use with a path to the socket that is short enough. For a
// long folder it goes through a private link that lasts only for the call, so
// the socket itself never lies where another user could put one.
func bySocketPath(dir config.Dir, use func(path string) error) error {
	if path := dir.Join(socketName); len(path) <= longestSocket {
		return use(path)
	}
	const linkRoom = 30
	parent := os.TempDir()
	if len(parent) > longestSocket-linkRoom {
		parent = "/tmp"
	}
	temp, err := os.MkdirTemp(parent, "wa")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	link := filepath.Join(temp, "s")
	if err := os.Symlink(string(dir), link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketName))
}
