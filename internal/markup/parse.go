package markup

import (
	"bytes"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// goldmark can rescan a paragraph for each mark in it, and a line for each
// level of nesting. With both capped, its work is linear. Past a cap, markup
// stays text.
const (
	maxMarks = 256 // in one paragraph
	maxDepth = 16  // nodes above a block; each level of a list takes two
)

// parse reads the Markdown of a programmer's chat. It differs from GitHub's in
// having no HTML and no link definitions, both of which would hide text, and in
// taking marks for code where they look like it.
func parse(source []byte) ast.Node {
	marks := new(markCount)
	return parser.NewParser(
		parser.WithBlockParsers(inOrder(
			parser.NewSetextHeadingParser(),
			parser.NewThematicBreakParser(),
			shallow{parser.NewListParser(), isNoSchedule},
			itemParser{parser.NewListItemParser()},
			parser.NewCodeBlockParser(),
			parser.NewATXHeadingParser(),
			parser.NewFencedCodeBlockParser(),
			shallow{parser.NewBlockquoteParser(), isQuote},
			parser.NewParagraphParser(),
		)...),
		parser.WithInlineParsers(inOrder(
			guarded{extension.NewTaskCheckBoxParser(), marks, isCheckBox},
			guarded{parser.NewCodeSpanParser(), marks, nil},
			guarded{parser.NewLinkParser(), marks, isNoIndex},
			guarded{parser.NewAutoLinkParser(), marks, isWebLink},
			guarded{urlParser{}, marks, isURLTail},
			guarded{emphasisParser{parser.NewEmphasisParser()}, marks, isNoLoneUnderscore},
			guarded{extension.NewStrikethroughParser(), marks, nil},
		)...),
		parser.WithParagraphTransformers(inOrder(soundTables{extension.NewTableParagraphTransformer()})...),
	).Parse(text.NewReader(source))
}

func inOrder(parsers ...any) []util.PrioritizedValue {
	values := make([]util.PrioritizedValue, len(parsers))
	for i, p := range parsers {
		values[i] = util.Prioritized(p, i)
	}
	return values
}

// shallow opens a block only where it applies, and none below maxDepth.
type shallow struct {
	parser.BlockParser
	applies func(line []byte) bool
}

func (s shallow) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	// Between two items, the list parser opens nothing but keeps its own state.
	line, _ := r.PeekLine()
	if parent.Kind() != ast.KindList && (depth > maxDepth || !s.applies(util.TrimLeftSpace(line))) {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, r, pc)
}

// isNoSchedule tells a list from cron's * * * * *.
func isNoSchedule(line []byte) bool { return !bytes.HasPrefix(line, []byte("* * ")) }

// isQuote tells a quote from >= 3 and from Python's >>>.
func isQuote(line []byte) bool { return len(line) < 2 || util.IsSpace(line[1]) }

// soundTables leaves two kinds of table as text. One has a row with surplus
// cells, as from a || b, which would be dropped. The other has a header that
// dwarfs its rows, each of which is filled up to it and written with its labels.
type soundTables struct{ parser.ParagraphTransformer }

func (t soundTables) Transform(n *ast.Paragraph, r text.Reader, pc parser.Context) {
	const labelGrowth = 16 // how many times longer labels may make a table
	lines, size, rowCost, columns := n.Lines(), 0, 0, math.MaxInt
	var previous []byte
	for _, segment := range lines.Sliced(0, lines.Len()) {
		line := segment.Value(r.Source())
		cells := countCells(line)
		if cells > columns {
			return
		}
		if bytes.Contains(line, []byte("-")) && len(bytes.Trim(line, "|-: \t\r\n")) == 0 { // may underline a header
			columns = cells
			rowCost = max(rowCost, cells+len(previous)/labelGrowth)
		}
		size += len(line)
		previous = line
	}
	if rowCost*lines.Len() <= size {
		t.ParagraphTransformer.Transform(n, r, pc)
	}
}

func countCells(row []byte) int {
	row = util.TrimRightSpace(util.TrimLeftSpace(row))
	row = bytes.TrimSuffix(bytes.TrimPrefix(row, []byte("|")), []byte("|"))
	return 1 + bytes.Count(row, []byte("|")) - bytes.Count(row, []byte(`\|`))
}

// A markCount counts the marks in the block that is being parsed.
type markCount struct {
	block ast.Node
	n     int
}

// guarded runs a parser only where it applies, and only for the first maxMarks
// marks of a block.
type guarded struct {
	parser.InlineParser
	marks   *markCount
	applies func(before rune, line []byte) bool // nil is everywhere
}

func (g guarded) Parse(block ast.Node, r text.Reader, pc parser.Context) ast.Node {
	if g.marks.block != block {
		*g.marks = markCount{block: block}
	}
	line, _ := r.PeekLine()
	if g.marks.n == maxMarks || g.applies != nil && !g.applies(r.PrecendingCharacter(), line) {
		return nil
	}
	g.marks.n++
	return g.InlineParser.Parse(block, r, pc)
}

// CloseBlock lets the link parser turn its unmatched brackets back into text.
func (g guarded) CloseBlock(block ast.Node, r text.Reader, pc parser.Context) {
	if closer, ok := g.InlineParser.(parser.CloseBlocker); ok {
		closer.CloseBlock(block, r, pc)
	}
}

