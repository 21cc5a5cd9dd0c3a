package proc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const roleVariable = "PROC_TEST_ROLE"

// TestMain lets the test binary play a parent, which lives until its input
// ends, and that parent's child.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "parent":
		child := play("child")
		child.Stdout = os.Stdout
		if child.Start() == nil {
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
	case "child":
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		fmt.Printf("%v\n", Ancestors()[:2])
		fmt.Println("waited:", WaitParent(ctx))
	default:
		m.Run()
	}
}

func play(role string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

func TestChildSeesItsAncestorsAndItsParentDie(t *testing.T) {
	parent := play("parent", "--flag", "", "two words")
	_, inErr := parent.StdinPipe()
	out, outErr := parent.StdoutPipe()
	if err := errors.Join(inErr, outErr, parent.Start()); err != nil {
		t.Fatal(err)
	}
	pid, lines := parent.Process.Pid, bufio.NewReader(out)

	got, _ := lines.ReadString('\n')
	if want := fmt.Sprintf("%v\n", []Process{{pid, parent.Args}, {os.Getpid(), os.Args}}); got != want {
		t.Errorf("got ancestors %s want %s", got, want)
	}
	if !Alive(pid) {
		t.Error("the parent should be alive")
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if rest, _ := io.ReadAll(lines); strings.TrimSpace(string(rest)) != "waited: <nil>" {
		t.Errorf("got %q", rest)
	}
	if Alive(pid) {
		t.Error("a zombie counts as alive")
	}
	_ = parent.Wait() // it was killed
	if Alive(pid) || Alive(0) || Alive(-1) {
		t.Error("no process counts as alive")
	}
}

func TestWaitParentOutlastsALivingParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := WaitParent(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
