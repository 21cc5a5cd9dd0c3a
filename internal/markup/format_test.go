package markup

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// ticks lets a test write backticks as ´.
func ticks(s string) string { return strings.ReplaceAll(s, "´", "`") }

var conversions = []struct{ name, markdown, want string }{
	{"marks", "**bold** *italic* _italic_ ~~gone~~ __two words__", "*bold* _italic_ _italic_ ~gone~ *two words*"},
	{"italic prose", `*(optional)* (*really*) *"so"* *´a´ b* *Note:* é—*é* **a *b***`, `_(optional)_ (_really_) _"so"_ _´a´ b_ _Note:_ é—_é_ *a _b_*`},
	{"both marks", "***both*** and **a *b* c**", "_*both*_ and *a _b_ c*"},
	{"mark over two lines", "**one\ntwo**", "*one*\n*two*"},
	{"marks around code words", "**src/** **/status** **.env** **all *.go files** *Done.*", "*src/* */status* *.env* *all *.go files* _Done._"},
	{"label", "**Note:**text, **Done.**Next, a:**b** and **注意：**内容", "*Note:* text, *Done.* Next, a:*b* and *注意：*内容"},
	{"Chinese", "这是**重点**内容", "这是*重点*内容"},
	{"Chinese beside punctuation", "请看**「设置」**页面，结果是**100%**通过", "请看*「设置」*页面，结果是*100%*通过"},
	{"headings", "# One **two**\ntext\n\nThree\n===", "*One two*\ntext\n\n*Three*"},
	{"link", `[docs](https://example.com/a_b "Title") ![](https://example.com/i.png)`, `docs (https://example.com/a_b "Title") https://example.com/i.png`},
	{"link to itself", "[https://example.com](https://example.com) <https://example.com/x>", "https://example.com https://example.com/x"},
	{"brackets in a URL", `[Go](https://example.com/Go_\(game\))`, "Go (https://example.com/Go_(game))"},
	{"bold URL", "**https://example.com/a**, **see https://example.com**", "https://example.com/a, *see* https://example.com"},
	{"marks beside a URL", "***https://example.com/a_b*** **https://example.com is up** ~~https://example.com~~", "https://example.com/a_b https://example.com *is up* ~https://example.com~"},
	{"language", "´´´go\nx := a**b // **c**\n\n\ty  \n´´´", "´´´\nx := a**b // **c**\n\n\ty  \n´´´"},
	{"code right after the fence", "´´´npm install\nnpm test\n´´´\n\n´´´{\n}\n´´´", "´´´\nnpm install\nnpm test\n´´´\n\n´´´\n{\n}\n´´´"},
	{"unclosed fence", "´´´\ncode", "´´´\ncode\n´´´"},
	{"indented code", "see\n\n    a *b*\n      c", "see\n\n´´´\na *b*\n  c\n´´´"},
	{"backtick in code", "´´a´b´´", "´´´a´b´´´"},
	{"nested list", "Steps:\n* a\n  * b\n    1. c\n* d\n  more", "Steps:\n- a\n    - b\n        1. c\n- d\n    more"},
	{"loose list", "3. a\n\n3. b", "3. a\n\n4. b"},
	{"bullets two spaces under a number", "1. a\n  - b\n  - c\n2. d\n- e", "1. a\n    - b\n    - c\n2. d\n- e"},
	{"code in a list", "1. run\n   ´´´sh\n   make\n     all\n   ´´´\n2. done", "1. run\n´´´\nmake\n  all\n´´´\n2. done"},
	{"tasks", "- [x] done\n- [ ] open\n- [x](https://example.com)", "- ☑ done\n- ☐ open\n- x (https://example.com)"},
	{"quote", "> **a**\n> b\n>\n> - c\n\nd", "> *a*\n> b\n>\n> - c\n\nd"},
	{"rule", "a\n\n---\n\nb", "a\n\n———\n\nb"},
	{"escapes", `1\. a\_b \#3 \[x\]`, "1. a_b #3 [x]"},
	{"hard breaks", "a  \nb\\\nc\r\nd", "a\nb\nc\nd"},
	{"narrow table", "| File | N |\n|---|--:|\n| ´a\\|b´ | 1 |\n| **日本** | 200 |", "´´´\nFile    N\n---------\na|b     1\n日本  200\n´´´"},
	{"struck cell", "| a | b |\n|-|-|\n| ~~old~~ | x\\|y |", "´´´\na      b\n----------\n~old~  x|y\n´´´"},
	{"lines in a cell", "| a | b |\n|-|-|\n| **1<br>2** | 3<br/>´<br>´ |", "*a*: *1*\n*2*\n*b*: 3\n´<br>´"},
	{
		"wide table",
		"Results:\n| Name | What it does |\n|-|-|\n| ´pair´ | links a phone to this computer |\n| serve | |\n\nDone",
		"Results:\n\n*Name*: ´pair´\n*What it does*: links a phone to this computer\n\n*Name*: serve\n*What it does*: –\n\nDone",
	},
}

