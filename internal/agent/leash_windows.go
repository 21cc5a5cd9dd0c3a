package agent

import (
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A leash ties a child's life to ours, however ours ends. It is a job, whose
// processes Windows kills when our handle to it closes.
type leash struct{ job windows.Handle }

func startLeashed(cmd *exec.Cmd) (*leash, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	l := &leash{job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		if err = l.hold(cmd.Process.Pid); err != nil {
			_ = cmd.Process.Kill() // it must not run unleashed
			_ = cmd.Wait()
		}
	}
	if err != nil {
		l.kill()
		return nil, err
	}
	return l, nil
}

func (l *leash) hold(pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process) //nolint:errcheck // it was only borrowed
	return windows.AssignProcessToJobObject(l.job, process)
}

// tug is as gentle as Windows allows.
func (l *leash) tug() { _ = windows.TerminateJobObject(l.job, 1) }

func (l *leash) kill() { _ = windows.CloseHandle(l.job) }
