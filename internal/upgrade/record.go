package upgrade

import (
	"encoding/json"
	"time"

	"whatsapp-channel/internal/config"
)

// RecordFile is the Record's name in the state folder.
const RecordFile = "upgrade.json"

// A Record is how far the daily look has come, whichever process does it next.
type Record struct {
	NextLook  time.Time `json:"nextLook,omitzero"`
	Offered   string    `json:"offered,omitempty"`   // the latest version that admins were asked about
	Prompt    int64     `json:"prompt,omitempty"`    // that question, until its answer has been acted on
	Installed string    `json:"installed,omitempty"` // the last version that a yes installed
}

// ReadRecord returns a zero Record for one that is missing or damaged, which costs
// one look and perhaps one question.
func ReadRecord(dir config.Dir) (r Record) {
	data, err := config.ReadFile(dir.Join(RecordFile))
	if err != nil || json.Unmarshal(data, &r) != nil {
		return Record{}
	}
	return r
}

// Save stores the Record.
func (r Record) Save(dir config.Dir) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return config.WriteFile(dir.Join(RecordFile), data)
}
