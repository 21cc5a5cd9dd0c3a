package chat

import (
	"strings"
	"testing"
	"unicode"
)

const number JID = "15555550101@s.whatsapp.net"

var accepted = map[string]JID{
	"15555550101":                           number,
	"+1 (555) 555-0101":                     number,
	"1.555.555.0101":                        number,
	"(+1) 555/555 0101":                     number,
	"001 555 555 0101":                      number,
	" TEL:+1-555-555-0101\r\n":              number,
	"\u202a+1\u00a0555\u2011555–0101\u202c": number,
	"\u200e+1\u202f555 555\u200b0101":       number,
	"＋１（５５５）５５５－０１０１":                       number,
	"+١٥٥٥٥٥٥٠١٠١":                          number,
	"१५५५५५५०१०१":                           number,
	"𝟙𝟝𝟝𝟝𝟝𝟝𝟝𝟘𝟙𝟘𝟙":                           number,
	"+44 (0)20 5555 0101":                   "442055550101@s.whatsapp.net",
	"0044(0)2055550101":                     "442055550101@s.whatsapp.net",
	"+354 555 0101":                         "3545550101@s.whatsapp.net",
	"15555550101:12@s.whatsapp.net":         number,
	"15555550101.0:12@s.whatsapp.net":       number,
	"+15555550101@C.US":                     number,
	"15555550101:99@hosted":                 number,
	"15555550101:3@lid":                     "15555550101@lid",
	"8812345:99@hosted.lid":                 "8812345@lid",
	"120363000000000001@g.us":               "120363000000000001@g.us",
	"15555550101-1600000000@g.us":           "15555550101-1600000000@g.us",
}

var refused = map[string]string{
	"":                           "not a phone number",
	"+":                          "not a phone number",
	"*":                          "not a phone number",
	"Mum":                        "not a phone number",
	"+1 555 555 0101 x2":         "not a phone number",
	"1.555555E+10":               "not a phone number",
	"1+5555550101":               "not a phone number",
	"+1555550101, +1555550102":   "not a phone number",
	"020 5555 0101":              "no country code",
	"(0)20 5555 0101":            "no country code",
	"+020 5555 0101":             "no country code",
	"(555) 555-0101":             "no country code",
	"555-555-0101":               "no country code",
	"02055550101@s.whatsapp.net": "no country code",
	"15555550101.0":              "decimal",
	"5550":                       "too short",
	"120363000000000001":         "@g.us",
	"status@broadcast":           "not a chat",
	"120363000001@newsletter":    "not a chat",
	"15555550101@bot":            "not a chat",
	"15555550101@lid@g.us":       "not a chat",
	"@lid":                       "no valid id",
	"1555555:0101x@c.us":         "no valid id",
	"1203-@g.us":                 "no valid id",
	strings.Repeat("1", 100_000): "too long",
}

func TestParseJID(t *testing.T) {
	for typed, want := range accepted {
		if got, err := ParseJID(typed); got != want || err != nil {
			t.Errorf("ParseJID(%q) = %q, %v; want %q", typed, got, err, want)
		}
	}
	for typed, want := range refused {
		got, err := ParseJID(typed)
		if got != "" || !Invalid.Is(err) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), howToWrite) {
			t.Errorf("ParseJID(%.40q) = %q, %v; want an error with %q", typed, got, err, want)
		}
	}
}

func FuzzParseJID(f *testing.F) {
	for typed := range accepted {
		f.Add(typed)
	}
	for typed := range refused {
		f.Add(typed[:min(len(typed), maxTyped+1)])
	}
	f.Fuzz(func(t *testing.T, typed string) {
		j, err := ParseJID(typed)
		if err != nil {
			if j != "" || !Invalid.Is(err) || strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("got %q, %q", j, err)
			}
			return
		}
		if !j.IsNumber() && !j.IsLID() && !j.IsGroup() || strings.Trim(j.User(), "0123456789-") != "" {
			t.Fatalf("%q is no chat", j)
		}
		for _, shown := range []string{string(j), AddressOf(j).String()} {
			if again, err := ParseJID(shown); again != j {
				t.Fatalf("%q reads back as %q, %v", shown, again, err)
			}
		}
	})
}

func TestCheckCountryCode(t *testing.T) {
	for number, sure := range map[string]bool{
		"+354 555 0101": true, "00354 555 0101": true, "＋３５４５５５０１０１": true, "8812345@lid": true,
		"15555550101": true, "442055550101": true,
		"4155550123": false, "51955550101": false, "Mum": false,
	} {
		if err := CheckCountryCode(number); (err == nil) != sure {
			t.Errorf("%q: %v", number, err)
		}
	}
}
