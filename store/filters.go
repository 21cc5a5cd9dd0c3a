package store

import (
	"slices"
	"strings"
	"time"
)

// Costs are counted in candidates read and checked, as measured by the benchmark.
const (
	tokenCost      = 6    // naming one more token to the index
	completionCost = 48   // looking up the few words that a prefix usually has
	shortCost      = 600  // the same for a prefix of up to shortPrefix letters, which has many
	mergeCost      = 1000 // having the index merge all uses of a prefix
	shortPrefix    = 3
	// A filter that passes one candidate in commonYield or more is common. The
	// index is slow to skip through a common token, so asking costs more.
	commonYield  = 8
	commonFactor = 32
	// A step is taken after misses worth one part in patience of its cost.
	patience = 3
	// maxCompletions covers every head that starts with one Latin letter.
	maxCompletions = 40
	// maxMisses ends a search that the index cannot help, such as one for common
	// words in an order in which they never occur. Each hit earns commonYield more.
	maxMisses = 4000
)

// A candidate is a message that the index offers.
type candidate struct {
	row     int64
	chat    Key
	text    string // folded
	written string // as it was before that
}

// A filter is one thing that a message must satisfy. At first the index is asked
// about one filter only, and holds decides among the candidates, which is
// quickest for whatever is common. A filter that keeps turning candidates down is
// refined: the index is asked more about it, in up to two steps.
type filter struct {
	holds    func(candidate) bool
	length   int      // of its text
	exact    []string // FTS5 expressions, all of which must match
	prefixes []string // of tokens
	asked    []string // what the index is asked at present
	steps    int      // taken so far
	cost     int      // of the next step; 0 if there is none
	misses   int      // since the question last changed
}

// matchRows returns the newest rows between low and high that satisfy every filter.
// If it runs out of misses, stoppedAt is the last row that it looked at.
func (tx *Tx) matchRows(filters []*filter, low, high int64, limit int) (rows []int64, stoppedAt int64, err error) {
	misses := 0
	for {
		var toRefine *filter
		seen, hits := 0, 0
		err := tx.each(func(s scanner) (bool, error) {
			m, err := scanCandidate(s)
			if err != nil {
				return false, err
			}
			high = m.row
			seen++
			if satisfies(m, filters) {
				rows = append(rows, m.row)
				hits++
				return len(rows) < limit, nil
			}
			misses++
			if misses > maxMisses+commonYield*len(rows) {
				stoppedAt = m.row
				return false, nil
			}
			toRefine = worthRefining(filters, seen, (limit-len(rows))*seen/max(hits, 1))
			return toRefine == nil, nil
		}, `SELECT search.rowid, m.chat, m.text, m.media_name FROM search(?) CROSS JOIN messages m ON m.seq = `+seqOfMatch+`
			WHERE search.rowid > ? AND search.rowid < ? AND `+unexpired+` ORDER BY search.rowid DESC`,
			expression(filters), low, high, time.Now().Unix())
		if err != nil || toRefine == nil {
			return rows, stoppedAt, err
		}
		if possible, err := tx.refine(toRefine); err != nil || !possible {
			return rows, 0, err
		}
		for _, c := range filters {
			c.misses = 0
		}
	}
}

func expression(filters []*filter) string {
	var terms []string
	for _, c := range filters {
		terms = append(terms, c.asked...)
	}
	if len(terms) == 0 {
		return anyOf(directToken, groupToken)
	}
	slices.Sort(terms)
	return strings.Join(slices.Compact(terms), " AND ")
}

func scanCandidate(s scanner) (m candidate, err error) {
	var text, fileName string
	err = s.Scan(&m.row, (*int64)(&m.chat), &text, &fileName)
	m.text, m.written = searchable(text, fileName), text+fileName
	return m, err
}

func satisfies(m candidate, filters []*filter) bool {
	ok := true
	for _, c := range filters {
		if !c.holds(m) {
			c.misses++
			ok = false
		}
	}
	return ok
}

// worthRefining returns the filter that misses most, among those whose next
// step costs less than the candidates that seem to lie ahead.
func worthRefining(filters []*filter, seen, ahead int) (worst *filter) {
	for _, c := range filters {
		cost := c.cost
		if (seen-c.misses)*commonYield >= seen {
			cost *= commonFactor
		}
		if cost > 0 && cost < ahead && c.misses*patience >= cost && (worst == nil || c.misses > worst.misses) {
			worst = c
		}
	}
	return worst
}

// ask puts to the index all of c that is cheap: a prefix goes as its head.
func (c *filter) ask() {
	c.asked = slices.Clone(c.exact)
	for _, prefix := range c.prefixes {
		if word, long := strings.CutPrefix(prefix, wordMark); long {
			c.asked = append(c.asked, quote(firstRunes(word, headRunes)))
		}
	}
}

// refine takes c's next step, and reports whether anything can still match.
// The first names the tokens that each prefix starts. Where those are too many,
// the second leaves the prefix to the index.
func (tx *Tx) refine(c *filter) (possible bool, err error) {
	c.steps++
	c.cost = 0
	var open []string
	for _, prefix := range c.prefixes {
		if c.steps > 1 {
			c.exact = append(c.exact, quote(prefix)+"*")
			continue
		}
		tokens, few, err := tx.completions(prefix, maxCompletions)
		switch {
		case err != nil || few && len(tokens) == 0:
			return false, err
		case few:
			c.exact = append(c.exact, anyOf(tokens...))
		default:
			open, c.cost = append(open, prefix), mergeCost
		}
	}
	c.prefixes = open
	c.ask()
	return true, nil
}
