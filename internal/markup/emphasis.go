package markup

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/ast"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// emphasisParser finds the marks for bold, italic and struck text. It leaves alone
// the stars and underscores of code.
type emphasisParser struct{}

func (emphasisParser) Trigger() []byte { return []byte("*_~") }

func (emphasisParser) Parse(_ ast.Node, r text.Reader, pc parser.Context) ast.Node {
	line, at := r.PeekLine()
	if n := dunderLength(line); n > 0 {
		return takeText(r, n)
	}
	mark, before := line[0], r.PrecedingCharacter()
	after := bytes.TrimLeft(line, string(mark))
	length, next := len(line)-len(after), ' '
	if len(after) > 0 {
		next, _ = utf8.DecodeRune(after)
	}
	opens, closes := parser.IsLeftFlankingDelimiterRun(before, next), parser.IsRightFlankingDelimiterRun(before, next)
	var pairs parser.DelimiterProcessor = emphasisPairs{}
	switch mark {
	case '~':
		if length > 2 {
			return takeText(r, length)
		}
		pairs = struckPairs{}
	case '_': // not inside a word
		opens, closes = opens && (!closes || util.IsPunctRune(before)), closes && (!opens || util.IsPunctRune(next))
	case '*':
		if length == 2 {
			// Markdown wants a space outside **「this」**, and these scripts have none.
			opens = opens || isUnspaced(before) && !unicode.IsSpace(next)
			closes = closes || isUnspaced(next) && !unicode.IsSpace(before) || closesLabel(pc.LastDelimiter(), r.Source()[:at.Start])
		}
		opens = opens && starsCanOpen(before, length, after)
		closes = closes && starsCanClose(before, length, after)
	}
	d := parser.NewDelimiter(opens, closes, length, mark, pairs)
	d.Value = takeText(r, length).Value
	pc.PushDelimiter(d)
	return d
}

// emphasisPairs tells goldmark which marks belong together, and what they make.
type emphasisPairs struct{}

func (emphasisPairs) IsDelimiter(c byte) bool { return strings.IndexByte("*_~", c) >= 0 }

func (emphasisPairs) CanOpenCloser(opener, closer *parser.Delimiter) bool {
	return opener.Char == closer.Char
}

func (emphasisPairs) OnMatch(marks int) ast.Node {
	if marks == 1 {
		return ast.NewEmphasis()
	}
	return ast.NewStrong()
}

type struckPairs struct{ emphasisPairs }

func (struckPairs) OnMatch(int) ast.Node { return gfm.NewStrikethrough() }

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
	if opener == nil || opener.Length != 2 || len(before)-opener.Value.Index().Stop > longestLabel {
		return false
	}
	label := before[opener.Value.Index().Stop:]
	last, _ := utf8.DecodeLastRune(label)
	return endsLabel(last) && !bytes.ContainsAny(label, "(){}=\n")
}

func endsLabel(r rune) bool { return strings.ContainsRune(":.!?：。！？", r) }

func startsAlphanumeric(s []byte) bool { return len(s) > 0 && isAlphanumeric(rune(s[0])) }
