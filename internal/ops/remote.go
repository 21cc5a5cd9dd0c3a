package ops

import (
	"reflect"
	"slices"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/grant"
)

// grantedWrites are the tools that /connect write adds. A new tool is closed to remote
// clients until it is read-only or named here. Those left out take messages from the
// queue, as ask does its answer, or change who has access.
var grantedWrites = []string{"reply", "react", "edit_message", "draft_message", "save_template", "create_reminder", "mark_read"}

// OpenTo reports whether a remote client with these terms may call the operation.
func (op *Op) OpenTo(terms grant.Terms) bool {
	// Fetch calls Backfill in its caller's name.
	return op.ReadOnly || op.Name == "backfill" || terms.Write && slices.Contains(grantedWrites, op.Name)
}

// LocalOnly reports whether an argument is closed to remote clients: it names a file on
// this computer, or gives work to a session here.
func (p Param) LocalOnly() bool { return p.Name == "files" || p.Name == "run" }

// checkGrant refuses what a remote client may not do. It leaves other callers alone.
func (c *call) checkGrant(op *Op, args any) error {
	terms := c.Grant
	if terms == nil {
		return nil
	}
	switch policy := c.Gate.Policy(); {
	case policy.Halted() != nil: // /disconnect has to wait then
		return policy.Halted()
	case !policy.IsSelf(terms.Account) || !policy.IsAdminChat(terms.Admin):
		return chat.NotAllowed.Errorf("whoever connected this client is no longer an admin of the linked account. Sign in again, with a new /connect")
	case !op.OpenTo(*terms):
		return chat.NotAllowed.Errorf("this remote client %s, and cannot use %s", terms.Rights(), op.Name)
	}
	for _, p := range op.Params() {
		value := reflect.ValueOf(args).Elem().FieldByIndex(p.field)
		isEmpty := value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0
		if p.LocalOnly() && !isEmpty {
			return chat.NotAllowed.Errorf("a remote client cannot use %s. Leave it out", p.Name)
		}
	}
	return nil
}

// GrantArgs name a grant.
type GrantArgs struct {
	Grant grant.Grant `json:"grant"`
}

// TellOfGrant tells the admins that a remote client has signed in.
var TellOfGrant = define(Op{Name: "tell_of_grant"}, func(c *call, a GrantArgs) (Text, error) {
	return "", c.Hub.TellOfGrant(a.Grant)
})
