// Package markup shapes text for the place where it will be read.
//
// What Claude writes is Markdown: [Format] turns it into WhatsApp's formatting
// and [Split] cuts the result into messages. What other people write must stay
// text wherever it lands: [Literal] is for an admin's phone, [Line] for a
// terminal or a row of results, [Inert] and [Attribute] for the tag that
// carries a message to Claude.
//
// Every function is pure, and takes time in proportion to its input.
package markup

import (
	"bytes"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
)

const (
	// fence opens and closes a monospace block.
	fence = "```"
	// maxMarkdown bounds the syntax tree, which can take a few hundred times
	// the memory of its text. Nobody reads this much as chat messages.
	maxMarkdown = 256 << 10
)

// Format turns Markdown into WhatsApp's formatting. Whatever is more likely
// code than markup stays as it was written, and so does a text over 256 KiB.
func Format(markdown string) string {
	if len(markdown) > maxMarkdown {
		return markdown
	}
	p := page{source: []byte(strings.ReplaceAll(markdown, "\r\n", "\n"))}
	p.blocks(parse(p.source))
	if formatted := strings.TrimRight(p.out.String(), "\n"); strings.TrimSpace(formatted) != "" {
		return formatted
	}
	return strings.TrimSpace(markdown) // all markup, such as a lone #
}

// A page collects the lines of a formatted text.
type page struct {
	source  []byte
	out     strings.Builder
	margins []margin // of the open quotes and list items, outermost first
}

// A margin starts each line of a quote or list item.
type margin struct {
	first, rest string
	begun       bool
}

func (p *page) blocks(parent ast.Node) {
	for n := range parent.Children() {
		if standsApart(n) {
			p.write("")
		}
		p.block(n)
	}
}

// standsApart reports whether an empty line goes before n.
func standsApart(n ast.Node) bool {
	previous, list := n.PreviousSibling(), n.Parent()
	if previous == nil {
		return false
	}
	if list.Kind() == ast.KindListItem {
		list = list.Parent()
	}
	if list, ok := list.(*ast.List); ok {
		return !list.IsTight
	}
	return n.(ast.BlockNode).HasBlankPreviousLines() || n.Kind() == previous.Kind() && n.Kind() == ast.KindParagraph ||
		n.Kind() == gfm.KindTable || previous.Kind() == gfm.KindTable
}

func (p *page) block(n ast.Node) {
	switch n := n.(type) {
	case *ast.Heading:
		p.write(p.styled(n, "", bold))
	case *ast.ThematicBreak:
		p.write("———")
	case *ast.CodeBlock:
		p.monospace(p.codeOf(n))
	case *ast.Blockquote:
		p.within(n, "> ", "> ")
	case *ast.List:
		p.list(n)
	case *gfm.Table:
		p.table(n)
	case *ast.Paragraph:
		p.write(p.indentation(n.Source()[0].Start) + p.withCheckBox(n, p.inlines(n, "")))
	default:
		p.write(p.inlines(n, ""))
	}
}

// codeOf returns the code in a block. It leaves out the name of the language,
// which WhatsApp would show as the first line, but nothing else after the fence.
func (p *page) codeOf(n *ast.CodeBlock) string {
	code, info := n.Value.Str(p.source), n.Info.Str(p.source)
	if strings.ContainsFunc(info, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("+#-_.", r) }) {
		return info + "\n" + code
	}
	return code
}

// indentation returns the white space that begins the line around i, so that a
// stack trace or YAML outside a fence keeps its shape. Behind a margin it is markup.
func (p *page) indentation(i int) string {
	if len(p.margins) > 0 {
		return ""
	}
	line := p.source[bytes.LastIndexByte(p.source[:i], '\n')+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// within writes the children of n behind a further margin.
func (p *page) within(n ast.Node, first, rest string) {
	p.margins = append(p.margins, margin{first: first, rest: rest})
	if n.HasChildren() {
		p.blocks(n)
	} else {
		p.write("")
	}
	p.margins = p.margins[:len(p.margins)-1]
}

// write adds lines behind the current margins.
func (p *page) write(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		var start strings.Builder
		for i, m := range p.margins {
			if m.begun {
				start.WriteString(m.rest)
			} else {
				start.WriteString(m.first)
			}
			p.margins[i].begun = true
		}
		p.out.WriteString(strings.TrimRight(start.String()+line, " "))
		p.out.WriteByte('\n')
	}
}

// monospace adds a block without margins, which would become part of the code.
// Three backticks in the code end the block early: WhatsApp has no escape for them.
func (p *page) monospace(code string) {
	if n := len(p.margins); n > 0 && !p.margins[n-1].begun {
		p.write("")
	}
	p.out.WriteString(fence + "\n" + strings.TrimSuffix(code, "\n") + "\n" + fence + "\n")
}
