package markup

import (
	"bytes"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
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
	marks, tables := new(markCount), new(tableGuard)
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(inOrder[parser.BlockParser](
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
		parser.WithInlineParsers(inOrder[parser.InlineParser](
			guarded{parser.NewCodeSpanParser(), marks, nil},
			guarded{parser.NewLinkParser(), marks, isNoIndex},
			guarded{parser.NewAutoLinkParser(), marks, isWebLink},
			guarded{urlParser{}, marks, isURLTail},
			guarded{emphasisParser{}, marks, isNoLoneUnderscore},
		)...),
		parser.WithExtensions(extension.NewTableParser()),
		parser.WithParagraphTransformers(tables.around()...),
	).Parse(source)
}

func inOrder[T any](parsers ...T) []util.PrioritizedValue[T] {
	values := make([]util.PrioritizedValue[T], len(parsers))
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
	if g.marks.n == maxMarks || g.applies != nil && !g.applies(r.PrecedingCharacter(), line) {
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

func takeText(r text.Reader, n int) *ast.Text {
	_, segment := r.PeekLine()
	r.Advance(n)
	return ast.NewText(text.NewSingleLineValueFromSegment(segment.WithStop(segment.Start+n), r.Decoder()))
}
