package chat

import (
	"strings"
	"unicode"
)

const (
	minDigits   = 7   // the shortest numbers in use, with their country code
	maxDigits   = 15  // E.164's limit
	maxIDDigits = 24  // LIDs and group ids are well below this
	maxTyped    = 256 // bytes; room for any amount of decoration around a number

	howToWrite = "Write a number with its country code, as in +15555550101, or a JID"
)

// ParseJID reads a phone number as people type or paste it, or the JID of a
// person or group. It never guesses a country. Its errors are Invalid.
func ParseJID(s string) (JID, error) {
	if len(s) > maxTyped {
		return "", Invalid.Errorf("%.40q… is too long for a number or a JID. %s", s, howToWrite)
	}
	text := strings.TrimSpace(strings.Map(plain, s))
	user, server, isJID := strings.Cut(text, "@")
	if !isJID {
		return parseNumber(s, strings.TrimSpace(strings.TrimPrefix(text, "tel:")))
	}
	switch server {
	case NumberServer, "c.us", "hosted":
		if number := strings.TrimPrefix(withoutDevice(user), "+"); isDigits(number, maxDigits) {
			return parseNumber(s, "+"+number)
		}
	case LIDServer, "hosted.lid":
		if id := withoutDevice(user); isDigits(id, maxIDDigits) {
			return JID(id + "@" + LIDServer), nil
		}
	case GroupServer:
		// Older groups are named after their founder and the time: 15555550101-1600000000.
		id, founded, old := strings.Cut(user, "-")
		if isDigits(id, maxIDDigits) && (!old || isDigits(founded, maxIDDigits)) {
			return JID(text), nil
		}
	default:
		return "", Invalid.Errorf("%q is not a chat with a person or a group. %s that ends in @s.whatsapp.net, @lid or @g.us", s, howToWrite)
	}
	return "", Invalid.Errorf("%q has no valid id before the @. %s such as 15555550101@s.whatsapp.net", s, howToWrite)
}

// CheckCountryCode refuses a number that ParseJID takes, if its bare digits could
// be a number as it is dialled at home. Read with a country code, that is a stranger's.
func CheckCountryCode(number string) error {
	const longestAtHome = 11 // Brazil's; in North America that many begin with the country's 1
	j, err := ParseJID(number)
	text, digits := strings.TrimSpace(strings.Map(plain, number)), j.User()
	if err != nil || strings.ContainsAny(text, "+@") || strings.HasPrefix(text, "00") ||
		len(digits) > longestAtHome || len(digits) == longestAtHome && digits[0] == '1' {
		return err
	}
	return Invalid.Errorf("%q may lack its country code. Begin with + and that code, as in +15555550101", number)
}

// parseNumber reads text, which is what was typed in plain characters.
func parseNumber(typed, text string) (JID, error) {
	// In +44 (0)20…, the zero is dialled only from within the country.
	if i := strings.Index(text, "(0)"); i > 0 {
		text = text[:i] + text[i+len("(0)"):]
	}
	groups := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" -./()[]", r) })
	digits, international := strings.CutPrefix(strings.Join(groups, ""), "+")
	if !international {
		digits, international = strings.CutPrefix(digits, "00")
	}
	var fault string
	switch {
	case !isDigits(digits, maxTyped):
		fault = "is not a phone number"
	case digits[0] == '0', !international && looksNational(text, groups):
		fault = "has no country code"
	case strings.HasSuffix(text, ".0") && len(groups) == 2:
		fault = "is a decimal, as a spreadsheet writes it"
	case len(digits) < minDigits:
		fault = "is too short for a phone number"
	case len(digits) > maxDigits:
		return "", Invalid.Errorf("%q is too long for a phone number. %s: a group's ends in @g.us", typed, howToWrite)
	default:
		return JID(digits + "@" + NumberServer), nil
	}
	return "", Invalid.Errorf("%q %s. %s", typed, fault, howToWrite)
}

// looksNational spots (555) 555-0101 and 555-555-0101. Taking their first
// digits for a country code would name a stranger abroad.
func looksNational(text string, groups []string) bool {
	return text[0] == '(' || len(groups) == 3 && len(groups[0]) == 3 && len(groups[1]) == 3 && len(groups[2]) == 4
}

// withoutDevice cuts the suffix from user:device and user.agent:device.
func withoutDevice(user string) string {
	name, device, ok := strings.Cut(user, ":")
	if !ok || !isDigits(device, maxIDDigits) {
		return user
	}
	if short, agent, ok := strings.Cut(name, "."); ok && isDigits(agent, 3) {
		return short
	}
	return name
}

func isDigits(s string, most int) bool {
	return s != "" && len(s) <= most && strings.Trim(s, "0123456789") == ""
}

// plain maps what contacts apps and other keyboards produce to lower-case ASCII.
func plain(r rune) rune {
	switch {
	case unicode.Is(unicode.Cf, r): // direction marks and other invisible ones
		return -1
	case unicode.IsSpace(r):
		return ' '
	case unicode.Is(unicode.Dash, r):
		return '-'
	case unicode.IsDigit(r):
		// Unicode keeps digits in runs from 0 to 9, some of them back to back.
		first := r
		for unicode.IsDigit(first - 1) {
			first--
		}
		return '0' + (r-first)%10
	case '！' <= r && r <= '～': // full-width forms
		r += '!' - '！'
	}
	return unicode.ToLower(r)
}
