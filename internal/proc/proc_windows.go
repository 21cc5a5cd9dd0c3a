package proc

import (
	"errors"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// maxCommandLine is Windows' limit of 32,767 UTF-16 units, and a header.
const maxCommandLine = 1<<16 + 64

func open(pid int) (windows.Handle, error) {
	return windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
}

func running(pid int) bool {
	process, err := open(pid)
	if err != nil {
		return !errors.Is(err, windows.ERROR_INVALID_PARAMETER) // others mean that it is not ours to see
	}
	defer windows.Close(process)
	event, err := windows.WaitForSingleObject(process, 0)
	return err != nil || event != windows.WAIT_OBJECT_0
}

// origin returns who started a process and when, or zeros if that is not known.
func origin(pid int) (parent int, started int64) {
	process, err := open(pid)
	if err != nil {
		return 0, 0
	}
	defer windows.Close(process)
	var info windows.PROCESS_BASIC_INFORMATION
	var created, exited, kernel, user windows.Filetime
	if windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil) != nil ||
		windows.GetProcessTimes(process, &created, &exited, &kernel, &user) != nil {
		return 0, 0
	}
	return int(info.InheritedFromUniqueProcessId), created.Nanoseconds()
}

// parentOf allows for Windows keeping a dead parent's id, which a younger
// process may have been given since.
func parentOf(pid int) int {
	parent, started := origin(pid)
	if _, parentStarted := origin(parent); parentStarted > started {
		return 0
	}
	return parent
}

func orphaned() bool {
	parent, started := origin(os.Getpid())
	if parent == 0 {
		return false
	}
	_, parentStarted := origin(parent)
	return parentStarted > started || !running(parent)
}

func commandLine(pid int) []string {
	process, err := open(pid)
	if err != nil {
		return nil
	}
	defer windows.Close(process)
	buffer := unsafe.Pointer(new([maxCommandLine / 8]uint64)) // aligned for the header
	if windows.NtQueryInformationProcess(process, windows.ProcessCommandLineInformation, buffer, maxCommandLine, nil) != nil {
		return nil
	}
	args, _ := windows.DecomposeCommandLine((*windows.NTUnicodeString)(buffer).String()) // nil if it is malformed
	return args
}

// Become runs a program in this process's place, and exits as it does. It returns
// only if the program cannot be started.
func Become(program string, args []string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}
