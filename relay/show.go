package relay

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"whatsapp-channel/internal/markup"
)

// A phone folds a message away beyond about this much.
const (
	shownLength = 900
	shownLines  = 20
)

// A passage is one piece of a tool's input, with what it is in ordinary words.
type passage struct{ label, text string }

// switches say what a field means when it is true. When it is false it means nothing.
var switches = map[string]string{
	"replace_all":               "Every occurrence is replaced.",
	"run_in_background":         "It runs in the background.",
	"dangerouslyDisableSandbox": "⚠️ It runs outside the sandbox.",
}

// labels are the words for fields whose names are not.
var labels = map[string]string{"cwd": "In the folder", "timeout": "Time limit in milliseconds", "url": "Address"}

// passages returns every field that says anything: the command, path or diff first.
func (f fields) passages(tool string) (all []passage) {
	rest := maps.Clone(f)
	for _, name := range []string{"file_path", "command", "url"} {
		if value, found := rest[name]; found {
			all = append(all, passage{text: value})
			delete(rest, name)
		}
	}
	switch {
	case tool == "Edit" && f["old_string"] != f["new_string"]:
		all = append(all, passage{text: markup.Diff(f["old_string"], f["new_string"])})
		delete(rest, "old_string")
		delete(rest, "new_string")
	case tool == "Write" && f["content"] != "":
		all = append(all, passage{text: f["content"]})
		delete(rest, "content")
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		switch value := rest[name]; {
		case switches[name] != "" && value == "false":
		case switches[name] != "" && value == "true":
			all = append(all, passage{label: switches[name]})
		case value == "":
			all = append(all, passage{label: inWords(name) + ": nothing"})
		default:
			all = append(all, passage{inWords(name) + ":", value})
		}
	}
	return all
}

// inWords turns max_results and maxResults into "Max results". A name that is no
// identifier, such as a patched file's, stays as it is.
func inWords(name string) string {
	if label := labels[name]; label != "" {
		return label
	}
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return !isAlphanumeric(r) && r != '_' }) {
		return "• " + Inline(name, 0)
	}
	var words strings.Builder
	for i, r := range name {
		switch {
		case i == 0:
			words.WriteRune(unicode.ToUpper(r))
		case r == '_':
			words.WriteByte(' ')
		case unicode.IsUpper(r):
			words.WriteString(" " + string(unicode.ToLower(r)))
		default:
			words.WriteRune(r)
		}
	}
	return words.String()
}

// show lays passages out for a phone. If they are too long for that, it shows the
// start of each, and returns the whole of them for a document.
func show(passages []passage) (shown, whole string) {
	// shortValue is the longest number or word that stays on the line of its label.
	const shortValue = 20
	var lines, plain []string
	length, count, cut := shownLength, shownLines, false
	for _, p := range passages {
		plain = append(plain, strings.TrimPrefix(p.label+"\n"+p.text, "\n"))
		switch {
		case p.label != "" && p.text == alphanumerics(p.text) && len(p.text) <= shortValue:
			lines = append(lines, strings.TrimSpace(p.label+" "+p.text))
			continue
		case p.label != "":
			lines = append(lines, p.label)
		}
		start := startOf(p.text, max(length, shownLength/10), max(count, 1))
		length, count = length-len(start), count-1-strings.Count(start, "\n")
		if start != p.text {
			start, cut = start+"…", true
		}
		lines = append(lines, markup.Literal(start))
	}
	if cut {
		whole = strings.Join(plain, "\n\n")
	}
	return strings.Join(lines, "\n"), whole
}

// startOf returns at most this many bytes and lines of a text.
func startOf(text string, length, lines int) string {
	for i, r := range text {
		if r == '\n' {
			lines--
		}
		if i >= length || lines == 0 {
			return text[:i]
		}
	}
	return text
}
