package markup

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/text"
)

// A style is a set of WhatsApp's marks.
type style string

const (
	bold   style = "*"
	italic style = "_"
	struck style = "~"
	// unstyled is for monospace blocks, where marks would show: they count as
	// open already, so are not written. Only struck is, since it negates its text.
	unstyled = bold + italic + "`"
)

// inlines formats the children of parent, inside the marks that are open.
func (p *page) inlines(parent ast.Node, open style) string {
	var b strings.Builder
	for n := range parent.Children() {
		b.WriteString(p.inline(n, open))
	}
	return b.String()
}

func (p *page) inline(n ast.Node, open style) string {
	switch n := n.(type) {
	case *ast.Text:
		return p.text(n)
	case *ast.CodeSpan:
		return p.code(n, open)
	case *ast.Strong:
		return p.bold(n, open)
	case *ast.Emphasis:
		return p.styled(n, open, italic)
	case *gfm.Strikethrough:
		return p.styled(n, open, struck)
	case *ast.Link:
		return link(p.inlines(n, open), n.Destination.Str(p.source), n.Title.Str(p.source))
	case *ast.Image:
		return link(p.inlines(n, open), n.Destination.Str(p.source), n.Title.Str(p.source))
	case *ast.AutoLink:
		return n.Label.Str(p.source)
	}
	return p.inlines(n, open)
}

// bold sets a label off from a word that follows it at once, since WhatsApp ends
// no mark before a letter.
func (p *page) bold(n ast.Node, open style) string {
	s := p.styled(n, open, bold)
	last, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(s, string(bold)))
	if next, ok := n.NextSibling().(*ast.Text); ok && endsLabel(last) && startsAlphanumeric(next.Value.Bytes(p.source)) {
		s += " "
	}
	return s
}

// styled puts the children of n between marks. On WhatsApp a mark ends with its
// line and cannot nest in itself.
func (p *page) styled(n ast.Node, open, mark style) string {
	if strings.Contains(string(open), string(mark)) {
		return p.inlines(n, open)
	}
	lines := strings.Split(p.inlines(n, open+mark), "\n")
	for i, line := range lines {
		if line = strings.TrimSpace(line); line != "" {
			lines[i] = between(mark, line)
		}
	}
	return strings.Join(lines, "\n")
}

// between puts a line between marks, but for a URL at either end: a phone would take
// the mark for part of the address. Struck text keeps its marks, which negate it.
func between(mark style, line string) string {
	if mark == struck || !strings.Contains(line, "://") {
		return string(mark) + line + string(mark)
	}
	words := strings.Split(line, " ")
	isWord := func(s string) bool {
		return s != "" && !strings.HasPrefix(s, "https://") && !strings.HasPrefix(s, "http://")
	}
	first := slices.IndexFunc(words, isWord)
	if first < 0 {
		return line
	}
	last := len(words) - 1
	for !isWord(words[last]) {
		last--
	}
	words[first] = string(mark) + words[first]
	words[last] += string(mark)
	return strings.Join(words, " ")
}

func (p *page) code(span *ast.CodeSpan, open style) string {
	code := span.Value.Value(p.source)
	if written := span.Value.Str(p.source); strings.Contains(written, "\n") { // which Markdown would make a space
		margin := (len(written) - len(code)) / 2
		code = written[margin : len(written)-margin]
	}
	switch {
	case strings.Contains(string(open), "`"):
		return code
	case strings.HasPrefix(code, "`") || strings.HasSuffix(code, "`"):
		return fence + " " + code + " " + fence
	case strings.ContainsAny(code, "`\n"):
		return fence + code + fence
	}
	return "`" + code + "`"
}

func inCell(n ast.Node) bool {
	for n != nil && n.Kind() != gfm.KindTableCell {
		n = n.Parent()
	}
	return n != nil
}

// link spells out the address, since WhatsApp has no link text.
func link(label, url, title string) string {
	url = strings.ReplaceAll(strings.ReplaceAll(url, `\(`, "("), `\)`, ")")
	if title != "" {
		url += ` "` + title + `"`
	}
	switch {
	case url == "":
		return label
	case label == "" || label == url:
		return url
	}
	return label + " (" + url + ")"
}

func (p *page) text(n *ast.Text) string {
	at := n.Value.Index()
	s := p.unescape(at)
	if inCell(n) { // where a bar or a line break would end the cell
		for _, pair := range [...][2]string{{`\|`, "|"}, {"<br>", "\n"}, {"<br/>", "\n"}, {"<br />", "\n"}} {
			s = strings.ReplaceAll(s, pair[0], pair[1])
		}
	}
	if end := at.Stop; n.HardLineBreak() && end > 0 && p.source[end] == '\\' &&
		(p.source[end-1] == ' ' || p.inPath(end)) {
		s += `\` // continues a shell command or ends a folder's name
	}
	if n.SoftLineBreak() || n.HardLineBreak() {
		nextLine := at.Stop + bytes.IndexByte(p.source[at.Stop:], '\n') + 1
		s += "\n" + p.indentation(nextLine)
	}
	return s
}

// unescape drops the backslashes that only keep a character from being markup.
func (p *page) unescape(s text.Index) string {
	var b strings.Builder
	for i := s.Start; i < s.Stop; i++ {
		if p.source[i] == '\\' && i+1 < s.Stop {
			next := p.source[i+1]
			if next == '\\' { // a pair escapes nothing
				b.WriteString(`\\`)
				i++
				continue
			}
			endsNumber := next == '.' && i > 0 && isDigit(rune(p.source[i-1]))
			if (endsNumber || strings.IndexByte("*_~`[]<>#!+-", next) >= 0) && !p.inPath(i) {
				continue
			}
		}
		b.WriteByte(p.source[i])
	}
	return b.String()
}

// inPath reports whether the word around the backslash at i is a Windows path
// or a pattern, where backslashes stand for themselves.
func (p *page) inPath(i int) bool {
	const reach = 64 // either way; keeps an endless word from costing its square
	from, to := max(0, i-reach), min(len(p.source), i+reach)
	from += bytes.LastIndexAny(p.source[from:i], " \n") + 1
	for j := from; j < to && p.source[j] != ' ' && p.source[j] != '\n'; j++ {
		if p.source[j] != '\\' {
			continue
		}
		afterDrive := j == from+2 && p.source[j-1] == ':'
		afterDot := j == from+1 && p.source[from] == '.'
		if afterDrive || afterDot || j+1 < to && isAlphanumeric(rune(p.source[j+1])) {
			return true
		}
	}
	return false
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// isAlphanumeric is true of ASCII alone: Chinese and Japanese put emphasis
// right between letters.
func isAlphanumeric(r rune) bool {
	return isDigit(r) || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
