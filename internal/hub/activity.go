package hub

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	"whatsapp-channel/internal/markup"
	"whatsapp-channel/relay"
)

// activity names a tool and a short subject. A tied group may read it, so it
// leaves out a command's arguments, an address's path and a file's folder.
func activity(tool string, input []byte) string {
	var fields struct {
		Description, Command, Pattern, URL string
		Path                               string `json:"file_path"`
	}
	_ = json.Unmarshal(input, &fields) // what does not fit leaves no subject
	var subject string
	if words := strings.Fields(fields.Command); len(words) > 0 && !strings.Contains(words[0], "=") {
		subject = filepath.Base(words[0])
	} else if fields.Path != "" {
		subject = filepath.Base(fields.Path)
	} else if address, err := url.Parse(fields.URL); err == nil {
		subject = address.Hostname()
	}
	if subject = cmp.Or(fields.Description, subject, fields.Pattern); subject != "" {
		tool += ": " + subject
	}
	return markup.Line(relay.Mask(tool), 80)
}
