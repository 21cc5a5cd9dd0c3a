package waclient

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"go.mau.fi/whatsmeow"

	"whatsapp-channel/internal/chat"
)

// whatsmeow takes a failed write for a network error, and when five tries have
// failed it forgets why and checks the file as if it had arrived. Either would
// look like a damaged attachment, so the file itself ends the download sooner.

const (
	downloadWarning = "Failed to download media due to network error" // the error, the pause
	// triesPerHost take three seconds, when each fails at once.
	triesPerHost = 3
)

// A download is the file that whatsmeow writes an attachment to.
type download struct {
	whatsmeow.File
	c     *connection
	limit int64
	stop  context.CancelCauseFunc // an error alone would send whatsmeow to the next host

	failures int
	arrived  bool
}

func (d *download) Write(p []byte) (int, error) {
	at, err := d.File.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, d.stopAt(err)
	}
	if at+int64(len(p))-sealBytes > d.limit {
		d.stop(errTooLarge)
		return 0, errTooLarge
	}
	n, err := d.File.Write(p)
	return n, d.stopAt(err)
}

// stopAt ends the download if the disk has failed.
func (d *download) stopAt(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	d.stop(chat.Unavailable.Errorf("cannot save the attachment: %v. Free some disk space and try again.", err))
	return err
}

// ReadAt is how whatsmeow begins to check a file that has come whole.
func (d *download) ReadAt(p []byte, at int64) (int, error) {
	d.arrived = true
	return d.File.ReadAt(p, at)
}

// Seek, before the file has come, is how whatsmeow begins another try.
func (d *download) Seek(offset int64, whence int) (int64, error) {
	at, err := d.File.Seek(offset, whence)
	if err != nil || d.arrived || whence != io.SeekStart {
		return at, err
	}
	if d.failures++; d.failures%triesPerHost != 0 {
		return at, nil
	}
	cause, _ := d.c.downloadFailure.Load().(string)
	return at, chat.Unavailable.Errorf("cannot download the attachment from WhatsApp: %s. Check the network and try again.", cause)
}

// noteDownloadFailure keeps the cause from a warning of whatsmeow's, if it is about a download.
func (c *connection) noteDownloadFailure(format string, args []any) {
	if strings.HasPrefix(format, downloadWarning) && len(args) > 0 {
		if err, ok := args[0].(error); ok {
			c.downloadFailure.Store(redact(err))
		}
	}
}
