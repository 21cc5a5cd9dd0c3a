package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pkg/browser"
	"github.com/rivo/uniseg"
	"github.com/skip2/go-qrcode"
	"golang.org/x/term"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/config"
)

const (
	// qrModule is the side of one square of the code, in pixels.
	qrModule = 8
	// captionRows is the room that the words under a drawing need.
	captionRows = 4
	// sizePause is how often a window that is too small is measured again.
	sizePause = 200 * time.Millisecond

	whereToScan = "On the phone, open WhatsApp > Settings > Linked devices > Link a device."
)

// A qrDisplay shows the codes of one pairing, as a picture and in the terminal.
// WhatsApp's take over 30 rows, and one whose top has scrolled away does not scan.
type qrDisplay struct {
	pairing
	picture string // the file

	opened, explained sync.Once
	waiting           sync.WaitGroup // for a larger window
	cancel            context.CancelFunc
}

// show replaces the last code. again says that WhatsApp wants a second scan.
func (d *qrDisplay) show(ctx context.Context, code string, again bool) {
	d.stop()
	qr, err := qrcode.New(code, qrcode.Low)
	if err != nil {
		say("Cannot draw the code:", err)
		return
	}
	drawing := qr.ToSmallString(false)
	top, _, _ := strings.Cut(drawing, "\n")
	columns, rows := uniseg.StringWidth(top), strings.Count(drawing, "\n")+captionRows
	if windowHas(columns, rows) {
		d.draw(drawing)
	} else {
		d.explained.Do(func() { d.explain(columns, rows) })
		ctx, d.cancel = context.WithCancel(ctx)
		d.waiting.Go(func() {
			for ctx.Err() == nil && !windowHas(columns, rows) {
				backoff.Sleep(ctx, sizePause)
			}
			if ctx.Err() == nil {
				d.draw(drawing)
			}
		})
	}
	if again {
		say("WhatsApp has asked for a second scan. Scan again, with this new code.")
	}
	d.save(qr)
}

// stop ends the wait for a larger window.
func (d *qrDisplay) stop() {
	if d.cancel != nil {
		d.cancel()
	}
	d.waiting.Wait()
}

// windowHas reports whether the output has this much room, as a pipe or a file does.
func windowHas(columns, rows int) bool {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	return err != nil || height == 0 || width >= columns && height >= rows
}

func (d *qrDisplay) draw(drawing string) {
	if isTerminal(os.Stdout) {
		drawing = "\x1b[97;40m" + drawing + "\x1b[0m" // it scans only as light on dark, whatever the theme
	}
	fmt.Print(drawing)
	say(whereToScan+"\nScan this code, or", d.picture)
}

func (d *qrDisplay) explain(columns, rows int) {
	sayf("\n%s\nThe QR code needs %d rows and %d columns, so it does not fit this window. Either:", whereToScan, rows, columns)
	say("  - Make the window larger or its text smaller, and the code appears here.")
	say("  - Scan this picture of it, which is renewed as the code changes:", d.picture)
	if d.phone == "" {
		say("  - Press Ctrl-C and run this again with --phone NUMBER, for a code to type.")
	}
}

func (d *qrDisplay) save(qr *qrcode.QRCode) {
	picture, err := qr.PNG(-qrModule)
	if err == nil {
		err = config.WriteFile(d.picture, picture)
	}
	if err != nil {
		say("Cannot write qr.png:", err)
	} else if !d.noOpen {
		browser.Stdout, browser.Stderr = io.Discard, io.Discard
		d.opened.Do(func() { go browser.OpenFile(d.picture) }) //nolint:errcheck // the terminal has named the file
	}
}
