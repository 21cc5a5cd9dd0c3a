package markup

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

const (
	// phoneColumns is about what a small phone shows of a monospace line
	// before it wraps, and a wrapped grid cannot be read.
	phoneColumns = 28
	columnGap    = "  "
)

// A tableGuard keeps from goldmark's table parser the paragraphs that are to stay
// text. That parser cannot be wrapped, so their lines are put aside while it runs.
type tableGuard struct{ aside []text.Segment }

// A paragraphStep is a function that goldmark calls with each paragraph.
type paragraphStep func(n *ast.Paragraph, source []byte)

func (f paragraphStep) Transform(n *ast.Paragraph, r text.Reader, _ parser.Context) { f(n, r.Source()) }

// around returns the steps that come before and after all others.
func (g *tableGuard) around() []util.PrioritizedValue[parser.ParagraphTransformer] {
	return []util.PrioritizedValue[parser.ParagraphTransformer]{
		{Value: paragraphStep(g.putAside), Priority: 0},
		{Value: paragraphStep(g.putBack), Priority: math.MaxInt32},
	}
}

func (g *tableGuard) putAside(n *ast.Paragraph, source []byte) {
	if !mayBeTable(n.Source(), source) {
		g.aside = n.Source()
		n.SetSource(nil)
	}
}

func (g *tableGuard) putBack(n *ast.Paragraph, _ []byte) {
	if g.aside != nil {
		n.SetSource(g.aside)
		g.aside = nil
	}
}

// mayBeTable is false of two kinds of table. One has a row with surplus cells, as
// from a || b, which would be dropped. The other has a header that dwarfs its rows,
// each of which is filled up to it and written with its labels.
func mayBeTable(lines []text.Segment, source []byte) bool {
	const labelGrowth = 16 // how many times longer labels may make a table
	size, rowCost, columns := 0, 0, math.MaxInt
	var previous []byte
	for _, segment := range lines {
		line := segment.Bytes(source)
		cells := countCells(line)
		if cells > columns {
			return false
		}
		if bytes.Contains(line, []byte("-")) && len(bytes.Trim(line, "|-: \t\r\n")) == 0 { // may underline a header
			columns = cells
			rowCost = max(rowCost, cells+len(previous)/labelGrowth)
		}
		size += len(line)
		previous = line
	}
	return rowCost*len(lines) <= size
}

func countCells(row []byte) int {
	row = util.TrimRightSpace(util.TrimLeftSpace(row))
	row = bytes.TrimSuffix(bytes.TrimPrefix(row, []byte("|")), []byte("|"))
	return 1 + bytes.Count(row, []byte("|")) - bytes.Count(row, []byte(`\|`))
}

// rowsOf returns a table's header, and then its other rows.
func rowsOf(t *gfm.Table) []ast.Node {
	rows := []ast.Node{t.FirstChild()}
	if body, ok := t.LastChild().(*gfm.TableBody); ok {
		rows = slices.AppendSeq(rows, body.Children())
	}
	return rows
}

// table writes a grid where that fits a phone, else one record for each row.
func (p *page) table(t *gfm.Table) {
	rows := rowsOf(t)
	if grid, ok := p.grid(rows); ok {
		p.monospace(grid)
		return
	}
	var labels []string
	for cell := range rows[0].Children() {
		labels = append(labels, p.styled(cell, "", bold))
	}
	if len(rows) == 1 {
		p.write(strings.Join(labels, "\n"))
	}
	for r, row := range rows[1:] {
		if r > 0 {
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
	for cell := range row.Children() {
		cells = append(cells, p.inlines(cell, open))
	}
	return cells
}

func (p *page) grid(table []ast.Node) (grid string, fits bool) {
	var rows [][]string
	header := slices.Collect(table[0].Children())
	widths := make([]int, len(header))
	total := len(columnGap) * (len(widths) - 1)
	for _, row := range table {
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
			if header[i].(*gfm.TableCell).Alignment == gfm.AlignRight {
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
