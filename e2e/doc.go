// Package e2e tests the built program as its users meet it: from a phone, from
// an MCP client and from the shell, against the loopback WhatsApp.
package e2e

// The tests build the program themselves. This import makes go test notice when
// it has changed, so that it does not answer from its cache.
import _ "whatsapp-channel/internal/cli"
