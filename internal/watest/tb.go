package watest

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
)

// TB is the part of testing.TB that this package needs. See Main for programs.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func check(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// testsPerCore is for tests that spend most of their time waiting on timers and other processes.
const testsPerCore = 3

// ShareCores has several parallel tests share each core, unless -parallel says
// otherwise. It is for a TestMain.
func ShareCores() {
	if err := flag.Set("test.parallel", strconv.Itoa(testsPerCore*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}
}

// Main lets a program that is no test use this package. It runs story, then
// the cleanups, and returns an exit code. Failures go to stderr.
func Main(story func(TB)) int {
	p := new(program)
	run := func(f func()) { // on a goroutine of its own, which Fatalf can end
		var wg sync.WaitGroup
		wg.Go(f)
		wg.Wait()
	}
	run(func() { story(p) })
	p.mu.Lock()
	cleanups := p.cleanups
	p.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		run(cleanup)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.exit
}

type program struct {
	mu       sync.Mutex
	cleanups []func()
	exit     int
}

func (p *program) Helper() {}

func (p *program) Errorf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exit = 1
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *program) Cleanup(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, f)
}

// Skip ends a test as skipped, and any other program as failed.
func Skip(t TB, why string) {
	t.Helper()
	if test, ok := t.(interface{ Skip(...any) }); ok {
		test.Skip(why)
	}
	t.Fatalf("%s", why)
}
