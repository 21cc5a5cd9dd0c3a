package markup

import (
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
)

// listIndent is wide because spaces are narrow on a phone: two would hardly show.
const listIndent = "    "

// lineAttribute holds a list item's first line, of which the syntax tree forgets
// the number and the indentation.
const lineAttribute = "line"

// itemParser sets each item's lineAttribute.
type itemParser struct{ parser.BlockParser }

func (p itemParser) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	line, _ := r.PeekLine()
	item, state := p.BlockParser.Open(parent, r, pc)
	if item != nil {
		item.SetAttribute(lineAttribute, text.NewMultiLineValue(line, text.IdentityDecoder))
	}
	return item, state
}

// An itemStart is how a list item was written.
type itemStart struct {
	indent int
	number string
}

func startOf(item ast.Node) itemStart {
	attribute, _ := item.Attribute(lineAttribute)
	line := attribute.Str(nil)
	marker := strings.TrimLeft(line, " \t")
	digits := len(marker) - len(strings.TrimLeftFunc(marker, isDigit))
	return itemStart{len(line) - len(marker), marker[:digits]}
}

// withCheckBox draws the [ ] or [x] that begins a list item. formatted is the
// paragraph's text.
func (p *page) withCheckBox(n *ast.Paragraph, formatted string) string {
	if n.Parent().Kind() != ast.KindListItem || n.PreviousSibling() != nil {
		return formatted
	}
	for typed, drawn := range map[string]string{"[ ]": "☐ ", "[x]": "☑ ", "[X]": "☑ "} {
		rest, isBox := strings.CutPrefix(formatted, typed)
		words := strings.TrimLeft(rest, " \t\n")
		if isBox && (rest == "" || words != rest) && p.source[n.Source()[0].Start] == '[' {
			return drawn + words
		}
	}
	return formatted
}

func (p *page) list(list *ast.List) {
	if hangsUnderNumber(list) {
		p.margins = append(p.margins, margin{first: listIndent, rest: listIndent})
		defer func() { p.margins = p.margins[:len(p.margins)-1] }()
	}
	counted, number := leavesCounting(list), list.Start
	for item := range list.Children() {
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
	for item := range list.Children() {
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
