package config

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func load(t *testing.T, text string) (Settings, error) {
	t.Helper()
	dir := Dir(t.TempDir())
	must(t, os.WriteFile(dir.Config(), []byte(text), 0o600))
	return LoadSettings(dir)
}

func TestLoadSettings(t *testing.T) {
	if got, err := LoadSettings(Dir(t.TempDir())); err != nil || !reflect.DeepEqual(got, Settings{}) {
		t.Errorf("no file: got %+v, %v", got, err)
	}
	for text, want := range map[string]Settings{
		`{"notify": null, "agent": {}}`:                        {},
		`{"notify": "/opt/My Apps/ring"}`:                      {Notify: []string{"/opt/My Apps/ring"}},
		`{"notify": ["ring", ""]}`:                             {Notify: []string{"ring", ""}},
		`{"transcribe": {"command": ["hear", "{wav}"]}}`:       {Transcribe: Transcribe{Command: []string{"hear", "{wav}"}}},
		`{"transcribe": {"url": "http://localhost:1/v1"}}`:     {Transcribe: Transcribe{URL: "http://localhost:1/v1"}},
		`{"agent": {"command": "claude", "memory": "3:05"}}`:   {Agent: Agent{Command: []string{"claude"}, Memory: "03:05"}},
		`{"agent": {"root": "~/work", "model": "some-model"}}`: {Agent: Agent{Root: "~/work", Model: "some-model"}},
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for text, want := range map[string]string{
		`{"Notify": []}`: `line 1: unknown key "Notify": did you mean "notify"?`,
		"{\n\"transcribe\": {\n\"api_key_env\": \"K\"}}": `line 3: unknown key "api_key_env": did you mean "apiKeyEnv"?`,
		`{"colour": 1}`:                                              "the keys are agent, clientVersion, notify, transcribe",
		`{"notify": ["ring", null]}`:                                 "notify must be a list",
		`{"clientVersion": "2.3000"}`:                                "clientVersion must be three numbers",
		`{"clientVersion": "2.3000.-1"}`:                             "clientVersion must be three numbers",
		`{"notify": [""]}`:                                           "notify must be a list",
		`{"agent": {"mcpServers": {"whatsapp": {"command": "x"}}}}`:  "cannot be called",
		`{"agent": {"mcpServers": {"whatsapp_": {"command": "x"}}}}`: "cannot be called",
		`{"agent": {"mcpServers": {"a": {"args": ["x"]}}}}`:          "needs either a command",
		`{"agent": {"mcpServers": {"a": {"env": ["x"]}}}}`:           "env must be an object",
		`{"agent": "claude"}`:                                        "agent must be an object",
		`{"agent": {"model": 4}}`:                                    "model must be text",
		"{\"agent\": {\n\"memory\": \"25:00\"}}":                     "line 2: memory must be a time of day",
		`{"transcribe": {"command": "hear {wav}"}}`:                  "command must be a list",
		`{"transcribe": {"command": ["x"], "url": "http://h"}}`:      "not both",
		`{"transcribe": {"model": "m"}}`:                             "needs a command or a url",
		`{"transcribe": {"url": "localhost:8080"}}`:                  "must start with http",
		`{"transcribe": {"url": "http://h", "apiKeyEnv": "sk-42"}}`:  "name of an environment variable",
	} {
		got, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "config.json") || strings.Contains(err.Error(), "sk-42") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
		if !reflect.DeepEqual(got, Settings{}) {
			t.Errorf("%s: half of it was used: %+v", text, got)
		}
	}
}
