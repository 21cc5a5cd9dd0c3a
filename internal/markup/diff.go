package markup

import "strings"

// diffContext is how many unchanged lines show on each side of a change.
const diffContext = 2

// Diff shows a change as its old lines, each after "- ", and its new lines,
// each after "+ ". Only lines that both texts begin or end with are left out,
// and … stands for them. Equal texts give "".
func Diff(before, after string) string {
	if before == after {
		return ""
	}
	was, now := splitLines(before), splitLines(after)
	// A final line break shows, as an empty line, only where it is a change.
	if endsLine(before) && endsLine(after) {
		was, now = was[:max(0, len(was)-1)], now[:max(0, len(now)-1)]
	}
	head, tail, shorter := 0, 0, min(len(was), len(now))
	for head < shorter && was[head] == now[head] {
		head++
	}
	for head+tail < shorter && was[len(was)-1-tail] == now[len(now)-1-tail] {
		tail++
	}

	var shown []string
	show := func(prefix string, lines []string) {
		for _, line := range lines {
			shown = append(shown, prefix+line)
		}
	}
	if head > diffContext {
		shown = append(shown, "…")
	}
	show("  ", was[max(0, head-diffContext):head])
	show("- ", was[head:len(was)-tail])
	show("+ ", now[head:len(now)-tail])
	show("  ", was[len(was)-tail:][:min(tail, diffContext)])
	if tail > diffContext {
		shown = append(shown, "…")
	}
	return strings.Join(shown, "\n")
}

func splitLines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, "\n")
}

func endsLine(text string) bool { return text == "" || strings.HasSuffix(text, "\n") }
