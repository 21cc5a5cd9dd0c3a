package holder

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/media"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// smallestArchive is one page of the smallest size. SQLite may take a shorter file
// for a new database.
const smallestArchive = 512

// openArchive opens an account's archive. With no account it opens an empty one
// in memory, so that everything runs as usual and finds nothing.
func openArchive(dir config.Dir, account chat.Address) (*store.Store, error) {
	if account.IsZero() {
		return store.Open("")
	}
	path := dir.Archive(account.JID.User())
	if info, err := os.Stat(path); err == nil && info.Size() >= smallestArchive {
		return openFile(dir, path)
	}
	// A new archive is empty only while its maker has this lock.
	lock := flock.New(dir.Join("archive.lock"))
	if err := lock.Lock(); err != nil {
		return nil, chat.Unavailable.Errorf("cannot create the archive: %v", err)
	}
	defer lock.Close()
	info, err := os.Stat(path)
	if err == nil && info.Size() < smallestArchive {
		return nil, chat.Unavailable.Errorf("the archive %s is damaged: the file is empty. Restore it from a backup, or move it away to start an empty one", path)
	}
	isNew := errors.Is(err, fs.ErrNotExist)
	db, err := openFile(dir, path)
	if err != nil && isNew {
		_ = os.Remove(path) // a full disk has left it empty, if it is there at all
	}
	return db, err
}

// openFile opens an archive whose messages take their downloads with them.
func openFile(dir config.Dir, path string) (*store.Store, error) {
	db, err := store.Open(path)
	if err != nil {
		return nil, err
	}
	db.RemoveFilesBy(func(name string) { media.Remove(dir, name) })
	return db, nil
}

// EraseFromEarlierArchives erases a chat from the archives of accounts that were linked
// before the present one, which nothing else opens. It reports whether any had messages
// of it, and goes on past one that is damaged.
func (n *Node) EraseFromEarlierArchives(id chat.JID) (erased bool, err error) {
	present := waclient.ReadStatus(n.dir).Account.JID.User()
	files, err := os.ReadDir(string(n.dir))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	for _, file := range files {
		number := strings.TrimFunc(file.Name(), func(r rune) bool { return !unicode.IsDigit(r) })
		account, notNumber := chat.ParseJID("+" + number)
		if notNumber != nil || number == present || n.dir.Archive(account.User()) != n.dir.Join(file.Name()) {
			continue // a backup under another name is the user's
		}
		had, failure := eraseFrom(n.dir, chat.AddressOf(account), id)
		erased, err = erased || had, errors.Join(err, failure)
	}
	return erased, err
}

func eraseFrom(dir config.Dir, account chat.Address, id chat.JID) (had bool, _ error) {
	db, err := openArchive(dir, account)
	if err != nil {
		return false, err
	}
	err = db.Update(func(tx *store.Tx) error {
		in, found, err := tx.Find(id)
		if !found {
			return err
		}
		had = in.LastRow() != 0
		return tx.Erase(in.Key)
	})
	return had, errors.Join(err, db.Close())
}
