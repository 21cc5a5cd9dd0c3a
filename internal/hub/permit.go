package hub

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"whatsapp-channel/internal/backoff"
	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/claudecode"
	"whatsapp-channel/internal/session"
	"whatsapp-channel/internal/turn"
	"whatsapp-channel/relay"
	"whatsapp-channel/store"
)

const (
	// deskTime is how long a prompt of work begun at the desk is left to the terminal.
	deskTime = 30 * time.Second
	// twinTime is how long a hook's request waits for the channel's, whose code it keeps.
	twinTime = 300 * time.Millisecond
	// hookLead is the start that a hook gets with its answer, which can say more than
	// the channel's. Claude Code ignores whichever comes second.
	hookLead = time.Second
)

// errOvertaken ends the wait for a call that has run or been dropped meanwhile.
var errOvertaken = errors.New("the call is over")

// A request is one report that a tool call needs permission. The hook and the channel
// may each make one for the same call, and the agent makes the only one for its own.
type request struct {
	Caller
	call relay.ToolCall
	hook *claudecode.Hook // if that is who asks
}

// PermitHook is Permit for a PermissionRequest hook.
func (h *Hub) PermitHook(ctx context.Context, c Caller, hook claudecode.Hook) (relay.Decision, error) {
	call := relay.ToolCall{Tool: hook.Tool, Input: hook.Input, UseID: hook.UseID, Folder: hook.Folder, Subagent: hook.Subagent}
	return h.decide(ctx, request{Caller: c, call: call, hook: &hook})
}

// Permit has a tool call decided: by a standing rule, or by an admin, however long that
// takes. It returns no decision if the terminal was quicker.
func (h *Hub) Permit(ctx context.Context, c Caller, call relay.ToolCall) (relay.Decision, error) {
	return h.decide(ctx, request{Caller: c, call: call})
}

func (h *Hub) decide(ctx context.Context, r request) (decision relay.Decision, err error) {
	var registered request
	var stands bool
	err = h.report(ctx, func(st *step) (err error) {
		registered = r
		stands, err = st.register(&registered)
		return err
	})
	if err != nil {
		return relay.Decision{}, err
	}
	if r = registered; stands {
		return relay.Allow(r.call), nil
	}
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if r.hook != nil || r.call.UseID != "" {
		go func() {
			if h.waitUntil(waiting, r.isOver) == nil {
				stop(errOvertaken)
			}
		}()
	}
	decision, err = h.askWhenDue(waiting, r)
	if ctx.Err() != nil && !withdrawn(ctx) {
		return relay.Decision{}, ctx.Err() // the next holder carries on
	}
	why := "It is no longer needed."
	if errors.Is(context.Cause(waiting), errOvertaken) && err != nil {
		why, err = relay.AnsweredAtDesk, nil
	}
	stop(nil)
	h.reportAndGo(func(st *step) error { return st.finishRequest(r, decision, why) })
	if r.call.Code != "" && r.call.UseID != "" && (decision.HasReason() || r.call.Tool == relay.PlanTool) {
		backoff.Sleep(ctx, hookLead)
	}
	return decision, err
}

// register completes a request from what the hooks have shown, and reports whether a
// standing rule or the chat's mode allows it.
func (st *step) register(r *request) (stands bool, _ error) {
	s := st.sessions.Find(r.Session)
	switch {
	case r.hook != nil:
		if s = st.sessions.OfHook(*r.hook); s == nil {
			return false, errNoSession
		}
		r.call.UseID = cmp.Or(r.call.UseID, s.Calls.UseIDOf(*r.hook)) // the hook may not have waited to be told
		if !s.Calls.Has(r.call) {                                     // a new holder has not heard of it
			s.Calls = s.Calls.After(*r.hook)
		}
		r.Session, r.Project, r.Process = s.ID, s.Project, claudecode.Process{First: r.hook.Conversation}
	case s == nil:
		return false, chat.Unavailable.Errorf("only a session can ask for permission")
	case r.call.Input == nil:
		var identified bool
		if r.call, identified = s.Calls.Identify(r.call); !identified {
			return false, chat.Unavailable.Errorf("several running calls look like this one, so only its hook can ask")
		}
	}
	conversation := r.Process.Conversation(st.dir)
	switch guest, found := conversation.Guest(st.dir); {
	case guest == claudecode.Unattended:
		r.call.Scheduled = true
	case found:
		r.call.Guest, r.call.GuestEnds = guest.Name, guest.Until("/clear at the computer")
		if s.Kind == session.Agent {
			r.call.GuestEnds = guest.Until("/new")
		}
	default:
		if rule := r.call.Rule(r.Project); rule.Key != "" {
			rule.Thread, rule.Conversation = r.Chat, string(conversation)
			r.call.Offered = rule
			stands = s.HasRule(rule)
		}
		stands = stands || s.Kind == session.Agent && r.call.InEditsMode && r.call.OnlyEdits(r.Project, st.dir)
		stands = stands && !r.TurnNotes(st.dir).HasOutsider(st.dir)
	}
	if stands {
		st.log.Info("allowed by a standing rule", "session", s.Name, "tool", r.call.Tool)
		return true, nil
	}
	return false, st.applyFor(r.Caller, turn.Event{Kind: turn.Asked, Text: r.call.Wants()})
}

