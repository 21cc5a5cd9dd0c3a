package ops

import (
	"strings"
	"testing"

	"whatsapp-channel/internal/chat"
)

func TestAWrongArgumentIsNamedWithWhatWouldBeRight(t *testing.T) {
	s := newScene(t)
	s.pair()
	for _, c := range []struct {
		op         *Op
		args, says string
	}{
		{Reply.Op, `{"text": "hi"}`, "chat_id is missing or empty. reply takes: chat_id, text?, reply_to?, files?"},
		{Reply.Op, `null`, "chat_id is missing"},
		{Reply.Op, `{"chat_id": 15555550101}`, "chat_id must be of type string, not number"},
		{Reply.Op, `{"chat_id": "ADMIN", "text": "hi", "CHAT_ID": "me"}`, `there is no argument "CHAT_ID"`},
		{Reply.Op, `{"chat_id": "ADMIN", "text": "hi", "chat_id": "me"}`, "chat_id is given twice"},
		{Reply.Op, `["ADMIN", "hi"]`, "not a JSON object"},
		{Reply.Op, `{"chat_id": "ADMIN", "files": "a.txt"}`, "files must be of type array of strings"},
		{Reply.Op, `{"chat_id": "ADMIN", "message": "hi"}`, `there is no argument "message"`},
		{Reply.Op, `{"chat_id": `, "reply takes:"},
		{GetStatus.Op, `{"all": true}`, "takes: no arguments"},
		{React.Op, `{"chat_id": "ADMIN", "message_id": "M0", "emoji": "ok"}`, "one emoji"},
		{Ask.Op, `{"chat_id": "ADMIN", "question": "Tea?", "options": ["yes", "yes"]}`, "2 to 12 different"},
		{Draft.Op, `{"chat_id": "ADMIN", "text": "a", "template": "b"}`, "not both"},
		{Wait.Op, `{"timeout_s": 3601}`, "from 1 to 3600"},
		{Fetch.Op, `{"chat_id": "ADMIN", "limit": -1}`, "from 1 to 10000"},
		{Fetch.Op, `{"chat_id": "ADMIN", "before": "yesterday"}`, "neither a time"},
		{Fetch.Op, `{"chat_id": "ADMIN", "around": "2024-01-31"}`, "around takes a message id"},
		{Search.Op, `{"query": "tea", "limit": 10001}`, "from 1 to 10000"},
		{Remind.Op, `{"text": "tea", "due_at": "2001-01-01"}`, "a time to come"},
		{Remind.Op, `{"text": "tea", "due_at": "2999-01-01", "repeat": "hourly"}`, "daily or weekly"},
	} {
		_, err := s.call(c.op, strings.ReplaceAll(c.args, "ADMIN", string(admin.JID)))
		s.fails(err, chat.Invalid, c.says)
	}
}

func TestAPanicFailsOneCallAndNotTheProcess(t *testing.T) {
	faulty := define(Op{Name: "faulty"}, func(*call, None) (Text, error) { panic("oops") })
	if _, err := newScene(t).call(faulty.Op, ""); err == nil || !strings.Contains(err.Error(), "whatsapp-channel log") {
		t.Errorf("got %v", err)
	}
}
