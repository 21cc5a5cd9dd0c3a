package relay

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// An admin approves what is left, so a mask may cover only part of one word, with
// no shell syntax in it, that is not the name or path of a program. Whatever is in
// doubt stays in clear.

const (
	masked = "[REDACTED]"
	// randomRun is the length from which mixed letters are no word that anyone chose.
	randomRun = 16
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// tokenStart is what may come before a token. After a slash it would be a file's name.
const tokenStart = `(?:^|[^\w/]|\\[nt])`

// Each shape has the secret as its one group. They are separate expressions because
// one that fails late would make the search for the others quadratic.
var shapes = []func() *regexp.Regexp{
	pattern(tokenStart + `((?:sk-|[sr]k_(?:live|test)_|whsec_|gh[opusr]_|github_pat_|glpat-|xox[a-z]-|xapp-|AIza|GOCSPX-|ya29\.|` +
		`npm_|hf_|pypi-|dop_v1_|shpat_|AGE-SECRET-KEY-)[\w-]{20,}|A[KS]IA[A-Z\d]{16})`),
	pattern(tokenStart + `(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})`),
	pattern(`Authorization: (?:Bearer|Basic|token) ([\w+=][\w.+=-]{19,})(?:["'\s]|$)`),
	pattern(`://[\w.%+-]*:([\w.%+=!^-]+)@`), // without / # ? and @, which would move the host
}

var (
	keyBlock = pattern(`PRIVATE KEY(?: BLOCK)?-----(?:(?:\r?\n[ \t]*|(?:\\r)?\\n)(?:(?:Proc-Type|DEK-Info): [\w,-]+|[A-Za-z\d+/=]*))+`)
	keyLine  = pattern(`(?:\s|\\n)([A-Za-z\d+/]+={0,2})`)
	base64   = pattern(`^[A-Za-z\d+/]+={0,2}$`)
	folder   = pattern(`^/*(?:[a-z]{3,}|Users)/`)

	// A name that goes on, as PASSWORD_COMMAND does, holds something else. So do PWD and GIT_ASKPASS.
	secretName = pattern(`(?i:(?:password|passwd|passphrase|secret|token|(?:api|access|secret|private|auth)[_-]?key|secret_key_base|` +
		`(?:^|[_.-]|ssh)pass|[_.-]pwd))$|[A-Z]_KEY$`)
	expansion = pattern(`(?:\$\{?(?:env:)?|%)(!|\w+)`)
)

// Mask hides the secrets in a command or a file: keys and tokens of known shapes,
// the lines of a private key, passwords in URLs, and the plain values of variables
// and fields that are named like secrets.
func Mask(text string) string {
	text = keyBlock().ReplaceAllStringFunc(text, func(block string) string { return maskGroup(block, keyLine(), isRandom) })
	text = maskNamed(text)
	for _, shape := range shapes {
		text = maskGroup(text, shape(), func(string) bool { return true })
	}
	return text
}

// maskGroup masks the first group of each match, if it is a secret.
func maskGroup(text string, shape *regexp.Regexp, isSecret func(string) bool) string {
	var out strings.Builder
	done := 0
	for _, match := range shape.FindAllStringSubmatchIndex(text, -1) {
		if start, end := match[2], match[3]; isSecret(text[start:end]) {
			out.WriteString(text[done:start] + masked)
			done = end
		}
	}
	return out.String() + text[done:]
}

// isRandom tells base64 from a command or a path that is spelt with its alphabet.
func isRandom(word string) bool {
	return base64().MatchString(word) && !folder().MatchString(word) && slices.ContainsFunc(strings.Split(word, "/"), func(run string) bool {
		return len(run) >= randomRun && strings.ContainsFunc(run, unicode.IsUpper) && strings.ContainsFunc(run, func(r rune) bool { return !unicode.IsUpper(r) })
	})
}

// maskNamed masks the values in NAME=VALUE and NAME: VALUE. It leaves a variable
// that the text goes on to expand, since that could be the command.
func maskNamed(text string) string {
	expanded := map[string]bool{}
	for _, match := range expansion().FindAllStringSubmatch(text, -1) {
		expanded[match[1]] = true
	}
	if expanded["!"] { // ${!x} can expand any of them
		return text
	}
	var out strings.Builder
	done := 0
	for at := 0; at < len(text); at++ {
		if text[at] != '=' && text[at] != ':' {
			continue
		}
		before, name := nameBefore(text[:at])
		if !secretName().MatchString(name) || expanded[name] {
			continue
		}
		rest := strings.TrimLeft(text[at+1:], blanks)
		spaced := len(rest) < len(text[at+1:]) || strings.HasSuffix(text[:at], " ")
		quote := leadingQuote(rest)
		start := len(text) - len(rest) + len(quote)
		after := strings.TrimLeftFunc(text[start:], isValueChar)
		end := len(text) - len(after)
		assigns := spaced && strings.Contains(strings.TrimRight(text[start:end], "="), "=")
		if !assigns && isPlainValue(text[start:end]) && isWhole(before, text[at], spaced, quote, after) {
			out.WriteString(text[done:start] + masked)
			done = end
		}
		at = end - 1
	}
	return out.String() + text[done:]
}

const blanks = " \t"

// nameBefore splits off the name, bare or in quotes, that text ends with.
func nameBefore(text string) (before, name string) {
	text = strings.TrimRight(text, blanks)
	quote := ""
	for _, q := range quotes {
		if quote == "" && strings.HasSuffix(text, q) {
			quote = q
		}
	}
	text = strings.TrimSuffix(text, quote)
	before = strings.TrimRightFunc(text, func(r rune) bool { return isAlphanumeric(r) || strings.ContainsRune("_.-", r) })
	name = text[len(before):]
	before, paired := strings.CutSuffix(before, quote)
	if !paired {
		return "", ""
	}
	return before, name
}

var quotes = []string{`\"`, `"`, `'`}

func leadingQuote(text string) string {
	for _, quote := range quotes {
		if strings.HasPrefix(text, quote) {
			return quote
		}
	}
	return ""
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func isValueChar(r rune) bool { return isAlphanumeric(r) || strings.ContainsRune("_.+=@%:!#^/-", r) }

// isPlainValue reports whether a value is one word that is neither a path nor a switch.
func isPlainValue(value string) bool {
	switch {
	case value == "" || strings.ContainsFunc(value, func(r rune) bool { return !isValueChar(r) }):
		return false
	case strings.Contains(value, "/"):
		return isRandom(value)
	}
	return !slices.Contains([]string{"true", "false", "null", "none", "nil", "yes", "no", "on", "off", "0", "1"}, strings.ToLower(value))
}

// isWhole reports whether a word is all of a name's value, given what is before
// the name and after the word. With a space between the two it could be a command
// instead, as in `sudo -p password: reboot`, so that counts only as a line of a
// file or a member of a JSON object.
func isWhole(before string, separator byte, spaced bool, quote, after string) bool {
	after, closed := strings.CutPrefix(after, quote)
	switch {
	case !closed:
		return false
	case !spaced && quote != "":
		return true
	case !spaced:
		return separator == '=' && (after == "" || strings.ContainsAny(after[:1], " \t\r\n;&|\"'") || strings.HasPrefix(after, `\n`))
	case quote != "" && separator == ':' && (strings.HasPrefix(after, ",") || strings.HasPrefix(after, "}")):
		return true
	case quote == "" && separator == '=': // in a program, that is another variable
		return false
	}
	above := strings.TrimRight(before, blanks+"-")
	after = strings.TrimLeft(after, blanks)
	beginsLine := above == "" || strings.HasSuffix(above, "\n") && !strings.HasSuffix(above, "\\\n")
	return beginsLine && (after == "" || strings.ContainsAny(after[:1], "\r\n#"))
}

// mask hides the secrets in each field, and a field that is one.
func (f fields) mask() fields {
	hidden := fields{}
	for name, value := range f {
		if secretName().MatchString(name) && isPlainValue(value) {
			value = masked
		}
		hidden[name] = Mask(value)
	}
	return hidden
}
