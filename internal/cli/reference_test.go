package cli

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"whatsapp-channel/internal/ops"
)

const referencePath = "../../docs/reference.md"

var update = flag.Bool("update", false, "rewrite the tables in docs/reference.md")

func TestReferenceMatchesTheCode(t *testing.T) {
	written, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(string(written), "\r\n", "\n")
	have := want
	for name, table := range map[string]string{
		"tools":    "| Tool | Does | Arguments |\n|---|---|---|\n" + toolRows(),
		"commands": "| Command | Does | Flags |\n|---|---|---|\n" + commandRows(new(app).root()),
	} {
		mark := "<!-- " + name + " -->\n"
		place := regexp.MustCompile(`(?s)` + mark + `.*?<!-- end -->`)
		if !place.MatchString(want) {
			t.Fatalf("%s has no place for the %s", referencePath, name)
		}
		want = place.ReplaceAllLiteralString(want, mark+"\n"+table+"\n<!-- end -->")
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if have != want {
		t.Error("docs/reference.md is out of date. Run: go test ./internal/cli -run Reference -update")
	}
}

func tableRow(name, does string, details []string) string {
	cell := strings.NewReplacer("|", `\|`).Replace
	return fmt.Sprintf("| %s | %s | %s |\n", cell(name), cell(does), cell(strings.Join(details, "<br>")))
}

func toolRows() (rows string) {
	for _, op := range ops.Tools() {
		var params []string
		for _, p := range op.Params() {
			if !p.Required {
				p.Name += "?"
			}
			params = append(params, fmt.Sprintf("`%s`: %s", p.Name, p.Help))
		}
		name := "`" + op.Name + "`"
		if op.ReadOnly {
			name += " (read-only)"
		}
		rows += tableRow(name, op.Summary, params)
	}
	return rows
}

func commandRows(parent *cobra.Command) (rows string) {
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		var flags []string
		cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
			if _, usage := pflag.UnquoteUsage(f); !f.Hidden {
				flags = append(flags, fmt.Sprintf("`--%s`: %s", f.Name, usage))
			}
		})
		use := strings.TrimPrefix(parent.CommandPath()+" "+cmd.Use, cmd.Root().Name()+" ")
		rows += tableRow("`"+use+"`", cmd.Short, flags) + commandRows(cmd)
	}
	return rows
}
