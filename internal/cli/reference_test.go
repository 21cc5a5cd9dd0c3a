package cli

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/ops"
)

const referencePath = "../../docs/reference.md"

var update = flag.Bool("update", false, "rewrite the lists in docs/reference.md")

func TestReferenceMatchesTheCode(t *testing.T) {
	written, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(string(written), "\r\n", "\n")
	have := want
	for name, list := range map[string]string{
		"reading tools": toolList(true),
		"other tools":   toolList(false),
		"commands":      commandList(new(app).root()),
	} {
		mark := "<!-- " + name + " -->\n"
		place := regexp.MustCompile(`(?s)` + mark + `.*?<!-- end -->`)
		if !place.MatchString(want) {
			t.Fatalf("%s has no place for the %s", referencePath, name)
		}
		want = place.ReplaceAllLiteralString(want, mark+"\n"+list+"\n<!-- end -->")
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if have != want {
		t.Error("docs/reference.md is out of date. Run: go test ./internal/cli -run Reference -update")
	}
}

// toolList gives each tool's first sentence. Its schema has the rest.
func toolList(readOnly bool) (list string) {
	for _, op := range ops.Tools() {
		if op.ReadOnly != readOnly {
			continue
		}
		var params []string
		for _, p := range op.Params() {
			if !p.Required {
				p.Name += "?"
			}
			params = append(params, p.Name)
		}
		does, _, _ := strings.Cut(op.Summary, ". ")
		list += fmt.Sprintf("- `%s(%s)`: %s.\n", op.Name, strings.Join(params, ", "), strings.TrimSuffix(does, "."))
	}
	return list
}

// commandList leaves flags and subcommands' details to --help.
func commandList(root *cobra.Command) (list string) {
	for _, cmd := range root.Commands() {
		if cmd.Hidden {
			continue
		}
		var subcommands []string
		for _, sub := range cmd.Commands() {
			subcommands = append(subcommands, sub.Name())
		}
		use := strings.TrimSpace(cmd.Use + " " + strings.Join(subcommands, "|"))
		list += fmt.Sprintf("- `%s`: %s.\n", use, cmd.Short)
	}
	return list
}
