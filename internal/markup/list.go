package markup

import (
	"bytes"
	"strconv"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// listIndent is wide because spaces are narrow on a phone: two would hardly show.
const listIndent = "    "

// An itemStart is how a list item was written, which the syntax tree forgets.
type itemStart struct {
	indent int
	number string
}

const startAttribute = "start"

// itemParser notes each item's itemStart.
type itemParser struct{ parser.BlockParser }

func (p itemParser) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	line, _ := r.PeekLine()
	item, state := p.BlockParser.Open(parent, r, pc)
	if item != nil {
		marker := bytes.TrimLeft(line, " \t")
		digits := len(marker) - len(bytes.TrimLeftFunc(marker, isDigit))
		item.SetAttributeString(startAttribute, itemStart{len(line) - len(marker), string(marker[:digits])})
	}
	return item, state
}

func startOf(item ast.Node) itemStart {
	start, _ := item.AttributeString(startAttribute)
	return start.(itemStart)
}

func (p *page) list(list *ast.List) {
	if hangsUnderNumber(list) {
		p.margins = append(p.margins, margin{first: listIndent, rest: listIndent})
		defer func() { p.margins = p.margins[:len(p.margins)-1] }()
	}
	counted, number := leavesCounting(list), list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "- "
		switch {
		case counted:
			marker = strconv.Itoa(number) + string(list.Marker) + " "
			number++
		case list.IsOrdered(): // the numbers may mean something: steps 2, 5 and 9
			marker = startOf(item).number + string(list.Marker) + " "
		case list.Marker == '+': // may be a diff, where the sign matters
			marker = "+ "
		}
		if standsApart(item) {
			p.write("")
		}
		p.within(item, marker, listIndent)
	}
}

// leavesCounting reports whether the writer gave several items all one number.
func leavesCounting(list *ast.List) bool {
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		if startOf(item).number != startOf(list.FirstChild()).number {
			return false
		}
	}
	return list.IsOrdered() && list.ChildCount() > 1
}

// hangsUnderNumber reports whether bullets are two spaces in under "1.", which
// is one too few for Markdown to nest them.
func hangsUnderNumber(list *ast.List) bool {
	above, ok := list.PreviousSibling().(*ast.List)
	return ok && above.IsOrdered() && !list.IsOrdered() && startOf(list.FirstChild()).indent >= startOf(above.LastChild()).indent+2
}
