package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"whatsapp-channel/internal/setup"
)

// A changer shows changes to other programs' files, and makes those that the
// user agrees to.
type changer struct {
	yes bool // the user has agreed to all of them

	made     int
	left     int // those that could not be made, or not be asked about
	declined int
}

// asks reports whether there is someone to put questions to.
func (c *changer) asks() bool { return !c.yes && isTerminal(os.Stdin) }

// offer goes through changes, of which any may be nil. Its error means that the
// user has gone.
func (c *changer) offer(ctx context.Context, changes ...*setup.Change) (err error) {
	for _, change := range changes {
		if change == nil {
			continue
		}
		fmt.Println("\n" + harmless(change.File))
		indented(change.Lines...)
		agreed := c.yes || change.Obstacle != nil // which Apply returns at once
		if !agreed && c.asks() {
			if agreed, err = confirm(ctx, "  Make this change?", true); err != nil {
				return err
			}
		}
		if !agreed && c.asks() {
			c.declined++
		} else if !agreed {
			c.left++
			indented("Not done, since there is no terminal to ask on. To agree, add --yes.")
		} else if err := change.Apply(ctx); err != nil {
			c.left++
			indented("Not done: " + err.Error())
			fmt.Println(indent(change.ByHand)) // not wrapped: it is there to be copied
		} else {
			c.made++
			indented("Done.")
		}
	}
	return ctx.Err()
}

func indented(lines ...string) { say(indent(strings.Join(lines, "\n"))) }

func indent(text string) string { return "  " + strings.ReplaceAll(harmless(text), "\n", "\n  ") }

// outcome fails a command that has left something for the user to do.
func (c *changer) outcome() error {
	if c.left > 0 {
		return errReported
	}
	return nil
}
