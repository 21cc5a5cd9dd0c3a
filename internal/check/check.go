// Package check tries the link against a real phone. Each step sends something to
// an admin's chat and is judged by what comes back. The run has that chat to itself
// (see hub.Check), and ends with a report that can be made public.
package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/hub"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
	"whatsapp-channel/internal/outbox"
	"whatsapp-channel/store"
)

const (
	// networkTime is for the login, and for a download.
	networkTime = time.Minute
	// lateTime is how long after a step that was not answered someone may still be
	// typing or recording for it.
	lateTime = 2 * time.Minute
	// mostHeard is more than anyone sends while one message is being judged.
	mostHeard = 256

	opening = "This is a check of the link to your computer, in %d steps. Until it ends, nothing that you send here reaches Claude."
)

// Options are the user's side of a run.
type Options struct {
	Version string
	Admin   chat.Address  // whose phone; the first admin's if zero
	Wait    time.Duration // for each answer
	Skip    <-chan string // anything on it skips the present step
	Guide   io.Writer     // is told what to do. Unlike the report, it sees numbers and errors
}

// An outcome is how a step went. The note is in our own words, since it is reported.
type outcome struct {
	result Result
	note   string
}

type run struct {
	ops.Env
	Options
	to     store.Peer
	began  time.Time
	heard  chan chat.Message
	shapes shapes
	reply  string // the id of the answer to the first step
	// expectsMore is set once a loose step has been left without its answer.
	expectsMore bool
}

// Run guides the user through the steps. It needs the holder's Env. If ctx ends, the
// remaining steps are skipped, and there is still a report.
func Run(ctx context.Context, env ops.Env, o Options) (Report, error) {
	r := &run{Env: env, Options: o, heard: make(chan chat.Message, mostHeard)}
	env.Link.WatchShapes(r.shapes.add)
	if err := r.begin(ctx); err != nil {
		return Report{}, err
	}
	var done []Step
	for n, s := range steps {
		done = append(done, r.take(ctx, n+1, s, done))
	}
	err := r.countUnconfirmed(done)
	report := r.report(done)
	return report, errors.Join(err, r.end(report))
}

func (r *run) say(format string, args ...any) { fmt.Fprintf(r.Guide, format+"\n", args...) }

// begin finds the admin's chat, waits for the link, and takes the chat over.
func (r *run) begin(ctx context.Context) error {
	policy := r.Gate.Policy()
	if err := policy.Halted(); err != nil {
		return err
	}
	admins := policy.Admins()
	i := slices.IndexFunc(admins, func(admin chat.Address) bool { return r.Admin.IsZero() || admin.Is(r.Admin) })
	if i < 0 {
		return chat.NotAllowed.Errorf("the check talks only to an admin's phone. To name one, run: whatsapp-channel access allow NUMBER --admin")
	}
	r.say("Connecting…")
	bounded, cancel := context.WithTimeout(ctx, networkTime)
	defer cancel()
	if r.Link.Status().Cause != "" || r.Link.WaitReady(bounded) != nil {
		return chat.Unavailable.Errorf("not connected to WhatsApp. %s", cmp.Or(r.Link.Status().Advice, "Check the network, or run: whatsapp-channel doctor"))
	}
	r.Hub.Numbers.Settle(bounded)
	r.began = time.Now()
	err := r.DB.Update(func(tx *store.Tx) (err error) {
		r.to, err = tx.UpsertPeer(admins[i])
		return err
	})
	if err != nil {
		return err
	}
	if policy.IsSelf(r.to.Address) {
		r.say("Open WhatsApp on your phone, at the chat with yourself. It will not ring.")
	} else {
		r.say("Open WhatsApp on the phone with %s, at the chat with %s.", r.to.Address, policy.Account())
	}
	r.say("There are %d steps, and each waits up to %.0f seconds.\nEnter skips a step. Ctrl-C skips the rest.", len(steps), r.Wait.Seconds())
	if err := r.keepChat(); err != nil {
		return err
	}
	_, err = r.post(chat.Outgoing{Kind: chat.Text, Text: r.Hub.Outbox.Label("") + fmt.Sprintf(opening, len(steps))})
	return err
}

// keepChat claims the chat for one more step, even if this process is killed.
func (r *run) keepChat() error {
	return r.Hub.SetCheck(hub.Check{Chat: r.to.Address, From: r.began, Until: time.Now().Add(r.Wait + lateTime), Hear: func(m chat.Message) {
		select {
		case r.heard <- m:
		default:
		}
	}})
}

