package cli

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
)

// pageSize is how much of a whole chat is in memory at a time.
const pageSize = 1000

// A format prints a chat piece by piece, so that a whole one can be streamed.
// Write errors surface when the buffer beneath it is flushed.
type format struct {
	head    func(io.Writer, ops.Page)
	message func(w io.Writer, m ops.Message, first bool)
	foot    string
}

var (
	asTable = format{
		head: func(w io.Writer, p ops.Page) {
			fmt.Fprintf(w, "%s (%s). %s\n", markup.Line(p.Chat, 60), markup.Line(string(p.ID), 0), p.Record())
		},
		message: func(w io.Writer, m ops.Message, _ bool) {
			fmt.Fprintf(w, "%s  %-22s  %s%s: %s\n", m.Time(), markup.Line(m.ID, 64), markup.Line(m.Author, 0), m.Notes(), markup.Line(m.Body(), 0))
		},
	}
	asJSON = format{
		head: func(w io.Writer, p ops.Page) {
			var empty bytes.Buffer
			p.Messages = []ops.Message{}
			_ = writeJSON(&empty, p)
			_, _ = w.Write(bytes.TrimSuffix(empty.Bytes(), []byte("]}\n"))) // Messages is the last field
		},
		message: func(w io.Writer, m ops.Message, first bool) {
			if !first {
				fmt.Fprint(w, ",")
			}
			_ = writeJSON(w, m)
		},
		foot: "]}\n",
	}
	asLines = format{
		head:    func(io.Writer, ops.Page) {},
		message: func(w io.Writer, m ops.Message, _ bool) { _ = writeJSON(w, m) },
	}
	asMarkdown = format{
		head: func(w io.Writer, p ops.Page) {
			fmt.Fprintf(w, "# %s\n\n%s\n", escapeMarkdown(markup.Line(p.Chat, 0)), p.Record())
		},
		message: func(w io.Writer, m ops.Message, _ bool) {
			body := strings.ReplaceAll(escapeMarkdown(harmless(m.Body())), "\n", "  \n> ")
			fmt.Fprintf(w, "\n**%s**, %s%s\n\n> %s\n", escapeMarkdown(markup.Line(m.Author, 0)), m.Time(), escapeMarkdown(m.Notes()), body)
		},
	}
)

// escapeMarkdown keeps a sender's text from becoming links, images or HTML.
func escapeMarkdown(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\\`*_[]<>#|&", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// printChat prints one page of a chat, or with all every page from the start.
func (a *app) printChat(ctx context.Context, query ops.FetchArgs, all bool, f format) error {
	if all {
		query.After, query.Limit = ops.Start, pageSize
	}
	out := bufio.NewWriter(os.Stdout)
	for first := true; ; first = false {
		page, err := a.lookUp(ctx, ops.Fetch, query)
		if err != nil {
			return err
		}
		if first {
			f.head(out, page)
		}
		for i, m := range page.Messages {
			f.message(out, m, first && i == 0)
			query.ChatID, query.After = string(page.ID), m.Cursor
		}
		if !all || !page.Later {
			fmt.Fprint(out, f.foot)
			return out.Flush()
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

func (a *app) read() *cobra.Command {
	var query ops.FetchArgs
	var all bool
	cmd := command("read CHAT", "Print a chat's latest messages", "read Priya --limit 50", 1, 1, func(ctx context.Context, args []string) error {
		if query.ChatID = args[0]; a.json {
			return a.printChat(ctx, query, all, asJSON)
		}
		return a.printChat(ctx, query, all, asTable)
	})
	cmd.Flags().IntVar(&query.Limit, "limit", 20, "how many messages")
	cmd.Flags().StringVar(&query.Before, "before", "", "only earlier than this date, time or message id")
	cmd.Flags().BoolVar(&all, "all", false, "every stored message")
	exclude(cmd, "all", "limit", "before")
	return cmd
}

func (a *app) export() *cobra.Command {
	var name string
	cmd := command("export CHAT", "Print a whole chat as Markdown or JSON Lines", "export Priya --format jsonl > priya.jsonl", 1, 1,
		func(ctx context.Context, args []string) error {
			f, known := map[string]format{"markdown": asMarkdown, "md": asMarkdown, "jsonl": asLines}[name]
			if !known {
				return chat.Invalid.Errorf("--format is markdown or jsonl, not %q", name)
			} else if a.json {
				f = asLines
			}
			return a.printChat(ctx, ops.FetchArgs{ChatID: args[0]}, true, f)
		})
	cmd.Flags().StringVar(&name, "format", "markdown", "markdown or jsonl")
	return cmd
}