// isCheckBox tells [x] from the link [x](url).
func isCheckBox(_ rune, line []byte) bool {
	return len(line) >= 3 && line[2] == ']' && (len(line) == 3 || util.IsSpace(line[3]))
}

// isNoIndex tells a link from handlers[i](request).
func isNoIndex(before rune, line []byte) bool {
	return line[0] != '[' || !isAlphanumeric(before) && before != ']'
}

// isNoLoneUnderscore leaves _this_ as text. WhatsApp writes italics the same way,
// and parsing could only lose the underscores of _id and type_.
func isNoLoneUnderscore(_ rune, line []byte) bool {
	return line[0] != '_' || bytes.HasPrefix(line, []byte("__"))
}

// isWebLink tells <https://…> from vector<std::string>.
func isWebLink(_ rune, line []byte) bool {
	return bytes.HasPrefix(line, []byte("<https://")) || bytes.HasPrefix(line, []byte("<http://"))
}

func isURLTail(_ rune, line []byte) bool { return bytes.HasPrefix(line, []byte("://")) }

// urlParser takes a bare URL as text, from its colon on.
type urlParser struct{}

func (urlParser) Trigger() []byte { return []byte{':'} }

func (urlParser) Parse(_ ast.Node, r text.Reader, _ parser.Context) ast.Node {
	url, _ := r.PeekLine()
	if end := bytes.IndexFunc(url, func(c rune) bool { return c <= ' ' || c > '~' || c == ']' || c == '`' }); end >= 0 {
		url = url[:end]
	}
	// Marks at the end may close emphasis around the URL.
	return takeText(r, len(bytes.TrimRight(url, `*_~.,:;!?)"'\`)))
}

func takeText(r text.Reader, n int) ast.Node {
	_, segment := r.PeekLine()
	r.Advance(n)
	return ast.NewTextSegment(segment.WithStop(segment.Start + n))
}

// emphasisParser leaves alone the stars and underscores of code.
type emphasisParser struct{ parser.InlineParser }

func (e emphasisParser) Parse(block ast.Node, r text.Reader, pc parser.Context) ast.Node {
	before := r.PrecendingCharacter()
	line, at := r.PeekLine()
	if n := dunderLength(line); n > 0 {
		return takeText(r, n)
	}
	label := closesLabel(pc.LastDelimiter(), r.Source()[:at.Start])
	n := e.InlineParser.Parse(block, r, pc)
	if d, ok := n.(*parser.Delimiter); ok && d.Char == '*' {
		after := line[d.Length:]
		if d.Length == 2 {
			// Markdown wants a space outside **「this」**, and these scripts have none.
			next, _ := utf8.DecodeRune(after)
			d.CanOpen = d.CanOpen || isUnspaced(before) && len(after) > 0 && !unicode.IsSpace(next)
			d.CanClose = d.CanClose || isUnspaced(next) && !unicode.IsSpace(before) || label
		}
		d.CanOpen = d.CanOpen && starsCanOpen(before, d.Length, after)
		d.CanClose = d.CanClose && starsCanClose(before, d.Length, after)
	}
	return n
}

// isUnspaced includes Korean, whose particles follow a word at once.
func isUnspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// dunderLength measures a name such as __init__ at the start of line.
func dunderLength(line []byte) int {
	if !bytes.HasPrefix(line, []byte("__")) {
		return 0
	}
	rest := bytes.TrimLeftFunc(line, func(r rune) bool { return r == '_' || isAlphanumeric(r) })
	name := line[:len(line)-len(rest)]
	if !bytes.HasSuffix(bytes.TrimLeft(name, "_"), []byte("__")) {
		return 0
	}
	return len(name)
}

// starsCanOpen is false in 2**3 and src/**. One star is so common in globs and
// code that it opens only what begins like prose: a star that is left shows as
// itself or as bold, but one that is taken becomes an underscore.
func starsCanOpen(before rune, stars int, after []byte) bool {
	if stars > 1 {
		return !isAlphanumeric(before) && !strings.ContainsRune(`)]\`, before) && (before != '/' || startsAlphanumeric(after))
	}
	next, _ := utf8.DecodeRune(after)
	return (before >= utf8.RuneSelf || strings.ContainsRune(" \t\n([|", before)) &&
		(next >= utf8.RuneSelf || isAlphanumeric(next) || strings.ContainsRune("`\"([", next))
}

// starsCanClose is false in 2*3, src/*, test*.go, test_* and src/**/main.go.
func starsCanClose(before rune, stars int, after []byte) bool {
	if stars > 1 {
		return before != '/' || !bytes.HasPrefix(after, []byte("/"))
	}
	return before != '/' && before != '_' && !startsAlphanumeric(bytes.TrimPrefix(after, []byte(".")))
}

// closesLabel is true in **Note:**text, which Markdown's own rules leave as stars.
func closesLabel(opener *parser.Delimiter, before []byte) bool {
	const longestLabel = 200
	if opener == nil || opener.Length != 2 || len(before)-opener.Segment.Stop > longestLabel {
		return false
	}
	label := before[opener.Segment.Stop:]
	last, _ := utf8.DecodeLastRune(label)
	return endsLabel(last) && !bytes.ContainsAny(label, "(){}=\n")
}

func endsLabel(r rune) bool { return strings.ContainsRune(":.!?：。！？", r) }

func startsAlphanumeric(s []byte) bool { return len(s) > 0 && isAlphanumeric(rune(s[0])) }
