package waclient

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.mau.fi/util/dbutil"
	"go.mau.fi/whatsmeow/store"
	"go.mau.fi/whatsmeow/store/sqlstore"
	"go.mau.fi/whatsmeow/store/sqlstore/upgrades"
	"modernc.org/sqlite"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/durable"
)

const (
	// A ratchet that is lost with the power cannot be had again, hence FULL where no
	// gate does the syncing. The text of chats that may not be read passes through,
	// hence secure_delete. The cache is small because the system caches the file too.
	keysOptions = "?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)" +
		"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=secure_delete(1)&_pragma=cache_size(-512)"
	// lockPoll is how often a file lock that others hold for an instant is tried.
	lockPoll = 10 * time.Millisecond
)

// keys is device.db, whose schema is whatsmeow's.
type keys struct {
	*connector
	dir       config.Dir
	db        *sql.DB
	shared    *dbutil.Database // db as whatsmeow has it, which can join its transactions
	container *sqlstore.Container
}

func openKeys(ctx context.Context, dir config.Dir) (*keys, error) {
	if err := dir.Create(); err != nil {
		return nil, err
	}
	// The holder and Pair may both be the first to create the schema.
	lock := flock.New(dir.Join("device.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	if err := checkKeysSize(dir); err != nil {
		return nil, err
	}
	if err := durable.Create(dir.Keys()); err != nil {
		return nil, fmt.Errorf("cannot create the device's keys: %w", err)
	}
	path := url.URL{Path: filepath.ToSlash(dir.Keys())}
	inner, err := sqlite.NewConnector("file:" + path.EscapedPath() + keysOptions)
	if err != nil {
		return nil, err
	}
	k := &keys{connector: &connector{Connector: inner}, dir: dir}
	k.db = sql.OpenDB(k.connector)
	k.db.SetMaxOpenConns(1) // writers then queue, where SQLite would have them sleep and retry
	if k.shared, err = dbutil.NewWithDB(k.db, "sqlite"); err != nil {
		return nil, errors.Join(err, k.close())
	}
	k.shared.UpgradeTable, k.shared.VersionTable = upgrades.Table, "whatsmeow_version"
	k.container = sqlstore.NewWithWrappedDB(k.shared, nil)
	if err := k.container.Upgrade(ctx); err != nil {
		k.close()
		return nil, k.unreadable(ctx, err)
	}
	return k, nil
}

// syncBy leaves the syncing of commits to the gate, if there is one.
func (k *keys) syncBy(ctx context.Context, gate *durable.Gate) (err error) {
	k.wal, err = gate.Track(durable.Keys, k.dir.Keys())
	if k.wal == nil {
		return err
	}
	_, err = k.db.ExecContext(ctx, "PRAGMA synchronous = NORMAL")
	return err
}

func (k *keys) close() error {
	if !k.wal.Close() {
		_ = k.scrub(context.Background()) // if the disk still fails, so will the next holder's first sync
	}
	return k.db.Close()
}

func (k *keys) unreadable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return chat.Unavailable.Errorf("cannot read the device's keys in %s: %v. If the disk is not full, the file is damaged: "+
		"move it away, then run: whatsapp-channel pair", k.dir.Keys(), err)
}

// device returns the linked device, or nil.
func (k *keys) device(ctx context.Context) (*store.Device, error) {
	devices, err := k.container.GetAllDevices(ctx)
	if err != nil {
		return nil, k.unreadable(ctx, err)
	}
	if len(devices) == 0 {
		return nil, nil
	}
	return devices[0], nil
}

// forget erases everything about the account. Most tables follow the device's
// row, but these would pass into the next account.
func (k *keys) forget(ctx context.Context) error {
	_, err := k.db.ExecContext(ctx, `
		DELETE FROM whatsmeow_device;
		DROP TABLE IF EXISTS backlog;
		DELETE FROM whatsmeow_lid_map;
		DELETE FROM whatsmeow_privacy_tokens`)
	return errors.Join(err, k.scrub(ctx), os.RemoveAll(k.dir.Join(historyFolder)))
}

// scrub empties the write-ahead log, where deleted content would linger.
func (k *keys) scrub(ctx context.Context) error {
	_, err := k.db.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}
