package channel

import (
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"whatsapp-channel/internal/ops"
)

var (
	// destructive tools replace or remove something. The others only add.
	destructive = []string{"edit_message", "save_template", "manage_access"}
	// idempotent tools change nothing more when a call is repeated.
	idempotent = []string{"react", "edit_message", "save_template", "mark_read"}
	// closedWorld tools neither reach other people nor bring in their words.
	closedWorld = []string{"get_status", "save_template", "create_reminder"}
)

// annotationsOf states every hint, since one that is left out reads as the worst case.
func annotationsOf(op *ops.Op) *mcp.ToolAnnotations {
	return &mcp.ToolAnnotations{
		ReadOnlyHint:    op.ReadOnly,
		DestructiveHint: new(slices.Contains(destructive, op.Name)),
		IdempotentHint:  op.ReadOnly || slices.Contains(idempotent, op.Name),
		OpenWorldHint:   new(!slices.Contains(closedWorld, op.Name)),
	}
}
