package store

import (
	"embed"
	"fmt"
	"io/fs"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"whatsapp-channel/internal/chat"
)

//go:embed schema
var schema embed.FS

// A format turns a database of the previous version into one of its own.
type format func(*Tx) error

// formats lists every version, from 1. A released one never changes: append
// another. PRAGMA user_version counts those that a database has been through.
func formats() []format {
	return []format{scripts("schema/*.sql"), scripts("schema/upgrades/2/*.sql")}
}

// scripts returns the format that runs the files whose names match.
func scripts(pattern string) format {
	return func(tx *Tx) error {
		names, err := fs.Glob(schema, pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			script, err := schema.ReadFile(name)
			if err != nil {
				return err
			}
			if err := tx.check(tx.conn.script(string(script))); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
}

func (s *Store) migrate(formats []format) error {
	var version int
	readVersion := func(tx *Tx) (err error) {
		version, _, err = tx.one(scalar[int], "PRAGMA user_version")
		if err == nil && (version < 0 || version > len(formats)) {
			return chat.Unavailable.Errorf("the archive %s has format %d, and this program knows up to %d. Upgrade whatsapp-channel",
				s.path, version, len(formats))
		}
		return err
	}
	if err := s.View(readVersion); err != nil || version == len(formats) {
		return err
	}
	if err := s.withConn(s.writer, useLog); err != nil {
		return s.explain(err)
	}
	return s.Update(func(tx *Tx) error {
		// Another process may have got here first.
		if err := readVersion(tx); err != nil || version == len(formats) {
			return err
		}
		for _, upgrade := range formats[version:] {
			if err := upgrade(tx); err != nil {
				return err
			}
		}
		return tx.check(tx.conn.script(fmt.Sprintf("PRAGMA user_version = %d", len(formats))))
	})
}

// useLog turns on the write-ahead log, which the file then remembers. When
// several processes try at once, SQLite fails some without waiting.
func useLog(c *conn) error {
	const pause = 5 * time.Millisecond
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(pause) {
		err := c.script("PRAGMA journal_mode = WAL")
		if resultCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}
