//go:build unix

package worker

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whatsapp-channel/internal/config"
)

// project returns a folder in which a script has run.
func project(t *testing.T, script string) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git -c user.name=a -c user.email=a@a.test commit -qm a; }; git init -q; `+script)
	cmd.Dir = t.TempDir()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return cmd.Dir
}

func TestChangesAreCountedAndMasked(t *testing.T) {
	folder := project(t, `
		printf 'a\nb\n' > till.go; echo same > touched; printf '\0a' > logo.png; echo ignored > .gitignore
		printf -- '-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n' > key.pem
		commit
		printf 'a\nc\nd\n' > till.go; touch -t 200001010000 touched; printf '\0b' > logo.png; rm key.pem
		echo DB_PASSWORD=hunter2 > 'néw file'; echo secret > ignored; ln -s ignored link; mkdir state; echo secret > state/token`)
	c, err := ReadChanges(t.Context(), folder, config.Dir(filepath.Join(folder, "state")))
	want := []string{"key.pem  +0 −2", "logo.png  binary", "till.go  +2 −1", "link  new", "néw file  new, +1"}
	if err != nil || !slices.Equal(c.Files, want) {
		t.Fatalf("got %q, %v", c.Files, err)
	}
	for part, wanted := range map[string]bool{"\n a\n-b\n+c\n+d\n": true, "+DB_PASSWORD=[REDACTED]": true, "\n-[REDACTED]": true, "MIIE": false, "secret": false} {
		if strings.Contains(c.Patch, part) != wanted {
			t.Errorf("%q should be in the patch: %v\n%s", part, wanted, c.Patch)
		}
	}
}

func TestNoProgramOfTheRepositorysRuns(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	t.Setenv("RAN", ran)
	folder := project(t, `
		mkdir sub; (cd sub; git init -q; echo a > file; commit)
		echo a > file; echo a > other; commit
		for repository in . sub; do (
			cd $repository
			printf 'file filter=x.y diff=x\nother filter=z\n' > .git/info/attributes
			for key in core.fsmonitor diff.external diff.x.textconv diff.x.command filter.x.y.clean filter.z.process core.pager; do
				git config $key "echo $key >> $RAN; cat"
			done
			git config filter.x.y.required true; git config diff.submodule diff
			echo b > file; echo b > other
		) done`)
	c, err := ReadChanges(t.Context(), folder, "")
	if err != nil || !slices.Equal(c.Files, []string{"file  +1 −1", "other  +1 −1"}) {
		t.Errorf("got %q, %v", c.Files, err)
	}
	if which, err := os.ReadFile(ran); err == nil {
		t.Errorf("these ran: %s", which)
	}
}

func TestUnusualProjects(t *testing.T) {
	for script, want := range map[string]string{
		`echo a > a; git add a`:               "a  +1 −0",
		`echo a > a; commit`:                  "shop has no uncommitted changes.",
		`rm -r .git`:                          "not a git repository",
		`git config filter.a=b.clean cat`:     "cannot be turned off",
		`for i in $(seq 33); do : > $i; done`: "Files not listed: 3.",
		`echo a > a; commit; seq 500000 > a`:  "does not fit in 2 MB",
		`seq 500000 > a`:                      "does not fit in 2 MB",
	} {
		c, err := ReadChanges(t.Context(), project(t, script), "")
		got := c.Summary("shop")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || len(c.Patch) > longestPatch {
			t.Errorf("after %s: %.200s", script, got)
		}
	}
}
