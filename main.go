// Whatsapp-channel links to WhatsApp as a companion device, and serves it to
// Claude Code as an MCP channel.
package main

import (
	"os"

	"whatsapp-channel/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
