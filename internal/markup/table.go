package markup

import (
	"cmp"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
)

const (
	// phoneColumns is about what a small phone shows of a monospace line
	// before it wraps, and a wrapped grid cannot be read.
	phoneColumns = 28
	columnGap    = "  "
)

// table writes a grid where that fits a phone, else one record for each row.
func (p *page) table(t *gfm.Table) {
	if grid, ok := p.grid(t); ok {
		p.monospace(grid)
		return
	}
	header := t.FirstChild()
	var labels []string
	for cell := header.FirstChild(); cell != nil; cell = cell.NextSibling() {
		labels = append(labels, p.styled(cell, "", bold))
	}
	if header.NextSibling() == nil {
		p.write(strings.Join(labels, "\n"))
	}
	for row := header.NextSibling(); row != nil; row = row.NextSibling() {
		if row.PreviousSibling() != header {
			p.write("")
		}
		for i, value := range p.cells(row, "") {
			switch {
			case labels[i] != "":
				p.write(labels[i] + ": " + cmp.Or(value, "–"))
			case value != "":
				p.write(value)
			}
		}
	}
}

func (p *page) cells(row ast.Node, open style) []string {
	var cells []string
	for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
		cells = append(cells, p.inlines(cell, open))
	}
	return cells
}

func (p *page) grid(t *gfm.Table) (grid string, fits bool) {
	var rows [][]string
	widths := make([]int, len(t.Alignments))
	total := len(columnGap) * (len(widths) - 1)
	for row := t.FirstChild(); row != nil; row = row.NextSibling() {
		cells := p.cells(row, unstyled)
		for i, cell := range cells {
			grown := max(0, uniseg.StringWidth(cell)-widths[i])
			widths[i] += grown
			total += grown
			if total > phoneColumns || strings.Contains(cell, fence) || strings.Contains(cell, "\n") {
				return "", false
			}
		}
		rows = append(rows, cells)
	}
	var b strings.Builder
	for r, cells := range rows {
		for i, cell := range cells {
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell))
			if t.Alignments[i] == gfm.AlignRight {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		b.WriteString(strings.TrimRight(strings.Join(cells, columnGap), " ") + "\n")
		if r == 0 {
			b.WriteString(strings.Repeat("-", total) + "\n")
		}
	}
	return b.String(), true
}
