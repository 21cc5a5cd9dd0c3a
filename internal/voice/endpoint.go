package voice

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"strings"

	"whatsapp-channel/internal/config"
)

// defaultModel is OpenAI's name. Servers with a single model ignore it.
const defaultModel = "whisper-1"

// postToEndpoint returns what the engine's endpoint answers.
func postToEndpoint(ctx context.Context, engine config.Transcribe, wavPath string) (string, error) {
	address, err := endpointURL(engine.URL)
	if err != nil {
		return "", err
	}
	key := strings.TrimSpace(os.Getenv(engine.APIKeyEnv))
	if engine.APIKeyEnv != "" && key == "" {
		// The name is not quoted, since people paste the key itself there.
		return "", errors.New("the environment variable that transcribe.apiKeyEnv names is not set. Set it where the server starts")
	}
	wav, err := os.Open(wavPath)
	if err != nil {
		return "", err
	}
	defer wav.Close()
	request, err := newUpload(ctx, address, cmp.Or(engine.Model, defaultModel), wav)
	if err != nil {
		return "", err
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}

	// The recording and the key go to the configured address and nowhere else.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		// The error itself repeats the URL, and a key can be in its query.
		return "", fmt.Errorf("%s: %w", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxOutput+1))
	if err != nil {
		return "", err
	}
	if len(body) > maxOutput {
		return "", errTooMuchOutput
	}
	heard, complaint := readAnswer(body)
	if heard == "" || response.StatusCode != http.StatusOK {
		if key != "" {
			complaint = strings.ReplaceAll(complaint, key, "(the key)")
		}
		return "", fmt.Errorf("%s answered %s with no transcript%s", request.URL.Host, response.Status, because(complaint))
	}
	return heard, nil
}

// endpointURL completes a base URL, and leaves a full one as it is.
func endpointURL(configured string) (string, error) {
	u, err := url.Parse(configured)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("transcribe.url in config.json must start with http:// or https:// and a host")
	}
	switch path := strings.TrimRight(u.Path, "/"); {
	case path == "":
		u.Path = "/v1/audio/transcriptions"
	case !strings.HasSuffix(path, "/transcriptions") && !strings.HasSuffix(path, "/inference"): // whisper.cpp's own
		u.Path = path + "/audio/transcriptions"
	}
	return u.String(), nil
}

// newUpload streams wav as a form of known length: small servers refuse chunks.
func newUpload(ctx context.Context, address, model string, wav *os.File) (*http.Request, error) {
	info, err := wav.Stat()
	if err != nil {
		return nil, err
	}
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	fields := errors.Join(form.WriteField("model", model), form.WriteField("response_format", "json"))
	_, err = form.CreateFormFile("file", "voice.wav")
	fileAt := frame.Len()
	if err := errors.Join(fields, err, form.Close()); err != nil {
		return nil, err
	}
	body := io.MultiReader(bytes.NewReader(frame.Bytes()[:fileAt]), wav, bytes.NewReader(frame.Bytes()[fileAt:]))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return nil, err
	}
	request.ContentLength = int64(frame.Len()) + info.Size()
	request.Header.Set("Content-Type", form.FormDataContentType())
	return request, nil
}

// readAnswer returns the words in an answer, or else its complaint.
func readAnswer(body []byte) (heard, complaint string) {
	var answer struct {
		Text  *string `json:"text"`
		Error any     `json:"error"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return "", string(body)
	}
	if details, ok := answer.Error.(map[string]any); ok && details["message"] != nil {
		answer.Error = details["message"]
	}
	switch {
	case answer.Error != nil:
		return "", fmt.Sprint(answer.Error)
	case answer.Text == nil:
		return "", string(body)
	}
	return words(*answer.Text), "it heard no words"
}
