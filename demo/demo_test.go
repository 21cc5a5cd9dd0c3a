package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// codes matches a prompt's code, which differs from run to run.
var codes = regexp.MustCompile(`(\[|"yes |"no |always )[a-z]{5}\b`)

func demo(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"run", "."}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return codes.ReplaceAllString(string(out), "${1}CODE")
}

func wantLines(t *testing.T, out string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(out, line) {
			t.Errorf("no %q in:\n%s", line, out)
		}
	}
}

// The README shows the scene, and must show what the demo really prints.
func TestTheReadmeShowsTheScene(t *testing.T) {
	t.Parallel()
	_, scene, _ := strings.Cut(demo(t), "you>")
	scene, _, _ = strings.Cut("you>"+scene, "\nRun this in a terminal")
	wantLines(t, scene, "/away", "has a plan", "you>    always CODE", "All 42 tests pass")
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, codes.ReplaceAllString(strings.ReplaceAll(string(readme), "\r", ""), "${1}CODE"), scene)
}

func TestTheSceneOnAPersonalNumber(t *testing.T) {
	t.Parallel()
	wantLines(t, demo(t, "-personal"), "claude> 🤖 Each session's", "Permission request [CODE]", "claude> 🤖 ✔️ shop has finished")
}
