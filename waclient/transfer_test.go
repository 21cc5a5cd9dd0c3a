package waclient

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

// slowUpload begins to send Ada a file, and returns once it has held up a ping.
func (s *scene) slowUpload() (release func(), sent <-chan error) {
	path := filepath.Join(s.TempDir(), "film")
	s.ok(os.WriteFile(path, []byte("a long film"), 0o600))
	release = s.server.SlowUploads()
	result := make(chan error, 1)
	go func() {
		film := chat.Outgoing{Kind: chat.Document, File: &chat.File{Path: path, Name: "film.mkv"}}
		_, err := s.link.Send(s.ctx, address(s.ada), "3EB0AA", film, chat.Timer{}, anyone)
		result <- err
	}()
	s.ok(s.server.WaitLatePing(s.ctx))
	return release, result
}

func TestAnUploadOutlastsLatePingsButNotADeadSocket(t *testing.T) {
	if !withQuickPings(t) {
		return
	}
	s := newScene(t)
	s.pair(s.owner)
	s.start()
	s.settle()

	release, sent := s.slowUpload()
	s.ok(s.server.WaitPings(s.ctx, s.server.Stats().Pings+4))
	release()
	s.ok(<-sent)
	s.equal(must(s.ada.Next(s.ctx)).File.Name, "film.mkv")
	s.equal(strings.Contains(s.logText(), "stopped answering"), false)

	release, sent = s.slowUpload()
	defer release()
	s.server.GoSilent()
	s.got(s.ada.Send("into the void"))
	s.equal(<-sent != nil, true)
}

func TestADownloadInAnOutageNamesTheNetwork(t *testing.T) {
	s := linked(t)
	m := s.got(s.ada.SendFile(waserver.File{Kind: waserver.Document, Data: []byte("figures")}))
	end := s.server.MediaOutage()
	_, err := s.download(s.ctx, m, 1<<20)
	s.fails(err, chat.Unavailable, "Check the network")
	t.Log(err)
	if strings.Contains(err.Error(), "oh=") || strings.Contains(err.Error(), "seek") {
		t.Errorf("the error has more than the cause: %v", err)
	}
	end()
	s.equal(string(must(s.download(s.ctx, m, 1<<20))), "figures")
}

// A fileOnAFullDisk cannot grow.
type fileOnAFullDisk struct{ *os.File }

func (f fileOnAFullDisk) Write([]byte) (int, error) {
	return 0, &fs.PathError{Op: "write", Path: f.Name(), Err: syscall.ENOSPC}
}

func TestADownloadToAFullDiskNamesTheDisk(t *testing.T) {
	s := linked(t)
	m := s.got(s.ada.SendFile(waserver.File{Kind: waserver.Document, Data: []byte("figures")}))
	f := must(os.CreateTemp(t.TempDir(), ""))
	defer f.Close()
	before := s.server.Stats().Downloads
	err := s.link.Download(s.ctx, m, fileOnAFullDisk{f}, 1<<20)
	s.fails(err, chat.Unavailable, syscall.ENOSPC.Error())
	s.fails(err, chat.Unavailable, "Free some")
	s.equal(s.server.Stats().Downloads-before, 1)
}