// end gives the chat back, and tells the phone.
func (r *run) end(report Report) error {
	until, text := time.Now(), "The check is over. "+report.tally()
	if r.expectsMore {
		until = until.Add(lateTime)
		text += fmt.Sprintf(" In case of late answers, this chat reaches Claude again only in %.0f minutes.", lateTime.Minutes())
	}
	err := r.Hub.SetCheck(hub.Check{Chat: r.to.Address, From: r.began, Until: until})
	return errors.Join(err, r.DB.Update(func(tx *store.Tx) error { return r.Hub.Outbox.Say(tx, r.to, store.Private, text) }))
}

func (r *run) post(parts ...chat.Outgoing) (ids []string, err error) {
	err = r.DB.Update(func(tx *store.Tx) error {
		ids, err = r.Hub.Outbox.Post(tx, outbox.Letter{To: r.to, Purpose: store.Private, Parts: parts, Call: rand.Text(), Session: hub.CheckSession})
		return err
	})
	if err == nil && len(ids) == 0 {
		err = chat.NotAllowed.Errorf("%s is no admin at present. See: whatsapp-channel access show", r.to.Address)
	}
	return ids, err
}

// take does the nth step.
func (r *run) take(ctx context.Context, n int, s step, done []Step) Step {
	if ctx.Err() != nil {
		return Step{Name: s.name, Result: Skipped}
	}
	r.say("\n%d/%d %s", n, len(steps), s.name)
	var ids []string
	o := outcome{Skipped, "it needs " + s.needs}
	if s.needs == "" || slices.ContainsFunc(done, func(d Step) bool { return d.Name == s.needs && d.Result == Passed }) {
		var err error
		if ids, err = r.send(s, fmt.Sprintf("%s%d/%d ", r.Hub.Outbox.Label(""), n, len(steps))); err != nil {
			o = r.failure("it could not be sent", err)
		} else {
			r.say("    %s", s.hint)
			o = r.await(ctx, s, ids)
			r.expectsMore = r.expectsMore || s.loose && (o.result == Skipped || o.result == Unanswered)
		}
	}
	r.say("    %s", withNote(string(o.result), o.note))
	return Step{Name: s.name, Result: o.result, Note: o.note, ids: ids}
}

func (r *run) send(s step, label string) ([]string, error) {
	if err := r.keepChat(); err != nil {
		return nil, err
	}
	parts, err := r.letter(s, label)
	if err != nil {
		return nil, err
	}
	ids, err := r.post(parts...)
	if err != nil || s.edited == "" {
		return ids, err
	}
	edit, err := r.post(outbox.Revision(ids[0], label+s.edited))
	return append(ids, edit...), err
}

// await waits for a step's messages to be answered, or refused.
func (r *run) await(ctx context.Context, s step, ids []string) outcome {
	waiting, cancel := context.WithTimeout(ctx, r.Wait)
	defer cancel()
	sent := make(chan error, 1)
	go func() { sent <- r.awaitSent(waiting, ids) }()
	note := "WhatsApp has not accepted it"
	for {
		select {
		case err := <-sent:
			if err == nil {
				note = ""
			} else if waiting.Err() == nil {
				return r.failure("WhatsApp refused it", err)
			}
		case m := <-r.heard:
			o := s.judge(r, ctx, ids, m)
			if o.result != "" {
				return o
			}
			if m.Kind == chat.Undecryptable || m.Kind == chat.Unsupported {
				o.note = "something came that is " + string(m.Kind)
			}
			if o.note != "" {
				note = o.note
				r.say("    Still waiting: %s.", note)
			}
		case _, open := <-r.Skip:
			if open {
				return outcome{result: Skipped}
			}
			r.Skip = nil // nobody is at the keyboard
		case <-waiting.Done():
			if ctx.Err() != nil {
				return outcome{result: Skipped}
			}
			return outcome{Unanswered, note}
		}
	}
}

// awaitSent returns nil once WhatsApp has accepted all of these messages.
func (r *run) awaitSent(ctx context.Context, ids []string) error {
	for {
		sends, err := r.Hub.Outbox.Wait(ctx, ids)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(sends, func(s store.Send) bool { return s.Failure != nil }); i >= 0 {
			return sends[i].Failure
		}
		if !slices.ContainsFunc(sends, func(s store.Send) bool { return s.Content != nil }) {
			return nil
		}
	}
}

// failure shows an error in the terminal. It can name people, so only the note is reported.
func (r *run) failure(note string, err error) outcome {
	r.say("    %s", markup.Line(chat.AsError(err).Message, 0))
	return outcome{Failed, note}
}
