package markup

import "fmt"

// Size returns a number of bytes in the decimal units that a phone shows, such
// as "1.2 MB".
func Size(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	const prefixes = "kMGTPE"
	n, prefix := float64(bytes)/1000, 0
	for n >= 999.95 { // would round to 1000.0
		n /= 1000
		prefix++
	}
	return fmt.Sprintf("%.1f %cB", n, prefixes[prefix])
}

// Count returns a number with its noun, such as "2 messages".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
