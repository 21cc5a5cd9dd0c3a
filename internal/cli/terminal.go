package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"whatsapp-channel/internal/chat"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// typed yields the lines of standard input. Its reader lasts as long as the
// process, since a read of a terminal cannot be called off.
var typed = sync.OnceValue(func() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(os.Stdin); scanner.Scan(); {
			lines <- strings.TrimSpace(scanner.Text())
		}
	}()
	return lines
})

// ask prints a question and returns the line that is typed.
func ask(ctx context.Context, question string) (string, error) {
	fmt.Print(wrapFor(os.Stdout, question), " ")
	select {
	case line, ok := <-typed():
		if !ok {
			return "", fmt.Errorf("the input ended without an answer. Run this in a terminal")
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// confirm asks until it gets a yes or a no. Enter alone gives the usual answer.
func confirm(ctx context.Context, question string, usual bool) (bool, error) {
	hint := map[bool]string{true: " [Y/n]", false: " [y/N]"}[usual]
	for {
		answer, err := ask(ctx, question+hint)
		if yes, ok := map[string]bool{"": usual, "y": true, "yes": true, "n": false, "no": false}[strings.ToLower(answer)]; ok {
			return yes && err == nil, err
		}
	}
}

// askUntil asks until take accepts the answer, and says each time why it did not.
func askUntil(ctx context.Context, question string, take func(answer string) error) error {
	for {
		answer, err := ask(ctx, question)
		if err != nil {
			return err
		}
		if err = take(answer); err == nil {
			return nil
		}
		question = harmless(chat.AsError(err).Message) + "\nTry again:"
	}
}
