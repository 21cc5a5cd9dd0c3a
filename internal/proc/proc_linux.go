package proc

import (
	"fmt"
	"os"
	"strings"
)

func read(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // empty if it has gone
	return string(data)
}

func stat(pid int) (state string, parent int, ok bool) {
	// The fields follow the program's name in brackets, which may hold anything.
	line := read(pid, "stat")
	_, err := fmt.Sscan(line[strings.LastIndexByte(line, ')')+1:], &state, &parent)
	return state, parent, err == nil
}

func parentOf(pid int) int {
	_, parent, _ := stat(pid)
	return parent
}

func running(pid int) bool {
	state, _, ok := stat(pid)
	return ok && state != "Z" && state != "X"
}

func commandLine(pid int) []string {
	// A program that sets its own title pads the rest with zeros.
	line := strings.TrimRight(read(pid, "cmdline"), "\x00")
	if line == "" {
		return nil
	}
	return strings.Split(line, "\x00")
}
