package setup

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// FindWhisper returns the path of whisper.cpp's command and of a model for it.
// Either is empty if there is none.
func (m Machine) FindWhisper() (program, model string) {
	for _, name := range []string{"whisper-cli", "whisper-cpp"} {
		if found, err := exec.LookPath(name); err == nil {
			return found, m.findModel(found)
		}
	}
	return "", ""
}

// findModel looks where a package, a build from source or a person puts models.
func (m Machine) findModel(program string) string {
	prefix := filepath.Dir(filepath.Dir(program))
	for _, folder := range []string{
		filepath.Join(m.Home, ".cache", "whisper.cpp"), filepath.Join(m.Home, "whisper.cpp", "models"),
		filepath.Join(prefix, "share", "whisper-cpp"), filepath.Join(prefix, "..", "models"),
	} {
		names, _ := fs.Glob(os.DirFS(folder), "ggml-*.bin")
		for _, name := range names {
			if !strings.Contains(name, "silero") { // it finds speech, and knows no words
				return filepath.Join(folder, name)
			}
		}
	}
	return ""
}

// UseWhisper makes whisper.cpp, with this model, the speech engine in config.json.
func (m Machine) UseWhisper(model string) error {
	program, _ := m.FindWhisper()
	if program == "" {
		return chat.NotFound.Errorf("whisper-cli is not on PATH. Install whisper.cpp first")
	}
	model, err := config.Expand(model)
	if err == nil {
		model, err = filepath.Abs(model)
	}
	if info, missing := os.Stat(model); err != nil || missing != nil || info.IsDir() {
		return chat.NotFound.Errorf("there is no file %s. Give the path of a whisper.cpp model, such as ggml-base.bin", model)
	}
	engine := config.Transcribe{Command: []string{program, "-m", model, "-f", "{wav}", "-nt", "-np", "-l", "auto"}}
	file, err := readJSON(m.Dir.Config())
	if err != nil {
		return err
	}
	file.Set("transcribe", engine)
	return replaceFile(m.Dir.Config(), file.Bytes())
}
