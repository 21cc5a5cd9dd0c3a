package watest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// The product reads its ancestors' command lines and watches its parent, so a
// session needs a parent process that looks like claude. This executable plays
// it when it is started with these variables.
const (
	childVariable  = "WATEST_CHILD"        // the command, a word per line
	stderrVariable = "WATEST_CHILD_STDERR" // a file
)

func init() {
	if command := os.Getenv(childVariable); command != "" {
		exit, err := playParent(strings.Split(command, "\n"), os.Getenv(stderrVariable))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(exit)
	}
}

// playParent runs the command on this process's input and output. The first
// line of its own stderr is the child's pid, or else an error.
func playParent(command []string, stderrPath string) (int, error) {
	os.Unsetenv(childVariable)
	os.Unsetenv(stderrVariable)
	stderr, err := os.Create(stderrPath)
	if err != nil {
		return 1, err
	}
	child := exec.Command(command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, stderr
	if err := child.Start(); err != nil {
		return 1, err
	}
	fmt.Fprintln(os.Stderr, child.Process.Pid)
	_ = child.Wait() // the exit code tells
	return child.ProcessState.ExitCode(), nil
}
