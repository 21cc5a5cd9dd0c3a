// Demo shows the whole job with no phone and no network. It starts the loopback
// WhatsApp, pairs the real program with it, and lets you type as the phone. A
// script stands in for Claude. Without a terminal it plays a short scene.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/term"

	"whatsapp-channel/internal/watest"
)

func main() {
	own := flag.Bool("own", false, "start no scripted session, so that your own Claude Code answers")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	exit := watest.Main(func(t watest.TB) { run(ctx, t, *own) })
	stop()
	os.Exit(exit)
}

func run(ctx context.Context, t watest.TB, own bool) {
	fmt.Println("Building the program, starting a WhatsApp on loopback, and pairing…")
	w := watest.Start(t)
	fmt.Printf("Linked as +%s. You are its admin, +%s.\n\n", watest.OwnerNumber, watest.AdminNumber)
	if own {
		w.Serve()
	} else {
		play(ctx, t, w.Session(t, watest.Project("shop")))
	}
	launch, err := attachLine(w)
	if err != nil {
		t.Fatalf("%v", err)
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		if !own {
			scene(w)
		}
		fmt.Printf("\nRun this in a terminal to type as the phone. It then prints a line like this, to attach your own Claude Code:\n  %s\n", launch)
		return
	}
	fmt.Printf("To attach your own Claude Code to this sandbox, run in another terminal:\n  %s\n\n", launch)
	fmt.Println("Type as the phone. Try \"run the tests\", or /status. Ctrl-D ends it.")
	converse(ctx, w)
}

// scene is the job from end to end: a message, a permission, a yes, a reply.
func scene(w *watest.World) {
	say := func(text string) {
		fmt.Println("you>    " + text)
		w.Admin.Send(text)
	}
	say("run the tests")
	show(w.Admin.WaitFor("Permission request").Text)
	say("yes " + codes[0])
	tick := w.Admin.WaitFor("✅")
	show("(reacts " + tick.Text + ")")
	show(w.Admin.WaitFor("pass").Text)
}

func show(text string) {
	prefix := "claude> "
	for line := range strings.SplitSeq(text, "\n") {
		fmt.Println(strings.TrimRight(prefix+line, " "))
		prefix = "        "
	}
}

// converse sends what is typed and shows what the phone gets, until either ends.
func converse(ctx context.Context, w *watest.World) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if text := strings.TrimSpace(lines.Text()); text != "" {
				w.Admin.Send(text)
			}
		}
	}()
	for {
		m, err := w.Admin.Phone.Next(ctx)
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
