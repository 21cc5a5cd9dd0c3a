// Baseline is the yardstick of the benchmark: a bare whatsmeow client with the
// product's durability, which only prints what it gets. Its one argument is a
// paired device.db.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/store/sqlstore"
	"go.mau.fi/whatsmeow/types/events"
	_ "modernc.org/sqlite"
)

const options = "?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"

func main() {
	if len(os.Args) != 2 || os.Getenv("HTTPS_PROXY") == "" {
		log.Fatal("this is started by: go run ./bench")
	}
	ctx := context.Background()
	keys, err := sqlstore.New(ctx, "sqlite", "file:"+os.Args[1]+options, nil)
	if err != nil {
		log.Fatal(err)
	}
	device, err := keys.GetFirstDevice(ctx)
	if err != nil {
		log.Fatal(err)
	}
	client := whatsmeow.NewClient(device, nil)
	client.SynchronousAck, client.EnableDecryptedEventBuffer = true, true
	client.AddEventHandlerWithSuccessStatus(func(event any) bool {
		switch e := event.(type) {
		case *events.Connected:
			fmt.Println("connected")
		case *events.Message:
			fmt.Println(e.Message.GetConversation() + e.Message.GetExtendedTextMessage().GetText())
		}
		return true
	})
	if err := client.Connect(); err != nil {
		log.Fatal(err)
	}
	select {}
}
