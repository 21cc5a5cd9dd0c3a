package upgrade

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

const (
	// mostBytes leaves the program room to grow to several times its size.
	mostBytes = 200 << 20
	// startTime allows for a virus scanner's look at a new file.
	startTime = time.Minute
	// abandoned is the age of a download whose process must have been killed.
	abandoned = 7 * 24 * time.Hour
)

// A Download is a new program that lies beside the old one, checked and seen to start.
type Download struct {
	version string
	file    string
	program string
}

// VersionOf starts a program and returns the version that it gives. After an upgrade,
// that is not the Version of the processes which were started before.
func VersionOf(ctx context.Context, program string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "version")
	cmd.WaitDelay = time.Second
	said, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s does not start: %w", program, err)
	}
	return strings.TrimPrefix(strings.TrimSpace(string(said)), programName+" "), nil
}

// Download fetches what is to replace a program, which it leaves as it is. Call
// Discard when done.
func (r Release) Download(ctx context.Context, program string) (*Download, error) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	content, err := r.fetchProgram(ctx, runtime.GOOS, runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	d := &Download{version: r.Version, program: program}
	if err := d.write(content); err != nil {
		d.Discard()
		return nil, chat.Unavailable.Errorf("cannot write beside %s: %v. Upgrade as the user who installed it, or with its package manager", program, err)
	}
	version, err := VersionOf(ctx, d.file)
	if err == nil && version != r.Version {
		err = fmt.Errorf("it calls itself %.40q", version)
	}
	if err != nil {
		d.Discard()
		return nil, chat.Unavailable.Errorf("%s does not work on this computer (%v). Wait for the next release", r.Version, err)
	}
	return d, nil
}

// fetchProgram returns the program out of one system's archive, as scripts/release.sh packs it.
func (r Release) fetchProgram(ctx context.Context, system, processor string) ([]byte, error) {
	folder := strings.Join([]string{programName, r.Version, system, processor}, "_")
	name, member, unpack := folder+".tar.gz", folder+"/"+programName, fromTar
	if system == "windows" {
		name, member, unpack = folder+".zip", member+".exe", fromZip
	}
	if r.sums[name] == "" {
		return nil, chat.NotFound.Errorf("%s was not released for %s on %s. Build it from its source", r.Version, system, processor)
	}
	archive, err := r.source.fetch(ctx, name, mostBytes, downloadTime)
	if err != nil {
		return nil, err
	}
	if fmt.Sprintf("%x", sha256.Sum256(archive)) != r.sums[name] {
		return nil, chat.NotAllowed.Errorf("%s is not the file that the publisher signed: it is cut short or changed. Try again later", name)
	}
	content, err := unpack(archive, member)
	if err != nil {
		return nil, chat.Invalid.Errorf("cannot take the program out of %s: %v. Upgrade by hand", name, err)
	}
	return content, nil
}

func fromTar(archive []byte, member string) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if err != nil {
			return nil, err
		}
		if header.Name == member {
			return readAtMost(files, mostBytes)
		}
	}
}

func fromZip(archive []byte, member string) ([]byte, error) {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	file, err := files.Open(member)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, mostBytes)
}

// write puts the new program on disk, with the old one's mode.
func (d *Download) write(content []byte) error {
	old, err := os.Stat(d.program)
	if err != nil {
		return err
	}
	const prefix = "." + programName + "-upgrade-"
	folder := filepath.Dir(d.program)
	entries, _ := os.ReadDir(folder) // tidying is not worth a failure
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	file, err := os.CreateTemp(folder, prefix+"*"+filepath.Ext(d.program)) // Windows starts only an .exe
	if err != nil {
		return err
	}
	d.file = file.Name()
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(old.Mode().Perm()), file.Sync(), file.Close())
}

// Install puts the new program in the old one's place, unless that is no older.
func (d *Download) Install(ctx context.Context) error {
	present, err := VersionOf(ctx, d.program)
	if err != nil {
		return err
	}
	if !IsNewer(d.version, present) {
		return chat.Invalid.Errorf("%s is at %.40s already", d.program, present)
	}
	if runtime.GOOS == "windows" {
		return d.swap()
	}
	if err := os.Rename(d.file, d.program); err != nil {
		return err
	}
	_ = config.SyncDir(filepath.Dir(d.program)) // at worst, a power cut brings back the old one
	return nil
}

// swap is for Windows, where a running program can be moved, but not replaced or
// deleted. A later upgrade removes it.
func (d *Download) swap() error {
	aside := d.file + ".old"
	if err := os.Rename(d.program, aside); err != nil {
		return err
	}
	if err := os.Rename(d.file, d.program); err != nil {
		return errors.Join(err, os.Rename(aside, d.program))
	}
	return nil
}

// Discard removes a download that has not been installed.
func (d *Download) Discard() { _ = os.Remove(d.file) }
