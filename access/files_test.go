package access

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

func symlink(t *testing.T, target, link string) {
	t.Helper()
	if err := os.Symlink(target, link); err != nil {
		t.Skip("no symbolic links here:", err)
	}
}

func TestOpenFile(t *testing.T) {
	base := t.TempDir()
	at := func(name string) string { return filepath.Join(base, name) }
	for _, name := range []string{
		"home/secret", "home/project/a", "home/project-2/a", "home/docs/a", "tmp/a", "elsewhere/deep/a", "elsewhere/a", "dotfiles/config",
		"home/docs/state/device.db", "home/docs/state/spool/a", "home/docs/state/inbox/a", "home/docs/state/inbox-2/a",
	} {
		must(t, os.MkdirAll(filepath.Dir(at(name)), 0o700))
		must(t, os.WriteFile(at(name), []byte(name), 0o600))
	}
	for variable, name := range map[string]string{"HOME": "home", "USERPROFILE": "home", "TMPDIR": "tmp", "TMP": "tmp"} {
		t.Setenv(variable, at(name))
	}
	dir, project := config.Dir(at("state-link")), at("home/project")
	symlink(t, at("home/docs/state"), string(dir))
	symlink(t, project, at("project-link"))
	symlink(t, at("home/secret"), at("home/project/out"))
	symlink(t, at("elsewhere/deep"), at("home/project/deep"))
	symlink(t, "loop", at("home/project/loop"))
	symlink(t, dir.Keys(), at("home/project/keys"))
	symlink(t, dir.Keys(), dir.Join("inbox", "keys"))
	symlink(t, at("dotfiles/config"), dir.Config())
	must(t, os.Link(dir.Keys(), at("home/project/hard")))
	must(t, os.Link(dir.Join("spool", "a"), dir.Join("inbox", "hard")))
	g := Open(dir)
	write(t, g, `{"fileRoots": ["~/docs", "", "."]}`)

	for _, c := range []struct{ path, project, want string }{
		{"a", project, "home/project/a true"},
		{"a", at("project-link"), "home/project/a true"},
		{at("tmp/a"), "", "tmp/a true"},
		{"~/docs/a", project, "home/docs/a true"},
		{dir.Join("inbox", "a"), project, "home/docs/state/inbox/a true"},

		{"../secret", project, "home/secret false"},
		{"out", project, "home/secret false"},
		{"deep/../a", project, "elsewhere/a false"},
		{"../project-2/a", project, "home/project-2/a false"},
		{"secret", at("home"), "home/secret false"},
		{"home/secret", base, "home/secret false"},
		{"~/secret", "", "home/secret false"},

		{dir.Keys(), project, "NOT_ALLOWED"},
		{"device.db", string(dir), "NOT_ALLOWED"},
		{"~/docs/state/access.json", project, "NOT_ALLOWED"},
		{"~/docs/state/inbox-2/a", project, "NOT_ALLOWED"},
		{"inbox/../device.db", string(dir), "NOT_ALLOWED"},
		{"keys", project, "NOT_ALLOWED"},
		{"hard", project, "NOT_ALLOWED"},
		{dir.Join("inbox", "keys"), project, "NOT_ALLOWED"},
		{dir.Join("inbox", "hard"), project, "NOT_ALLOWED"},
		{dir.Config(), project, "NOT_ALLOWED"},

		{"absent", project, "NOT_FOUND"},
		{"a/b", project, "NOT_FOUND"},
		{".", project, "INVALID"},
		{"loop", project, "INVALID"},
		{"", project, "INVALID"},
		{"a", "", "INVALID"},
	} {
		var got string
		if f, inRoots, err := g.Policy().OpenFile(c.path, c.project); err != nil {
			got = string(chat.AsError(err).Code)
		} else {
			content, _ := io.ReadAll(f)
			f.Close()
			got = fmt.Sprint(string(content), " ", inRoots)
		}
		if got != c.want {
			t.Errorf("%q from %q: got %s, want %s", c.path, c.project, got, c.want)
		}
	}
}
