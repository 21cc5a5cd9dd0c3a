package config

import (
	"fmt"
	"strings"
)

// maxTypos is how many letters may be wrong in a key that is still recognised.
// Two swapped letters count as two.
const maxTypos = 2

// IntendedKey returns the known key of which key looks like a misspelling, or "".
func IntendedKey(key string, known []string) string {
	key = strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(key))
	meant, fewest := "", maxTypos+1
	for _, k := range known {
		if len(key) > len(k)+maxTypos {
			continue
		}
		if n := EditDistance(key, strings.ToLower(k)); n < fewest {
			meant, fewest = k, n
		}
	}
	return meant
}

// UnknownKey says that key is none of the known ones, and what to write.
func UnknownKey(key string, known []string) string {
	if meant := IntendedKey(key, known); meant != "" {
		return fmt.Sprintf("unknown key %.60q: did you mean %q?", key, meant)
	}
	return fmt.Sprintf("unknown key %.60q: the keys are %s.", key, strings.Join(known, ", "))
}

// EditDistance counts the bytes to add, drop or replace to turn a into b.
func EditDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
