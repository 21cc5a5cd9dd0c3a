package waclient

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/watest/waserver"
)

func (s *scene) claimVersion(revision uint32) {
	s.ok(os.WriteFile(s.dir.Config(), fmt.Appendf(nil, `{"clientVersion": "2.3000.%d"}`, revision), 0o600))
}

func TestAPairingOutlastsASlowAndAFailedVersionCheck(t *testing.T) {
	s := unlinked(t)
	newer := waserver.BuiltInVersion + 7
	s.server.SetVersions(newer, newer)
	s.server.FailVersionChecks(1, 1)
	s.pair(s.owner)
}

func TestAVersionThatCannotBeFetchedIsNamedAndCanBeSet(t *testing.T) {
	s := unlinked(t)
	newer := waserver.BuiltInVersion + 7
	s.server.SetVersions(newer, newer)
	s.server.FailVersionChecks(0, 1000)
	var warning string
	_, err := Pair(s.ctx, s.dir, s.log, Pairing{Warn: func(w string) { warning = w }})
	s.fails(err, chat.Unavailable, "could not be fetched from web.whatsapp.com (unexpected response with status 503")
	s.fails(err, chat.Unavailable, `"clientVersion" in config.json`)
	s.equal(strings.Contains(warning, "could not be fetched"), true)

	s.claimVersion(newer)
	s.pair(s.owner)
	s.start()
	s.settle()
	s.equal(s.server.Stats().VersionChecks, versionTries)

	s.server.SetVersions(newer+1, newer+1)
	s.server.FailVersionChecks(0, 0)
	s.server.Drop()
	s.equal(strings.Contains(s.cause(chat.Outdated).Advice, `Remove "clientVersion"`), true)
	s.ok(os.Remove(s.dir.Config()))
	s.restartAfter(time.Second)
	s.settle()
}
