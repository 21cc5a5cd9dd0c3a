package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
)

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// print shows a result, unless there is an error to return.
func (a *app) print(result fmt.Stringer, err error) error {
	switch {
	case err != nil:
		return err
	case a.json:
		return writeJSON(os.Stdout, result)
	}
	_, err = fmt.Println(harmless(result.String()))
	return err
}

// report is print for a result in the program's own prose, which may be wrapped.
func (a *app) report(result fmt.Stringer, err error) error {
	if err != nil || a.json {
		return a.print(result, err)
	}
	say(harmless(result.String()))
	return nil
}

func (a *app) printError(err error, args []string) {
	failure := chat.AsError(err)
	if a.json || slices.Contains(args, "--json") { // a mistake in an earlier flag leaves it unparsed
		_ = writeJSON(os.Stdout, struct {
			OK bool `json:"ok"`
			*chat.Error
		}{false, failure})
		return
	}
	fmt.Fprintln(os.Stderr, wrapFor(os.Stderr, harmless(failure.Error())))
}

// harmless keeps a text's lines, and escapes whatever else could steer a terminal.
func harmless(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = markup.Line(line, 0)
	}
	return strings.Join(lines, "\n")
}

// printList shows items as JSON, or as a table with a row for each.
func (a *app) printList[T any](items []T, ifEmpty string, heading []string, row func(T) []string) error {
	if a.json {
		return writeJSON(os.Stdout, items)
	}
	if len(items) == 0 {
		_, err := fmt.Println(ifEmpty)
		return err
	}
	rows := [][]string{heading}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return printTable(rows)
}

// printTable aligns columns by their width on screen. All but the last are cut short.
func printTable(rows [][]string) error {
	const widest = 40
	widths := make([]int, len(rows[0])-1)
	for _, row := range rows {
		for i := range widths {
			row[i] = markup.Line(row[i], widest)
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	out := bufio.NewWriter(os.Stdout)
	for _, row := range rows {
		var line string
		for i, width := range widths {
			line += row[i] + strings.Repeat(" ", width+2-uniseg.StringWidth(row[i]))
		}
		fmt.Fprintln(out, strings.TrimRight(line+markup.Line(row[len(widths)], 0), " "))
	}
	return out.Flush()
}
