package e2e

import (
	"flag"
	"log"
	"runtime"
	"strconv"
	"testing"
)

// worldsPerCore is how many tests share a core, unless -parallel says otherwise.
// They spend most of their time waiting on timers and other processes.
const worldsPerCore = 3

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(worldsPerCore*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