func TestFormatConverts(t *testing.T) {
	for _, c := range conversions {
		if got := Format(ticks(c.markdown)); got != ticks(c.want) {
			t.Errorf("%s:\n got %q\nwant %q", c.name, got, ticks(c.want))
		}
	}
}

var notMarkup = []string{
	"", "#", "42.", "-", "+1",
	"__init__.py and __main__.py", "call __init__ first", "obj.__dict__, pkg/__init__.py", "snake_case_name and _private",
	"*.go and *.md", "src/*.go and lib/*.go", "**/*.go and src/**/*.md", "(*.go, *.md)", "*.* or test*.go", ".*foo.*",
	"2*3*4", "2**3**4", "2 * 3 * 4", "f(x)*g(x)*h(x)", "def f(*args, **kwargs)", "f(*a,**k) or {x:**y}", "/* a */ and /*b*/", "char *p, *q",
	`C:\Users\me\_new\*.txt`, `\\server\share\.git`, `\\_a \\*`, `C:\_a and .\_b`, "C:\\temp\\\nnext", `\d+\.\d+`, "make \\\nall",
	"<div>\nhello\n</div>", "Vec<T>, vector<std::string>, <!-- note -->", "a &amp; b &lt; c", "handlers[i](request)", "m[a][b](c)",
	"https://example.com/a_b_/__c__/*d*/e?f=~~g~~&h", "see [1]\n\n[1]: https://example.com", "~/a and ~/b, ~5 to ~10",
	"one\ntwo\n\nthree", "- old\n+ new", "´**a** <b> \\_´", "a | b", "| op | use |\n|-|-|\n| or | ´a || b´ |", "👩‍👩‍👧 سلام",
	"Failing:\n\n2. build\n5. test\n9. deploy", "1. Ann\n1. Bob\n3. Cy", "3) c\n2) b", "2019. good\n2021. bad", "007. Bond",
	"server:\n  hosts:\n    - a\n  port: 80", "Error:\n\tat main (a.js:1)", "a\n\n  b\n  c", "• a\n  ◦ b",
	">>> print(1)", ">= 3 passes", "* * * * * /bin/job", `grep 'a\|b'`,
	"_id and _rev, type_ and class_", "*_test.go and foo_*", "rm *~ and foo_*", "COUNT(*) and COUNT(*)", "$.a[*].b[*]", `LIKE '*a*' or -name "*b*"`,
	"?x=*&y=*", "foo-* bar-*, v1.* v2.*", "*-dev and user:*", "a *= 2; x*", "{*} <*>",
}

func TestFormatLeavesCodeAlone(t *testing.T) {
	for _, text := range notMarkup {
		if got := Format(ticks(text)); got != ticks(text) {
			t.Errorf("Format(%q) = %q", ticks(text), got)
		}
	}
}

