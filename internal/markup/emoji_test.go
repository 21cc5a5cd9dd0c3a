package markup

import (
	"strings"
	"testing"
)

func tags(text string) string {
	return strings.Map(func(r rune) rune { return 0xE0000 + r }, text)
}

func TestAnEmojiCarriesNothingHidden(t *testing.T) {
	for _, emoji := range []string{
		"👍", "👍🏽", "❤", "❤\ufe0f", "‼\ufe0f", "ℹ\ufe0f", "↔\ufe0f", "◾", "〰\ufe0f", "©\ufe0f", "🇧🇷", "1\ufe0f\u20e3", "#\u20e3", "\U0001FAEF",
		"👨\u200d👩\u200d👧\u200d👦", "👩🏻\u200d❤\ufe0f\u200d💋\u200d👨🏿", "🏳\ufe0f\u200d🌈", "🙂\u200d↔\ufe0f", "🏃🏽\u200d♀\ufe0f\u200d➡\ufe0f",
		"🏴" + tags("gbeng\x7f"), "🏴" + tags("gbsct\x7f"), "🏴" + tags("gbwls\x7f"),
	} {
		if !IsEmoji(emoji) {
			t.Errorf("%+q is refused", emoji)
		}
	}
	for _, text := range []string{
		"", "a", "1", "é", "字", "👍👍", "👍\n", "🇧🇷🇧🇷", "\u200b", "\ufe0f", "\xff\xfe",
		"👍" + tags("secret"), "🏴" + tags("hello\x7f"), "👍" + tags("gbeng\x7f"), "🏴" + tags("gbeng\x7fx"),
		"👍\ufe0f\ufe0f", "👍\ufe01", "👍\U000E0100", "👍\u0301\u0302", "a\u0301", "👍\u200d", "👍\u200c", "👍🏽🏿", "\u0600👍",
		strings.Repeat("👍\u200d", 4) + "👍",
	} {
		if IsEmoji(text) {
			t.Errorf("%+q is accepted", text)
		}
	}
}
