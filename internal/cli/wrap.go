package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// say prints a line, or several, of the program's own prose.
func say(words ...any) { fmt.Print(wrapFor(os.Stdout, fmt.Sprintln(words...))) }

func sayf(format string, args ...any) { say(fmt.Sprintf(format, args...)) }

// wrapFor fits text to a terminal, which by itself would break lines within words.
// For a pipe or a file the text stays as it is.
func wrapFor(f *os.File, text string) string {
	width, _, err := term.GetSize(int(f.Fd()))
	if err != nil || width == 0 {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = wrap(line, width)
	}
	return strings.Join(lines, "\n")
}

var (
	// margin is what a line's further rows are indented by: its columns but the last,
	// or its mark as an item of a list.
	margin = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:.{0,38}  )? *(?:\d\. |- )?`) })
	// toCopy finds a command at the end of a line. A break in it would be pasted too.
	toCopy = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\brun: (.+)|: (\S*whatsapp-channel\b.*)`) })
)

func wrap(line string, width int) string {
	if uniseg.StringWidth(line) <= width {
		return line
	}
	row := margin().FindString(line)
	prose, command := line[len(row):], ""
	if found := toCopy().FindStringSubmatch(prose); found != nil {
		command = found[1] + found[2]
	}
	words := strings.Fields(strings.TrimSuffix(prose, command))
	if command != "" {
		words = append(words, command)
	}
	indent, rows := strings.Repeat(" ", uniseg.StringWidth(row)), ""
	for i, word := range words {
		switch {
		case i == 0:
			row += word
		case uniseg.StringWidth(row+" "+word) <= width:
			row += " " + word
		default:
			rows, row = rows+row+"\n", indent+word
		}
	}
	return rows + row
}
