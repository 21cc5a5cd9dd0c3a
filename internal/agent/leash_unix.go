//go:build unix

package agent

import (
	"fmt"
	"os/exec"
	"syscall"
)

// A leash ties a child's life to ours, however ours ends. It is a shell that
// leads the child's process group and waits on a pipe that only we hold. The
// kernel's parent-death signal would do so only on Linux, and only for the child
// itself, which may be a launcher.
type leash struct{ keeper *exec.Cmd }

// keeperScript asks before it kills, so that a client can end the commands that
// it runs in groups of their own.
const keeperScript = `trap '' TERM; read _; kill -TERM 0; sleep %d; kill -KILL 0`

func startLeashed(cmd *exec.Cmd) (*leash, error) {
	l := &leash{exec.Command("/bin/sh", "-c", fmt.Sprintf(keeperScript, int(grace.Seconds())))}
	l.keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := l.keeper.StdinPipe(); err != nil { // it stays open until Wait
		return nil, err
	}
	if err := l.keeper.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: l.keeper.Process.Pid}
	if err := cmd.Start(); err != nil {
		l.kill()
		return nil, err
	}
	return l, nil
}

// signal cannot reach a stranger: the group's id is taken until the keeper is reaped.
func (l *leash) signal(signal syscall.Signal) { _ = syscall.Kill(-l.keeper.Process.Pid, signal) }

func (l *leash) tug() { l.signal(syscall.SIGTERM) }

func (l *leash) kill() {
	l.signal(syscall.SIGKILL)
	_ = l.keeper.Wait() // it reports the signal
}
