package cli

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"whatsapp-channel/internal/ops"
)

// anyQuery lets a search be typed without quotes.
const anyQuery = 100

func (a *app) chats() *cobra.Command {
	var query ops.ChatsArgs
	cmd := command("chats [QUERY]", "List the chats that Claude can read", "chats --unread", 0, 1, func(ctx context.Context, args []string) error {
		query.Query = optional(args, 0)
		list, err := a.lookUp(ctx, ops.ListChats, query)
		if err != nil {
			return err
		}
		if list.More {
			defer fmt.Fprintln(os.Stderr, "There are more. Raise --limit to see them.")
		}
		return a.printList(list.Chats, list.String(), []string{"NAME", "UNREAD", "LAST", "ID", "MESSAGE"}, func(c ops.Chat) []string {
			return []string{c.Shown, strconv.Itoa(c.Unread), ops.Message{TS: c.TS}.Time(), string(c.ID), c.Last()}
		})
	})
	cmd.Flags().BoolVar(&query.Unread, "unread", false, "only chats with unread messages")
	cmd.Flags().IntVar(&query.Limit, "limit", 100, "how many chats")
	return cmd
}

func (a *app) search() *cobra.Command {
	var query ops.SearchArgs
	cmd := command("search [QUERY]", "Search the chats that Claude can read", "search invoice --chat Priya", 0, anyQuery,
		func(ctx context.Context, args []string) error {
			query.Query = strings.Join(args, " ")
			found, err := a.lookUp(ctx, ops.Search, query)
			if err != nil {
				return err
			}
			if found.Next != "" {
				defer fmt.Fprintf(os.Stderr, "There may be more. To go on, add: --before '%s'\n", harmless(found.Next))
			}
			return a.printList(found.Messages, "Nothing found in the stored messages."+found.Limits, []string{"TIME", "CHAT", "FROM", "ID", "TEXT"},
				func(m ops.Message) []string { return []string{m.Time(), m.Chat, m.Author, m.ID, m.Body() + m.Notes()} })
		})
	cmd.Flags().StringVar(&query.ChatID, "chat", "", "only in this chat")
	cmd.Flags().StringVar(&query.Kind, "kind", "", "only this kind, such as image, voice or document")
	cmd.Flags().StringVar(&query.From, "from", "", "only from this person, or me")
	cmd.Flags().StringVar(&query.After, "after", "", "only later than this date or time")
	cmd.Flags().StringVar(&query.Before, "before", "", "only earlier than this date or time")
	cmd.Flags().IntVar(&query.Limit, "limit", 20, "how many messages")
	return cmd
}

func (a *app) contacts() *cobra.Command {
	return command("contacts [QUERY]", "List the people in the chats that Claude can read", "contacts priya", 0, 1,
		func(ctx context.Context, args []string) error {
			return a.printPeople(ctx, ops.ContactsArgs{Query: optional(args, 0)})
		})
}

func (a *app) members() *cobra.Command {
	return command("members GROUP", "List a group's members", `members "Release team"`, 1, 1, func(ctx context.Context, args []string) error {
		return a.printPeople(ctx, ops.ContactsArgs{Group: args[0]})
	})
}

func (a *app) printPeople(ctx context.Context, query ops.ContactsArgs) error {
	people, err := a.lookUp(ctx, ops.ListContacts, query)
	if err != nil {
		return err
	}
	return a.printList(people, ops.Contacts{}.String(), []string{"NAME", "ID", ""}, func(c ops.Contact) []string {
		return []string{c.Shown(), string(c.ID), map[bool]string{true: "group admin"}[c.GroupAdmin]}
	})
}

func (a *app) media() *cobra.Command {
	return command("media CHAT ID", "Download a message's attachment and print its path", "media Priya 3EB0C767D26A1D8E5F41", 2, 2,
		func(ctx context.Context, args []string) error {
			return a.print(a.download(ctx, ops.MessageArgs{ChatID: args[0], MessageID: args[1]}))
		})
}

func (a *app) transcribe() *cobra.Command {
	return command("transcribe CHAT ID", "Print what a voice note says", "transcribe Priya 3EB0C767D26A1D8E5F41", 2, 2,
		func(ctx context.Context, args []string) error {
			return a.print(a.lookUp(ctx, ops.Transcribe, ops.MessageArgs{ChatID: args[0], MessageID: args[1]}))
		})
}
