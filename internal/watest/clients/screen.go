//go:build unix

package clients

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The terminal is large, so that little wraps or scrolls away.
const (
	screenRows    = 60
	screenColumns = 200
)

// A screen is as much of a terminal as Claude Code needs. It redraws only the
// cells that change, so its words cannot be found in the raw output.
type screen struct {
	mu          sync.Mutex
	cells       [screenRows][screenColumns]rune
	row, column int
	text        string // of the cells; empty once they have changed
}

// show draws a program's output until it ends.
func (s *screen) show(output io.Reader) {
	in := bufio.NewReader(output)
	for {
		r, _, err := in.ReadRune()
		if err != nil {
			return
		}
		var arguments string
		var command rune
		if r == '\x1b' {
			arguments, command = readEscape(in)
		}
		s.mu.Lock()
		s.put(r)
		s.control(arguments, command)
		s.text = ""
		s.mu.Unlock()
	}
}

// readEscape consumes an escape sequence, and returns it if it is a control sequence.
func readEscape(in *bufio.Reader) (arguments string, command rune) {
	until := func(last func(rune) bool) (string, rune) {
		var text strings.Builder
		for {
			r, _, err := in.ReadRune()
			if err != nil || last(r) {
				return text.String(), r
			}
			text.WriteRune(r)
		}
	}
	switch kind, _ := in.ReadByte(); kind {
	case '[':
		return until(func(r rune) bool { return r >= '@' })
	case ']', 'P', '_': // a title, a link or a query
		if _, end := until(func(r rune) bool { return r == '\a' || r == '\x1b' }); end == '\x1b' {
			_, _ = in.ReadByte() // the next read fails too
		}
	case '(':
		_, _ = in.ReadByte()
	}
	return "", 0
}

func (s *screen) put(r rune) {
	switch {
	case r == '\r':
		s.column = 0
	case r == '\n' && s.row == screenRows-1:
		copy(s.cells[:], s.cells[1:])
		clear(s.cells[s.row][:])
	case r == '\n':
		s.row++
	case r >= ' ':
		s.cells[s.row][s.column] = r
		s.move(s.row, s.column+1)
	}
}

func (s *screen) move(row, column int) {
	s.row = min(max(row, 0), screenRows-1)
	s.column = min(max(column, 0), screenColumns-1)
}

func (s *screen) control(arguments string, command rune) {
	first, second, _ := strings.Cut(arguments, ";")
	n, _ := strconv.Atoi(first) // one that is left out is zero
	m, _ := strconv.Atoi(second)
	steps := max(n, 1)
	switch command {
	case 'A':
		s.move(s.row-steps, s.column)
	case 'B':
		s.move(s.row+steps, s.column)
	case 'C':
		s.move(s.row, s.column+steps)
	case 'D':
		s.move(s.row, s.column-steps)
	case 'G':
		s.move(s.row, n-1)
	case 'H':
		s.move(n-1, m-1)
	case 'K':
		erase(s.cells[s.row][:], s.column, n)
	case 'J':
		erase(s.cells[s.row][:], s.column, n)
		if n == 0 {
			clear(s.cells[s.row+1:])
		} else {
			clear(s.cells[:])
		}
	}
}

func erase(line []rune, cursor, mode int) {
	switch mode {
	case 0:
		clear(line[cursor:])
	case 1:
		clear(line[:cursor+1])
	default:
		clear(line)
	}
}

// String returns the lines that have text, with single spaces between words.
func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.text != "" {
		return s.text
	}
	var lines []string
	for row := range s.cells {
		if s.cells[row] == [screenColumns]rune{} {
			continue
		}
		line := strings.ReplaceAll(string(s.cells[row][:]), "\x00", " ")
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	s.text = strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
	return s.text
}
