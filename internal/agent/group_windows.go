package agent

import (
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A processGroup ties a child's life to ours, however ours ends. It is a job, whose
// processes Windows kills when our handle to it closes.
type processGroup struct{ job windows.Handle }

func startInGroup(cmd *exec.Cmd) (*processGroup, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &processGroup{job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		if err = g.add(cmd.Process.Pid); err != nil {
			_ = cmd.Process.Kill() // it must not run outside the job
			_ = cmd.Wait()
		}
	}
	if err != nil {
		g.kill()
		return nil, err
	}
	return g, nil
}

func (g *processGroup) add(pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process) //nolint:errcheck // it was only borrowed
	return windows.AssignProcessToJobObject(g.job, process)
}

// terminate is as gentle as Windows allows.
func (g *processGroup) terminate() { _ = windows.TerminateJobObject(g.job, 1) }

func (g *processGroup) kill() { _ = windows.CloseHandle(g.job) }
