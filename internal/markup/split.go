package markup

import (
	"sort"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// MaxPart is the longest message that we send, in UTF-16 units. WhatsApp takes
// more, but a phone folds a long message away.
const MaxPart = 4000

const (
	reopening = fence + "\n"
	closing   = "\n" + fence
	// minFencedLimit leaves room for some code between two fences.
	minFencedLimit = 16
)

// Split cuts formatted text into parts of at most limit UTF-16 units; 0 is no
// limit. It cuts between paragraphs where it can, else lines, words or
// graphemes, and inside a grapheme only when that alone exceeds the limit. A
// monospace block that has to be cut is closed and reopened. Only the white
// space at a cut is dropped, and no part is blank.
func Split(text string, limit int) []string {
	if limit <= 0 {
		limit = len(text)
	}
	s := splitter{text: text, limit: limit}
	if limit >= minFencedLimit {
		s.blocks = findBlocks(text)
	}
	var parts []string
	for from := 0; from < len(text); {
		var part string
		if part, from = s.next(from); strings.TrimSpace(part) != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

type splitter struct {
	text   string
	limit  int
	blocks []block
}

// A block is where a monospace block lies in the text, fences included.
type block struct{ start, end int }

func findBlocks(text string) []block {
	var blocks []block
	at, start := 0, -1
	for line := range strings.Lines(text) {
		rest, fenced := strings.CutPrefix(strings.TrimSuffix(line, "\n"), fence)
		switch {
		case fenced && start < 0 && !strings.Contains(rest, "`"):
			start = at
		case fenced && start >= 0 && rest == "":
			blocks = append(blocks, block{start, at + len(fence)})
			start = -1
		}
		at += len(line)
	}
	return blocks
}

// blockAround returns the block that a cut at i would divide.
func (s splitter) blockAround(i int) (block, bool) {
	n := sort.Search(len(s.blocks), func(n int) bool { return s.blocks[n].end > i })
	if n < len(s.blocks) && s.blocks[n].start < i {
		return s.blocks[n], true
	}
	return block{}, false
}

// next returns the part that begins at from, and where the one after it begins.
func (s splitter) next(from int) (part string, resume int) {
	room := s.limit
	if b, inside := s.blockAround(from); inside {
		part = reopening
		if s.text[from-1] != '\n' && strings.HasPrefix(s.text[b.start:], reopening+gutter) {
			part += gutter // the rest of a Literal's line must not pose as ours either
		}
		room -= utf8.RuneCountInString(part)
	}
	end := from + bestCut(s.text[from:], room)
	if _, inside := s.blockAround(end); inside {
		end = from + bestCut(s.text[from:], room-len(closing))
	}
	if b, inside := s.blockAround(end); inside {
		whole := s.text[b.start:b.end]
		hasCode := strings.Contains(s.text[b.start:end], "\n")
		switch {
		case b.start > from && (!hasCode || fitting(whole, s.limit) == len(whole)):
			end = b.start
		case end >= b.end-len(closing) && fitting(s.text[from:b.end], room) == b.end-from:
			end = b.end
		default:
			// Indentation is part of the code, so only a line break may go.
			rest := strings.TrimPrefix(s.text[end:], "\n")
			return part + s.text[from:end] + closing, len(s.text) - len(rest)
		}
	}
	rest := s.text[end:]
	if gap, _, _, _ := uniseg.FirstGraphemeClusterInString(rest[:min(len(rest), 1+utf8.UTFMax)], -1); gap == " " {
		rest = rest[1:]
	}
	return part + strings.TrimRight(s.text[from:end], "\n"), len(s.text) - len(strings.TrimLeft(rest, "\n"))
}

// fitting returns the bytes of text that fit in room, and at least one rune.
func fitting(text string, room int) int {
	for i, r := range text {
		if room -= utf16.RuneLen(r); room < 0 && i > 0 {
			return i
		}
	}
	return len(text)
}

// bestCut returns where to end a part of text that has to fit in room.
func bestCut(text string, room int) int {
	fits := fitting(text, room)
	if fits == len(text) {
		return fits
	}
	var paragraph, line, word, grapheme int
	// One rune more shows whether the last grapheme is whole.
	rest, state := text[:min(len(text), fits+utf8.UTFMax)], -1
	for at := 0; at <= fits; {
		var cluster string
		cluster, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
		switch {
		case strings.HasPrefix(text[at:], "\n\n"):
			paragraph, line = at, at
		case cluster == "\n" || cluster == "\r\n":
			line = at
		case cluster == " ":
			word = at
		}
		grapheme = at
		at += len(cluster)
	}
	// A better boundary is not worth a part that is mostly empty.
	for _, cut := range []int{paragraph, line, word} {
		if cut > fits/3 {
			return cut
		}
	}
	if last := max(line, word); last > 0 && fitsAlone(text[last+1:], room) {
		return last
	}
	if grapheme > 0 {
		return grapheme
	}
	return fits
}

// fitsAlone reports whether the first word of text, perhaps a URL, would be
// whole in a part of its own.
func fitsAlone(text string, room int) bool {
	fits := fitting(text, room)
	return fits == len(text) || strings.ContainsAny(text[:fits+1], " \n")
}

// Lead returns the start of a formatted text, with … if there is more.
func Lead(text string, limit int) string {
	if parts := Split(text, limit); len(parts) > 1 {
		return parts[0] + "\n…"
	}
	return text
}
