package proc

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

const zombie = 5 // SZOMB in sys/proc.h

func parentOf(pid int) int {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(info.Eproc.Ppid)
}

func running(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && int(info.Proc.P_pid) == pid && info.Proc.P_stat != zombie
}

// commandLine reads a count, the program's path, zeros for padding, and then
// that many arguments. The environment comes after them.
func commandLine(pid int) []string {
	const countSize = 4
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < countSize {
		return nil
	}
	count := int(binary.NativeEndian.Uint32(data))
	_, rest, _ := strings.Cut(string(data[countSize:]), "\x00")
	args := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return args[:min(count, len(args))]
}
