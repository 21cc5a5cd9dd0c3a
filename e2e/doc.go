// Package e2e tests the built program as its users meet it: from a phone, from
// an MCP client and from the shell, against the loopback WhatsApp.
package e2e