// hostile returns texts of about this size that are slow in a plain parser.
func hostile(size int) map[string]string {
	fill := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
	half := func(unit string) string { return strings.Repeat(unit, size/2/len(unit)) }
	var stairs, runs strings.Builder
	for i := 1; stairs.Len() < size-2000; i++ {
		stairs.WriteString(strings.Repeat("  ", i%900) + "- x\n")
	}
	for i := 1; runs.Len() < size-2000; i++ {
		runs.WriteString("x" + strings.Repeat("`", i))
	}
	return map[string]string{
		"brackets": fill("["), "nested brackets": half("[") + half("]"), "links": fill("[x]( "), "open links": fill(" [x](<"),
		"images": half("![") + half("](x)"), "links over lines": strings.Repeat("[x\n", 120) + half("x\n") + strings.Repeat("]", 120),
		"stars": fill("*x _"), "star run": "x" + half("*") + "x", "mismatched": half("*x ") + half("x_ "), "tildes": fill("~~x "),
		"underscores": fill("__x"), "backticks": runs.String(), "backslashes": fill(`\*`), "colons": fill("://"), "angles": fill("<http://"),
		"quotes": fill("> "), "lists": fill("- ")[2:] + "x", "stairs": stairs.String(), "items": fill("- x\n"),
		"blank lines": strings.Repeat("- ", 50) + "x" + half("\n") + "x", "lines": fill("x\n"), "paragraphs": fill("x\n\n"), "tabs": fill(">\t"),
		"columns": half("|x")[size/4:] + "\n" + half("|-")[size/4:] + "\n" + half("x\n"),
		"labels":  half("x") + "|y\n-|-\n" + half("x|y\n"), "rows": "x|y\n-|-\n" + half("`\\|`|y\n"),
		"tables": fill("x|y\n-|-\n"), "false tables": fill("x\n-|-\n"), "lazy": "> x\n" + half("x\n"),
	}
}

func TestFormatKeepsHostileText(t *testing.T) {
	for _, size := range []int{16 << 10, 1 << 20} {
		for name, text := range hostile(size) {
			got := Format(text)
			if len(got) > 20*len(text) || !keepsLetters(text, got) {
				t.Errorf("%s: %d bytes became %d, or lost letters", name, len(text), len(got))
			}
		}
	}
}

func keepsLetters(before, after string) bool {
	return strings.Count(after, "x") >= strings.Count(before, "x")
}

func FuzzFormat(f *testing.F) {
	for _, c := range conversions {
		f.Add(ticks(c.markdown))
	}
	for _, text := range notMarkup {
		f.Add(ticks(text))
	}
	f.Fuzz(func(t *testing.T, markdown string) {
		got := Format(markdown)
		if utf8.ValidString(markdown) && !utf8.ValidString(got) {
			t.Fatalf("not UTF-8: %q", got)
		}
		if strings.Contains(markdown, fence) || strings.Contains(markdown, "~~~") || strings.Contains(markdown, "<br") {
			return // a language's name is dropped, and a cell's <br> is a line break
		}
		for _, r := range markdown {
			if unicode.IsLetter(r) && r != 'x' && r != 'X' && !strings.ContainsRune(got, r) { // [x] becomes ☑
				t.Fatalf("%q lost %q: %q", markdown, r, got)
			}
		}
	})
}

func BenchmarkFormat(b *testing.B) {
	reply := strings.Repeat(ticks("## Result\n\nThe **tests** pass in ´store´; see [the log](https://example.com).\n\n- one\n- two\n\n"), 10)
	b.SetBytes(int64(len(reply)))
	for b.Loop() {
		Format(reply)
	}
}

// The time for each byte should be the same at both sizes.
func BenchmarkFormatHostile(b *testing.B) {
	for label, size := range map[string]int{"small": maxMarkdown / 8, "large": maxMarkdown - 64} {
		for name, text := range hostile(size) {
			b.Run(name+"/"+label, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Format(text)
				}
			})
		}
	}
}
