package simdisk

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"modernc.org/libc"
	sqlite3 "modernc.org/sqlite/lib"

	"whatsapp-channel/internal/durable"
)

type (
	openFunc = func(tls *libc.TLS, vfs, name, file uintptr, flags int32, outFlags uintptr) int32
	syncFunc = func(tls *libc.TLS, file uintptr, flags int32) int32
)

var (
	disk     Disk
	realOpen openFunc
	realSync syncFunc

	hooking sync.Mutex
	copying sync.Map // a lock for each file's name
)

// init takes over the two ways in which a database is synced: the gate's and SQLite's.
func init() {
	if json.Unmarshal([]byte(os.Getenv(Variable)), &disk) != nil {
		return
	}
	gateSync := durable.SyncFile
	durable.SyncFile = func(f *os.File) error {
		if disk.Ungated {
			return nil
		}
		if _, err := os.Stat(disk.FailWhile); err == nil {
			return syscall.EIO
		}
		simulate(int(f.Fd()))
		return gateSync(f)
	}
	tls := libc.NewTLS()
	defer tls.Close()
	vfs := reinterpret[*sqlite3.Tsqlite3_vfs](sqlite3.Xsqlite3_vfs_find(tls, 0))
	realOpen = reinterpret[openFunc](vfs.FxOpen)
	vfs.FxOpen = reinterpret[uintptr](open)
}

// reinterpret converts between Go's pointers and functions and the integers that
// stand for them in the translated C.
func reinterpret[To, From any](v From) To { return *(*To)(unsafe.Pointer(&v)) }

// open replaces the sync in the table of methods that the file shares with its kind.
func open(tls *libc.TLS, vfs, name, file uintptr, flags int32, outFlags uintptr) int32 {
	code := realOpen(tls, vfs, name, file, flags, outFlags)
	if code != sqlite3.SQLITE_OK {
		return code
	}
	hooking.Lock()
	defer hooking.Unlock()
	methods := reinterpret[*sqlite3.Tsqlite3_io_methods](reinterpret[*sqlite3.Tsqlite3_file](file).FpMethods)
	if realSync == nil {
		realSync = reinterpret[syncFunc](methods.FxSync)
	}
	if hook := reinterpret[uintptr](sqliteSync); methods.FxSync != hook {
		methods.FxSync = hook
	}
	return code
}

func sqliteSync(tls *libc.TLS, file uintptr, flags int32) int32 {
	simulate(int(reinterpret[*sqlite3.TunixFile](file).Fh))
	return realSync(tls, file, flags)
}

func simulate(fd int) {
	if disk.Synced == "" {
		time.Sleep(disk.Delay)
	} else if err := copySynced(fd); err != nil {
		panic(err)
	}
}

// copySynced saves what the file holds as the sync begins, when the sync ends. It
// reads through the caller's descriptor, since closing another would drop SQLite's locks.
func copySynced(fd int) error {
	path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	if err != nil {
		return err
	}
	lock, _ := copying.LoadOrStore(path, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	var stat syscall.Stat_t
	if err := syscall.Fstat(fd, &stat); err != nil {
		return err
	}
	content := make([]byte, stat.Size)
	n, err := syscall.Pread(fd, content, 0)
	if err != nil {
		return err
	}
	time.Sleep(disk.Delay)
	synced := filepath.Join(disk.Synced, filepath.Base(path))
	return errors.Join(os.WriteFile(synced+".partial", content[:n], 0o600), os.Rename(synced+".partial", synced))
}
