//go:build unix

package clients

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Claude Code refuses channels when it is offline. So a Desk starts the server
// through this executable, which hands each push to that claude's own inbox.
// These variables choose its part.
const (
	serverVariable  = "WATEST_WRAPPED" // the server's command, a word per line
	forwardVariable = "WATEST_FORWARD"
)

// optOuts turn channels off, and would tell the server that nobody hears it.
var optOuts = []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DO_NOT_TRACK", "DISABLE_GROWTHBOOK"}

func init() {
	var err error
	switch {
	case os.Getenv(forwardVariable) != "":
		err = forwardPushes()
	case os.Getenv(serverVariable) != "":
		err = becomeServer(strings.Split(os.Getenv(serverVariable), "\n"))
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the test's wrapper:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// becomeServer sends this process's output through a forwarder, and then turns
// into the server, which so has claude as its parent and gets its signals.
func becomeServer(command []string) error {
	for _, name := range append(optOuts, serverVariable) {
		os.Unsetenv(name)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	forwarder := exec.Command(self)
	forwarder.Env = append(os.Environ(), forwardVariable+"=1")
	forwarder.Stdin, forwarder.Stdout, forwarder.Stderr = reader, os.Stdout, os.Stderr
	if err := forwarder.Start(); err != nil {
		return err
	}
	if err := unix.Dup2(int(writer.Fd()), syscall.Stdout); err != nil {
		return err
	}
	return syscall.Exec(command[0], command, os.Environ())
}

// forwardPushes copies the server's output until it ends, but for the pushes.
func forwardPushes() error {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	lines := bufio.NewReader(os.Stdin)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var frame struct {
			Method string
			Params push
		}
		if json.Unmarshal(line, &frame) == nil && frame.Method == "notifications/claude/channel" {
			err = frame.Params.deliver()
		} else {
			_, err = os.Stdout.Write(line)
		}
		if err != nil {
			return err
		}
	}
}

type push struct {
	Content string
	Meta    map[string]string
}

func (p push) deliver() error {
	var text strings.Builder
	text.WriteString(`<channel source="whatsapp"`)
	for _, key := range slices.Sorted(maps.Keys(p.Meta)) {
		fmt.Fprintf(&text, ` %s="%s"`, key, html.EscapeString(p.Meta[key]))
	}
	fmt.Fprintf(&text, ">\n%s\n</channel>", p.Content)

	inbox, err := net.Dial("unix", os.Getenv("CLAUDE_CODE_MESSAGING_SOCKET"))
	if err != nil {
		return err
	}
	defer inbox.Close()
	return json.NewEncoder(inbox).Encode(object{"type": "user", "message": object{"role": "user", "content": text.String()}})
}
