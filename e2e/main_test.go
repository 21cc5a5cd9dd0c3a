package e2e

import (
	"testing"

	"whatsapp-channel/internal/watest"
)

func TestMain(m *testing.M) {
	watest.ShareCores()
	m.Run()
}
