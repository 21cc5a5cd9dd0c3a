package config

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// LoadSettings reads config.json. With no such file, the Settings are zero.
func LoadSettings(dir Dir) (Settings, error) {
	file, err := ReadDocument(dir.Config())
	if errors.Is(err, fs.ErrNotExist) {
		return Settings{}, nil
	}
	var s Settings
	if err == nil {
		err = decode(file.Node, "the file", fields{
			"transcribe": s.Transcribe.load, "notify": program(&s.Notify), "agent": s.Agent.load, "clientVersion": version(&s.ClientVersion),
			"updates": choice(&s.Updates),
		})
	}
	if err != nil {
		return Settings{}, err
	}
	return s, nil
}

func (t *Transcribe) load(value Node, key string) error {
	err := decode(value, key, fields{"command": command(&t.Command), "url": text(&t.URL), "model": text(&t.Model), "apiKeyEnv": text(&t.APIKeyEnv)})
	switch {
	case err != nil:
		return err
	case len(t.Command) > 0 && t.URL != "":
		return value.Get("url").Errorf("transcribe takes a command or a url, not both")
	case len(t.Command) == 0 && t.URL == "" && t.Model+t.APIKeyEnv != "":
		return value.Errorf("transcribe needs a command or a url")
	case t.URL != "" && !isHTTP(t.URL):
		return value.Get("url").Errorf("url must start with http:// or https:// and a host")
	case strings.ContainsAny(t.APIKeyEnv, "-$%= "):
		// The value is not shown: it may be the key itself.
		return value.Get("apiKeyEnv").Errorf(`apiKeyEnv must be the name of an environment variable, such as "OPENAI_API_KEY"`)
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

func (a *Agent) load(value Node, key string) error {
	err := decode(value, key, fields{
		"command": program(&a.Command), "root": text(&a.Root), "model": text(&a.Model), "memory": text(&a.Memory),
		"mcpServers": servers(&a.MCPServers),
	})
	if err != nil || a.Memory == "" {
		return err
	}
	const layout = "15:04"
	at, err := time.Parse(layout, a.Memory)
	if err != nil {
		return value.Get("memory").Errorf(`memory must be a time of day such as "03:30" or "22:00", not %.40q`, a.Memory)
	}
	a.Memory = at.Format(layout)
	return nil
}

// A field reads one member of an object into its setting.
type field func(value Node, key string) error

type fields map[string]field

// decode reads every member of an object. A null leaves its setting off.
func decode(object Node, name string, known fields) error {
	if !object.IsObject() {
		return object.Errorf("%s must be an object in { }", name)
	}
	for key, value := range object.Members() {
		read, ok := known[key]
		if !ok {
			return value.Errorf("%s", UnknownKey(key, slices.Sorted(maps.Keys(known))))
		}
		if value.IsNull() {
			continue
		}
		if err := read(value, key); err != nil {
			return err
		}
	}
	return nil
}

func text(into *string) field {
	return func(value Node, key string) error {
		if value.Decode(into) != nil {
			return value.Errorf("%s must be text in double quotes", key)
		}
		return nil
	}
}

func choice(into **bool) field {
	return func(value Node, key string) error {
		if value.Decode(into) != nil {
			return value.Errorf("%s must be true or false, without quotes", key)
		}
		return nil
	}
}

// version reads three numbers with dots between them.
func version(into *[3]uint32) field {
	return func(value Node, key string) error {
		wrong := value.Errorf(`%s must be three numbers in double quotes, such as "2.3000.1046691727"`, key)
		var written string
		if value.Decode(&written) != nil || strings.Count(written, ".") != len(into)-1 {
			return wrong
		}
		for i, part := range strings.Split(written, ".") {
			n, err := strconv.ParseUint(part, 10, 32)
			if err != nil {
				return wrong
			}
			into[i] = uint32(n)
		}
		return nil
	}
}

func command(into *[]string) field {
	return func(value Node, key string) error {
		var words []*string // so that a null does not pass for an empty argument
		if value.Decode(&words) != nil || slices.Contains(words, nil) || len(words) > 0 && *words[0] == "" {
			return value.Errorf(`%s must be a list of a program and its arguments, each in double quotes: ["program", "argument"]`, key)
		}
		for _, word := range words {
			*into = append(*into, *word)
		}
		return nil
	}
}

// program is a command that may also be a lone string. That is one program's
// name, and is never split: paths have spaces.
func program(into *[]string) field {
	return func(value Node, key string) error {
		var name string
		if text(&name)(value, key) != nil {
			return command(into)(value, key)
		}
		if name != "" {
			*into = []string{name}
		}
		return nil
	}
}
