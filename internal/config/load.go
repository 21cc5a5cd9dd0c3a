package config

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

// LoadSettings reads config.json. With no such file, the Settings are zero.
func LoadSettings(dir Dir) (Settings, error) {
	o, err := ReadObject(dir.Config())
	if errors.Is(err, fs.ErrNotExist) {
		return Settings{}, nil
	}
	var s Settings
	if err == nil {
		err = decode(o, fields{"transcribe": s.Transcribe.load, "notify": program(&s.Notify), "agent": s.Agent.load})
	}
	if err != nil {
		return Settings{}, err
	}
	return s, nil
}

func (t *Transcribe) load(parent *Object, key string) error {
	o, err := parent.Child(key)
	if err != nil {
		return err
	}
	err = decode(o, fields{"command": command(&t.Command), "url": text(&t.URL), "model": text(&t.Model), "apiKeyEnv": text(&t.APIKeyEnv)})
	switch {
	case err != nil:
		return err
	case len(t.Command) > 0 && t.URL != "":
		return o.Errorf("url", "transcribe takes a command or a url, not both")
	case len(t.Command) == 0 && t.URL == "" && t.Model+t.APIKeyEnv != "":
		return parent.Errorf(key, "transcribe needs a command or a url")
	case t.URL != "" && !isHTTP(t.URL):
		return o.Errorf("url", "url must start with http:// or https:// and a host")
	case strings.ContainsAny(t.APIKeyEnv, "-$%= "):
		// The value is not shown: it may be the key itself.
		return o.Errorf("apiKeyEnv", `apiKeyEnv must be the name of an environment variable, such as "OPENAI_API_KEY"`)
	}
	return nil
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

func (a *Agent) load(parent *Object, key string) error {
	o, err := parent.Child(key)
	if err != nil {
		return err
	}
	err = decode(o, fields{"command": program(&a.Command), "root": text(&a.Root), "model": text(&a.Model), "memory": text(&a.Memory)})
	if err != nil || a.Memory == "" {
		return err
	}
	const layout = "15:04"
	at, err := time.Parse(layout, a.Memory)
	if err != nil {
		return o.Errorf("memory", `memory must be a time of day such as "03:30" or "22:00", not %.40q`, a.Memory)
	}
	a.Memory = at.Format(layout)
	return nil
}

// A field reads one member of an object into its setting.
type field func(o *Object, key string) error

type fields map[string]field

// decode reads every member of o. A null leaves its setting off.
func decode(o *Object, known fields) error {
	for _, key := range o.keys {
		read, ok := known[key]
		if !ok {
			return o.Errorf(key, "%s", UnknownKey(key, slices.Sorted(maps.Keys(known))))
		}
		if raw, _ := o.Get(key); string(raw) == "null" {
			continue
		}
		if err := read(o, key); err != nil {
			return err
		}
	}
	return nil
}

func text(into *string) field {
	return func(o *Object, key string) error {
		if raw, _ := o.Get(key); json.Unmarshal(raw, into) != nil {
			return o.Errorf(key, "%s must be text in double quotes", key)
		}
		return nil
	}
}

func command(into *[]string) field {
	return func(o *Object, key string) error {
		raw, _ := o.Get(key)
		var words []*string // so that a null does not pass for an empty argument
		if json.Unmarshal(raw, &words) != nil || slices.Contains(words, nil) || len(words) > 0 && *words[0] == "" {
			return o.Errorf(key, `%s must be a list of a program and its arguments, each in double quotes: ["program", "argument"]`, key)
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
	return func(o *Object, key string) error {
		var name string
		if text(&name)(o, key) != nil {
			return command(into)(o, key)
		}
		if name != "" {
			*into = []string{name}
		}
		return nil
	}
}