func (r request) isOver(sessions *session.Table) bool {
	s := sessions.Find(r.Session)
	return s == nil || !s.Calls.Has(r.call)
}

// delay returns how long a request is left to the terminal, or false if that is until
// something changes. Only the channel can bring up a dialog that the terminal already
// shows for a subagent, so without one, a dialog from before /away stays at the desk.
func (r request) delay(sessions *session.Table) (wait time.Duration, due bool) {
	s := sessions.Find(r.Session)
	if s == nil || r.hook == nil && r.call.UseID == "" { // no hook would tell us of an answer at the terminal
		return 0, s != nil
	}
	byChannel := r.hook == nil || s.Listening && r.call.Subagent == ""
	if byChannel && r.hook != nil {
		wait = twinTime
	}
	if s.IsAtDesk(r.call.Subagent) && !sessions.IsAway(s) {
		return wait + deskTime, byChannel
	}
	return wait, true
}

func (h *Hub) askWhenDue(ctx context.Context, r request) (relay.Decision, error) {
	began, leave := time.Now(), false
	defer time.AfterFunc(twinTime, h.stepped.Fire).Stop() // later than that, the clock's steps do
	err := h.waitUntil(ctx, func(sessions *session.Table) bool {
		wait, due := r.delay(sessions)
		// A subagent's dialog stays hidden for as long as its hook waits.
		leave = !due && r.hook != nil && r.call.Subagent != ""
		return leave || due && time.Since(began) >= wait
	})
	choices := r.call.Choices()
	switch {
	case err != nil || leave:
		return relay.Decision{}, err
	case choices != nil && r.call.Code != "": // the channel has no way to give answers
		return relay.Decision{}, nil
	case choices != nil:
		return h.askQuestions(ctx, r, choices)
	}
	p, err := h.ask(ctx, func(st *step) (store.Prompt, error) { return st.relay.AskPermission(st.tx, st.askerOf(r), r.call) })
	if err != nil {
		return relay.Decision{}, err
	}
	p, err = h.relay.Wait(ctx, p.ID)
	return relay.DecisionOf(p, r.call), err
}

// askQuestions asks one poll after another.
func (h *Hub) askQuestions(ctx context.Context, r request, choices []relay.Choice) (relay.Decision, error) {
	var answers []string
	for i, choice := range choices {
		p, err := h.ask(ctx, func(st *step) (store.Prompt, error) {
			asker := st.askerOf(r)
			asker.Call = questionCall(r.Call, i)
			return st.relay.AskAdmins(st.tx, asker, choice)
		})
		if err == nil {
			p, err = h.relay.Wait(ctx, p.ID)
		}
		if p.Outcome != store.Answered {
			return relay.DecisionOf(p, r.call), err
		}
		answers = append(answers, p.Answer)
	}
	return r.call.WithAnswers(answers), nil
}

func questionCall(call string, n int) string { return call + "/" + strconv.Itoa(n) }

// askerOf is asker for a request, which may be a subagent's whose turn is over.
func (st *step) askerOf(r request) relay.Asker {
	asker := st.asker(r.Caller)
	if s := st.sessions.Find(r.Session); s != nil {
		if t, found := s.TurnOfTask(r.call.Subagent); found && !t.Chat.IsZero() {
			asker.In = t.Chat
		}
	}
	return asker
}

// finishRequest closes whatever a request has left open.
func (st *step) finishRequest(r request, decision relay.Decision, why string) error {
	err := st.relay.Withdraw(st.tx, r.Session, r.Call, r.call, why)
	for i := range r.call.Choices() {
		err = errors.Join(err, st.relay.Withdraw(st.tx, r.Session, questionCall(r.Call, i), relay.ToolCall{}, why))
	}
	s := st.sessions.Find(r.Session)
	if s == nil || decision.Behavior == "" && s.Kind != session.Agent {
		return err
	}
	// No later request can be about this call, however alike the two are.
	s.Calls = s.Calls.Without(func(hook claudecode.Hook) bool { return hook.Is(r.call) })
	return errors.Join(err, st.applyFor(r.Caller, turn.Event{Kind: turn.Answered}))
}

// waitUntil returns once the sessions are as wanted.
func (h *Hub) waitUntil(ctx context.Context, wanted func(*session.Table) bool) error {
	for {
		stepped := h.stepped.Next()
		h.mu.Lock()
		done := wanted(h.committed)
		h.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-stepped:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
