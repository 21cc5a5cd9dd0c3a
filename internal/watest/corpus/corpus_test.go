package corpus

import (
	"reflect"
	"slices"
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestShape(t *testing.T) {
	const size = 20_000
	histories := slices.Concat(slices.Collect(New(1, size).Batches())...)
	perChat := map[chat.Address]int{}
	var messages, characters int
	for _, h := range histories {
		for _, m := range h.Messages {
			perChat[m.Chat]++
			messages++
			characters += len(m.Text)
		}
	}
	if messages != size || len(perChat) != Chats {
		t.Errorf("%d messages in %d chats", messages, len(perChat))
	}
	if mean := characters / messages; mean < 57 || mean > 63 {
		t.Errorf("mean length %d", mean)
	}
	if ratio := perChat[Chat(0)] / perChat[Chat(9)]; ratio < 9 || ratio > 10 {
		t.Errorf("the busiest chat is %d times the tenth", ratio)
	}
	if again := slices.Concat(slices.Collect(New(1, size).Batches())...); !reflect.DeepEqual(histories, again) {
		t.Error("one seed gave two histories")
	}
}
