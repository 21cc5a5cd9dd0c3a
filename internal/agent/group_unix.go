//go:build unix

package agent

import (
	"fmt"
	"os/exec"
	"syscall"
)

// A processGroup ties a child's life to ours, however ours ends. It is a shell that
// leads the child's process group and waits on a pipe that only we hold. The
// kernel's parent-death signal would do so only on Linux, and only for the child
// itself, which may be a launcher.
type processGroup struct{ watchdog *exec.Cmd }

// watchdogScript asks before it kills, so that a client can end the commands that
// it runs in groups of their own.
const watchdogScript = `trap '' TERM; read _; kill -TERM 0; sleep %d; kill -KILL 0`

func startInGroup(cmd *exec.Cmd) (*processGroup, error) {
	g := &processGroup{exec.Command("/bin/sh", "-c", fmt.Sprintf(watchdogScript, int(grace.Seconds())))}
	g.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := g.watchdog.StdinPipe(); err != nil { // it stays open until Wait
		return nil, err
	}
	if err := g.watchdog.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

// signal cannot reach a stranger: the group's id is taken until the watchdog is reaped.
func (g *processGroup) signal(signal syscall.Signal) {
	_ = syscall.Kill(-g.watchdog.Process.Pid, signal)
}

func (g *processGroup) terminate() { g.signal(syscall.SIGTERM) }

func (g *processGroup) kill() {
	g.signal(syscall.SIGKILL)
	_ = g.watchdog.Wait() // it reports the signal
}
