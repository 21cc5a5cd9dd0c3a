// Demo shows the whole job with no phone and no network. It starts the loopback
// WhatsApp, pairs the real program with it, plays a short scene, and in a terminal
// then lets you type as the phone. A script stands in for Claude.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"

	"golang.org/x/term"

	"whatsapp-channel/internal/watest"
)

// callWord addresses a message to Claude.
const callWord = "@claude "

func main() {
	own := flag.Bool("own", false, "start no scripted session, so that your own Claude Code answers")
	personal := flag.Bool("personal", false, "link your own number and write in its \"Message yourself\" chat, in place of a second number")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	exit := watest.Main(func(t watest.TB) { run(ctx, t, *own, *personal) })
	stop()
	os.Exit(exit)
}

func run(ctx context.Context, t watest.TB, own, personal bool) {
	fmt.Println("Building the program, starting a WhatsApp on loopback, and pairing…")
	w, phone, call := link(t, personal)
	if own {
		w.Serve()
	} else {
		stop := play(ctx, w.Session(t, watest.Project("shop")))
		defer stop()
		scene(phone)
	}
	launch, err := attachLine(w)
	if err != nil {
		t.Fatalf("%v", err)
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Printf("\nRun this in a terminal to type as the phone. It then prints a line like this, to attach your own Claude Code:\n  %s\n", launch)
		return
	}
	fmt.Printf("\nTo attach your own Claude Code to this sandbox, run in another terminal:\n  %s\n\n", launch)
	fmt.Printf("Type as the phone. Try %q, /status or /help. Ctrl-D ends it.\n", call+task)
	converse(ctx, phone)
}

// link pairs the program. It returns the user's phone, and what a message from it
// has to begin with.
func link(t watest.TB, personal bool) (w *watest.World, phone *watest.Phone, call string) {
	if personal {
		w = watest.Start(t, watest.Access(`{"selfChat": true}`))
		fmt.Printf("Linked as +%s, your own number. You write in its \"Message yourself\" chat.\n\n", watest.OwnerNumber)
		return w, w.Owner, callWord
	}
	w = watest.Start(t)
	fmt.Printf("Linked as +%s, a second number. You are its admin, +%s.\n\n", watest.OwnerNumber, watest.AdminNumber)
	return w, w.Admin, ""
}

// scene takes work that was begun at the desk to its end from the phone.
func scene(phone *watest.Phone) {
	say := func(text string) {
		fmt.Println("you>    " + text)
		phone.Send(text)
	}
	fmt.Printf("(At the desk you have typed %q, and left.)\n", task)
	say("/away")
	show(phone.WaitFor("/back").Text)

	prompt := phone.WaitFor("has a plan")
	show(prompt.Text)
	fmt.Println("you>    (reacts 👍)")
	phone.React(prompt.ID, "👍")

	prompt = phone.WaitFor("wants to use Bash")
	show(prompt.Text)
	say(regexp.MustCompile(`always \w+`).FindString(prompt.Text))
	show(phone.WaitFor("has finished").Text)
}

func show(text string) {
	prefix := "claude> "
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Println(strings.TrimRight(prefix+line, " "))
		prefix = "        "
	}
}

// converse sends what is typed and shows what the phone gets, until either ends.
func converse(ctx context.Context, phone *watest.Phone) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if text := strings.TrimSpace(lines.Text()); text != "" {
				phone.Send(text)
			}
		}
	}()
	for {
		m, err := phone.Phone.Next(ctx)
		switch {
		case err != nil:
			return
		case m.ReactionTo != "":
			show("(reacts " + m.Text + ")")
		case m.EditOf != "":
			show("(edits its message to end) " + m.Text[strings.LastIndex(m.Text, "\n")+1:])
		case m.File != nil:
			show(fmt.Sprintf("(sends %s, %d bytes) %s", m.File.Name, m.File.Size, m.Text))
		default:
			show(strings.Join(append([]string{m.Text}, m.Choices...), "\n○ "))
		}
	}
}
