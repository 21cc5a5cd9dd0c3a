package waclient

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/types"
	"modernc.org/sqlite"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// smallestDatabase is one page of the smallest size.
const smallestDatabase = 512

// ErrKeysMissing means that link.json names a device whose keys are gone.
var ErrKeysMissing = chat.NotLinked.Errorf("device.db, with the device's keys, is missing. Run: whatsapp-channel pair")

// CheckRecord returns an error if link.json is damaged. [ReadStatus] then knows of
// no account, although there may be one.
func CheckRecord(dir config.Dir) error {
	data, err := os.ReadFile(dir.Join(recordFile))
	if err == nil {
		err = json.Unmarshal(data, new(record))
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return chat.Unavailable.Errorf("%s is damaged: %v. To write it again from the device's keys, run: whatsapp-channel pair", dir.Join(recordFile), err)
}

// CheckKeys returns an error if device.db is damaged, or is missing although a
// device was linked. It changes nothing, and may run beside the holder.
func CheckKeys(ctx context.Context, dir config.Dir) error {
	_, err := inspectKeys(ctx, dir)
	return err
}

// Linked reports whether device.db holds a device, whatever link.json says. If that
// file has lost the device, it is written again.
func Linked(ctx context.Context, dir config.Dir) (bool, error) {
	device, err := inspectKeys(ctx, dir)
	if errors.Is(err, ErrKeysMissing) {
		return false, nil
	}
	if device == nil {
		return false, err
	}
	r := readRecord(dir)
	if r.linked() || pairingUnderWay(dir) {
		return true, nil
	}
	r.follow(device, time.Now())
	r.Pairing = false
	return true, r.write(dir)
}

// checkKeysSize refuses an emptied device.db, which SQLite would take for a new one.
func checkKeysSize(dir config.Dir) error {
	if info, err := os.Stat(dir.Keys()); err == nil && info.Size() < smallestDatabase && readRecord(dir).linked() {
		return damagedKeys(dir, "the file is empty")
	}
	return nil
}

func damagedKeys(dir config.Dir, why any) error {
	return chat.Unavailable.Errorf("the device's keys in %s are damaged: %v. Move that file away, then run: whatsapp-channel pair", dir.Keys(), why)
}

// inspectKeys returns the names of the device in device.db, or nil if it has none.
func inspectKeys(ctx context.Context, dir config.Dir) (*store.Device, error) {
	info, err := os.Stat(dir.Keys())
	switch {
	case errors.Is(err, fs.ErrNotExist) && readRecord(dir).linked():
		return nil, ErrKeysMissing
	case err != nil || info.Size() < smallestDatabase:
		return nil, checkKeysSize(dir)
	}
	path := url.URL{Path: filepath.ToSlash(dir.Keys())}
	connector, err := sqlite.NewConnector("file:" + path.EscapedPath() + "?mode=rw&_pragma=busy_timeout(10000)&_pragma=query_only(1)")
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	k := keys{dir: dir}

	var verdict string
	var hasTable bool
	err = db.QueryRowContext(ctx, `SELECT quick_check, EXISTS (SELECT 1 FROM pragma_table_info('whatsmeow_device') WHERE name = 'lid')
		FROM pragma_quick_check LIMIT 1`).Scan(&verdict, &hasTable)
	switch {
	case err != nil:
		return nil, k.unreadable(ctx, err)
	case verdict != "ok":
		return nil, damagedKeys(dir, "its pages do not add up")
	case !hasTable: // it is being created
		return nil, nil
	}
	device := &store.Device{ID: new(types.JID)}
	err = db.QueryRowContext(ctx, `SELECT jid, lid FROM whatsmeow_device`).Scan(device.ID, &device.LID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, k.unreadable(ctx, err)
	}
	return device, nil
}
