package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"whatsapp-channel/internal/watest"
)

// A process is a child whose lines are read with as little in between as can be.
type process struct {
	t     watest.TB
	cmd   *exec.Cmd
	in    io.Writer
	lines *bufio.Reader
}

func spawn(t watest.TB, cmd *exec.Cmd) *process {
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = os.Stderr
	check(t, cmd.Start())
	p := &process{t, cmd, in, bufio.NewReader(out)}
	t.Cleanup(p.kill)
	return p
}

func (p *process) say(line string) { fmt.Fprintln(p.in, line) }

// await reads up to a line with this text.
func (p *process) await(text string) {
	for {
		line, err := p.lines.ReadString('\n')
		if check(p.t, err); strings.Contains(line, text) {
			return
		}
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have been killed before
	_ = p.cmd.Wait()
}

// toTools starts the product, and returns how long it took to list its tools
// after Claude Code's handshake.
func toTools(t watest.TB, w *watest.World) time.Duration {
	var p *process
	took := timed(func() {
		p = spawn(t, w.Command())
		p.say(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
			`"clientInfo":{"name":"claude-code","version":"2"}}}`)
		p.await("protocolVersion")
		p.say(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		p.say(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		p.await("inputSchema")
	})
	w.WaitOnline()
	p.kill()
	w.WaitOffline()
	return took
}

// memory returns a process's VmRSS (now) or VmHWM (its peak), in MiB.
func memory(t watest.TB, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	check(t, err)
	return kib / 1024
}

func mib(n float64) string { return fmt.Sprintf("%.0f MiB", n) }

// cpu returns the time that a process's threads have run.
func cpu(t watest.TB, pid int) (total time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	check(t, err)
	for _, thread := range threads {
		stat, err := os.ReadFile(thread)
		check(t, err)
		var ran time.Duration
		_, err = fmt.Sscan(string(stat), &ran)
		check(t, err)
		total += ran
	}
	return total
}
