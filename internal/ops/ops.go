// Package ops defines every operation once: its name, its arguments, the right
// that it needs, its handler and a result that can print itself. MCP tools,
// commands and hooks are all ways to call one.
//
// Op.Run is the one dispatcher. It validates the arguments, turns chat_id into a
// chat that the caller has the right to, and audits refusals. A handler never
// sees a chat that has not been through it.
package ops

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"runtime/debug"
	"slices"

	"whatsapp-channel/access"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/store"
	"whatsapp-channel/waclient"
)

// Tools returns the operations that MCP clients are offered.
func Tools() []*Op {
	return []*Op{
		Reply.Op, React.Op, Download.Op, Fetch.Op, EditMessage.Op, GetStatus.Op, Wait.Op, ListChats.Op, Search.Op,
		CatchUp.Op, MarkRead.Op, ListContacts.Op, Transcribe.Op, Ask.Op, Draft.Op, Remind.Op, SaveTemplate.Op, ManageAccess.Op,
	}
}

// NeedsNoPrompt reports whether a client may call a tool unasked: it answers a chat
// that may write, reads what may be read, or does nothing without an admin's yes.
// A new tool is not such a one until it is read-only or named here.
func (op *Op) NeedsNoPrompt() bool {
	return op.ReadOnly || slices.Contains([]*Op{Reply.Op, React.Op, EditMessage.Op, Ask.Op, Wait.Op, Draft.Op, ManageAccess.Op}, op)
}

// Named returns the operation with this name, tool or not, or nil.
func Named(name string) *Op {
	all := append(Tools(), Permit.Op, PermitHook.Op, Hook.Op, Backfill.Op, Unlink.Op, Recipient.Op, AwaitReceipts.Op,
		TellOfGrant.Op, Locate.Op, Claim.Op, Report.Op, Approve.Op, Diff.Op, Say.Op)
	if i := slices.IndexFunc(all, func(op *Op) bool { return op.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

// A Place is where an operation runs.
type Place int

// The places.
const (
	AtHolder Place = iota // it needs the link or the hub
	Locally               // it needs only the archive, so it runs in the caller's process
	Either                // at the holder if there is one
)

// A Right is what an operation needs of the chat that chat_id names.
type Right int

// The rights. From Write on, they also need a link and a channel that is not halted.
const (
	NoRight     Right = iota // it needs none, and no account either
	Read                     // the chat may be read
	Write                    // the chat may write to Claude, and so be written to
	Acknowledge              // it may be read, and gets nothing but read receipts
	AdminChat                // it is an admin's direct chat
	Propose                  // any chat, since an admin will be asked
)

// An Op is an operation.
type Op struct {
	Name     string
	Summary  string
	Place    Place
	Right    Right
	ReadOnly bool // it sends nothing to any chat, and changes nothing that matters

	args   reflect.Type
	handle func(*call, any) (Result, error)
	decode func([]byte) (Result, error)
}

// A Result prints itself for a model. As JSON it serves scripts and the socket.
type Result interface{ String() string }

// A Typed is an Op with the types of its arguments and its result.
type Typed[A any, R Result] struct{ *Op }

func define[A any, R Result](op Op, handle func(*call, A) (R, error)) Typed[A, R] {
	op.args = reflect.TypeFor[A]()
	op.handle = func(c *call, args any) (Result, error) { return handle(c, *args.(*A)) }
	op.decode = func(data []byte) (Result, error) {
		var result R
		err := json.Unmarshal(data, &result)
		return result, err
	}
	return Typed[A, R]{&op}
}

// Decode reads a result that has crossed the socket.
func (op *Op) Decode(data []byte) (Result, error) { return op.decode(data) }

// An Env is what operations run on. Outside the holder, Link and Hub are nil.
type Env struct {
	Dir  config.Dir
	DB   *store.Store
	Gate *access.Gate
	Log  *slog.Logger
	Link *waclient.Link
	Hub  *hub.Hub
	// Backfill calls that operation at the holder, if there is one.
	Backfill func(context.Context, BackfillArgs) (Backfilled, error)
}

// A call is one run of an operation.
type call struct {
	Env
	hub.Caller
	ctx    context.Context
	policy *access.Policy
	scope  chat.Scope // what this caller may read now
	chat   store.Peer // what chat_id names; its Key is 0 if the archive has not met it
}

// Run validates, authorises, runs and audits one call.
func (op *Op) Run(ctx context.Context, env Env, caller hub.Caller, raw json.RawMessage) (result Result, err error) {
	defer func() {
		if fault := recover(); fault != nil { // the call would be put to each next holder in turn, and end them all
			env.Log.Error("an operation has panicked", "op", op.Name, "panic", fault, "stack", string(debug.Stack()))
			result, err = nil, fmt.Errorf("%s met a fault in whatsapp-channel itself. For details, run: whatsapp-channel log", op.Name)
		}
		if chat.NotAllowed.Is(err) || chat.NotApproved.Is(err) {
			env.Log.Warn("refused", "op", op.Name, "project", caller.Project, "why", err)
		}
	}()
	args, chatID, err := op.parse(raw)
	if err != nil {
		return nil, err
	}
	c := &call{Env: env, Caller: caller, ctx: ctx}
	if env.Hub != nil {
		env.Hub.Alive(caller.Session)
	}
	if err := c.checkGrant(op, args); err != nil {
		return nil, err
	}
	if err := c.authorise(op.Right, chatID); err != nil {
		return nil, err
	}
	return op.handle(c, args)
}

// view reads one value from the archive.
func (c *call) view[T any](read func(*store.Tx) (T, error)) (value T, err error) {
	err = c.DB.View(func(tx *store.Tx) error {
		value, err = read(tx)
		return err
	})
	return value, err
}

// Text is a result that is only words.
type Text string

func (t Text) String() string { return string(t) }

// None is the arguments of an operation that takes none.
type None struct{}
