package markup

import "testing"

func TestDiff(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"a", "a", ""},
		{"a", "b", "- a\n+ b"},
		{"", "a\n", "+ a"},
		{"a\n", "", "- a"},
		{"a\n", "a", "  a\n- "},
		{"a\na", "a\na\na", "  a\n  a\n+ a"},
		{"1\n2\n3\nx\n4\n5\n6\n", "1\n2\n3\ny\n4\n5\n6\n", "…\n  2\n  3\n- x\n+ y\n  4\n  5\n…"},
		{"x\nsame\nx", "y\nsame\ny", "- x\n- same\n- x\n+ y\n+ same\n+ y"},
	} {
		if got := Diff(c.before, c.after); got != c.want {
			t.Errorf("Diff(%q, %q) = %q, want %q", c.before, c.after, got, c.want)
		}
	}
}
