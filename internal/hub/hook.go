package hub

import (
	"context"
	"errors"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

// echoTime covers the second run of a hook that is installed both in the settings
// and by a plugin.
const echoTime = time.Second

var errNoSession = chat.NotFound.Errorf("that Claude Code has no session here")

// Hook follows a session's turns. For a PermissionRequest it returns the id of the
// call. It returns NOT_FOUND if there is no such session.
func (h *Hub) Hook(ctx context.Context, hook claudecode.Hook) (useID string, _ error) {
	var calls claudecode.Calls
	err := h.report(ctx, func(st *step) error {
		s := st.sessions.OfHook(hook)
		if s == nil {
			return errNoSession
		}
		if err := st.followUnheard(s, hook.Key()); err != nil {
			return err
		}
		calls = s.Calls
		return st.follow(s, hook)
	})
	if err != nil || hook.Event != "PermissionRequest" {
		return "", err
	}
	return calls.UseIDOf(hook), nil
}

// catchUpOnHooks follows the hooks that found this holder suspended or too slow to
// greet them. The last of a turn has no later one to bring it.
func (st *step) catchUpOnHooks() error {
	for _, s := range st.sessions.All {
		if s.HookKey == "" {
			continue
		}
		if err := st.followUnheard(s, s.HookKey); err != nil {
			return err
		}
	}
	return nil
}

func (st *step) followUnheard(s *session.Session, key string) error {
	unheard := claudecode.Unheard(st.dir, key)
	for _, hook := range unheard {
		if err := st.follow(s, hook); err != nil {
			return err
		}
	}
	if len(unheard) > 0 {
		st.tx.OnCommit(func() { claudecode.ForgetUnheard(st.dir, key) })
	}
	return nil
}

// follow gives a hook to the turns that it concerns. A desk session has one model,
// so most hooks concern all of its turns.
func (st *step) follow(s *session.Session, hook claudecode.Hook) error {
	e, last, isRecent := hook.TurnEvent(), s.LastHook, st.now.Sub(s.LastLife) < echoTime
	s.HookKey, s.LastLife, s.Calls = hook.Key(), st.now, s.Calls.After(hook)
	if hook.Event == "SessionEnd" {
		s.Rules = nil
	}
	if e.Kind == "" || s.Kind != session.Push {
		return nil
	}
	if e.Kind == turn.ToolEnded {
		if err := st.relay.ClosePermissions(st.tx, s.ID, func(call relay.ToolCall) bool { return s.Calls.Ended(call, hook) }); err != nil {
			return err
		}
	}
	if hook.Subagent != "" { // it may have been left running, and is no act of a turn that has replied
		return st.applyAll(s, e, func(t turn.Turn) bool { return !t.Replied })
	}
	s.LastHook = hook
	switch {
	case e.Kind == turn.Prompted && last.Tool != "" && last.PromptID != hook.PromptID: // an end went unheard
		if err := st.endTurns(s, turn.Event{Kind: turn.Interrupted}); err != nil {
			return err
		}
		fallthrough
	case e.Kind == turn.Prompted:
		return st.prompted(s, hook, e)
	case isRecent && hook.Repeats(last):
		return nil
	}
	if err := st.findUnannounced(s, hook, e); err != nil {
		return err
	}
	if e.Kind.Ends() {
		return st.endTurns(s, e)
	}
	return st.applyAll(s, e, nil)
}

// prompted begins or feeds the turns that a prompt is for: those of the chats whose
// pushes it holds, that of the background task whose result it is, or the desk's.
func (st *step) prompted(s *session.Session, hook claudecode.Hook, e turn.Event) error {
	if hook.Task != "" {
		if err := st.dropCalls(s, func(subagent string) bool { return subagent == hook.Task }); err != nil {
			return err
		}
	}
	if err := st.applyAll(s, turn.Event{Kind: turn.Superseded}, nil); err != nil {
		return err
	}
	pushes, err := st.queue.TakePushes(s, hook.Pushes)
	if err != nil {
		return err
	}
	if len(pushes) > 0 {
		s.AnnouncesPushes = true
		st.queue.Hears(s)
		return st.beginTurns(s, pushes)
	}
	if i := slices.IndexFunc(s.Turns, func(t turn.Turn) bool { return slices.Contains(t.Tasks, hook.Task) }); i >= 0 {
		return st.apply(s, s.Turns[i].Chat, e)
	}
	if hook.Task != "" && len(s.LiveTurns()) > 0 { // a task of the turns that still run
		return st.applyAll(s, e, turn.Turn.Live)
	}
	if hook.Task == "" && hook.Pushes == nil {
		s.TypedAt = st.now
	}
	return st.apply(s, chat.Address{}, e)
}

// findUnannounced begins the turns for which Claude Code has run no hook.
func (st *step) findUnannounced(s *session.Session, hook claudecode.Hook, e turn.Event) error {
	var pushes []store.Delivery
	var err error
	switch idle := len(s.LiveTurns()) == 0; {
	case !idle && e.Kind == turn.Finished:
		pushes, err = st.queue.TakeIfSeen(s, hook.PushesSeen)
	case !idle || !slices.Contains([]turn.Kind{turn.ToolStarted, turn.Finished, turn.Failed}, e.Kind):
		return nil
	case s.Listening && !s.AnnouncesPushes:
		pushes, err = st.queue.Take(s, func(store.Delivery) bool { return true })
	}
	if err != nil || len(pushes) > 0 || e.Kind != turn.ToolStarted {
		return errors.Join(err, st.beginTurns(s, pushes))
	}
	return st.apply(s, chat.Address{}, turn.Event{Kind: turn.Prompted})
}

func (st *step) beginTurns(s *session.Session, pushes []store.Delivery) error {
	for _, d := range pushes {
		in, err := st.tx.Peer(d.Chat)
		if err == nil {
			err = st.apply(s, in.Address, turn.Event{Kind: turn.Prompted, NoReplyNeeded: d.NoReplyNeeded})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// endTurns ends all of a desk session's turns, and the prompts that they have left
// open. A subagent may work on in the background, and still wants its answer.
func (st *step) endTurns(s *session.Session, e turn.Event) error {
	knowsTasks := e.Kind == turn.Finished || e.Kind == turn.Continued
	err := st.dropCalls(s, func(subagent string) bool { return subagent == "" || knowsTasks && !slices.Contains(e.Tasks, subagent) })
	for _, t := range s.Turns { // a task belongs to the turn that first left it running
		e.Tasks = slices.DeleteFunc(e.Tasks, func(task string) bool { return slices.Contains(t.Tasks, task) })
	}
	return errors.Join(err, st.applyAll(s, e, nil))
}

// dropCalls forgets the calls of whoever has ended, and closes their prompts. The
// main conversation is the subagent "".
func (st *step) dropCalls(s *session.Session, hasEnded func(subagent string) bool) error {
	s.Calls = s.Calls.Without(func(hook claudecode.Hook) bool { return hasEnded(hook.Subagent) })
	return st.relay.ClosePermissions(st.tx, s.ID, func(call relay.ToolCall) bool { return hasEnded(call.Subagent) })
}
