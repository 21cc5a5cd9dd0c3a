package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The README shows the scene, and must show what the demo really prints.
func TestTheReadmeShowsTheScene(t *testing.T) {
	out, err := exec.Command("go", "run", ".").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	_, scene, _ := strings.Cut(string(out), "you>")
	scene, _, _ = strings.Cut("you>"+scene, "\nRun this in a terminal")
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(scene, "All 42 tests pass") || !strings.Contains(strings.ReplaceAll(string(readme), "\r", ""), scene) {
		t.Errorf("README.md lacks the scene, or the scene its end:\n%s", out)
	}
}

func TestTheSceneOnAPersonalNumber(t *testing.T) {
	out, err := exec.Command("go", "run", ".", "-personal").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, line := range []string{"you>    @claude run the tests", "Permission request [tbxkq]", "(reacts ✅)", "🤖 *All 42 tests pass.*"} {
		if !strings.Contains(string(out), line) {
			t.Errorf("no %q in:\n%s", line, out)
		}
	}
}
