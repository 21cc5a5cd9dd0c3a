package media

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"
	"path/filepath"
	"strings"

	"github.com/gabriel-vasile/mimetype"
	"github.com/pion/opus/pkg/oggreader"

	"whatsapp-channel/internal/chat"
)

// voiceMIME must be exact: a voice note of plain audio/ogg never shows up.
const voiceMIME = "audio/ogg; codecs=opus"

// describe fills in what the phone needs to present file. Whatever it might
// fail to show or play goes as a document, which always arrives.
func describe(file *chat.File, content io.ReaderAt) (chat.Kind, error) {
	detected, err := mimetype.DetectReader(io.NewSectionReader(content, 0, file.Size))
	if err != nil {
		return "", err
	}
	file.MIME = refine(detected, strings.ToLower(filepath.Ext(file.Name)))
	switch file.MIME {
	case "image/jpeg", "image/png":
		if describeImage(file, content) {
			return chat.Image, nil
		}
	case "video/mp4":
		describeMP4(file, content)
		return chat.Video, nil
	case "audio/mp4":
		describeMP4(file, content)
		return chat.Audio, nil
	case "audio/mpeg", "audio/aac":
		return chat.Audio, nil
	case "audio/ogg":
		if seconds, ok := opusSeconds(io.NewSectionReader(content, 0, file.Size)); ok {
			file.MIME, file.Seconds = voiceMIME, seconds
			if seconds <= longestDrawn {
				file.Waveform = waveform(io.NewSectionReader(content, 0, file.Size))
			}
			return chat.Voice, nil
		}
	}
	return chat.Document, nil
}

// refine lets the extension decide among types that the first bytes do not
// tell apart. The system's table is not asked: many machines have none.
func refine(detected *mimetype.MIME, extension string) string {
	byContent := essence(detected.String())
	if byContent == "audio/x-m4a" || byContent == "video/mp4" && extension == ".m4a" {
		return "audio/mp4"
	}
	for family := detected; family != nil; family = family.Parent() {
		switch essence(family.String()) {
		case "text/plain":
			if extension != "" && extension != detected.Extension() {
				byContent = "text/plain" // source code can look like HTML or CSV
			}
			return cmp.Or(textType(extension), byContent)
		case "application/zip":
			return cmp.Or(zipType(extension), byContent)
		}
	}
	return byContent
}

// essence returns a MIME type without its parameters.
func essence(mime string) string {
	mime, _, _ = strings.Cut(mime, ";")
	return strings.ToLower(strings.TrimSpace(mime))
}

func textType(extension string) string {
	switch extension {
	case ".txt", ".log", ".diff", ".patch":
		return "text/plain"
	case ".md", ".markdown":
		return "text/markdown"
	case ".csv":
		return "text/csv"
	case ".tsv":
		return "text/tab-separated-values"
	case ".html", ".htm":
		return "text/html"
	case ".css":
		return "text/css"
	case ".js", ".mjs":
		return "text/javascript"
	case ".ics":
		return "text/calendar"
	case ".vcf":
		return "text/vcard"
	case ".json":
		return "application/json"
	case ".xml":
		return "application/xml"
	case ".yaml", ".yml":
		return "application/yaml"
	case ".svg":
		return "image/svg+xml"
	}
	return ""
}

func zipType(extension string) string {
	const office, open = "application/vnd.openxmlformats-officedocument.", "application/vnd.oasis.opendocument."
	switch extension {
	case ".zip":
		return "application/zip"
	case ".docx":
		return office + "wordprocessingml.document"
	case ".xlsx":
		return office + "spreadsheetml.sheet"
	case ".pptx":
		return office + "presentationml.presentation"
	case ".odt":
		return open + "text"
	case ".ods":
		return open + "spreadsheet"
	case ".odp":
		return open + "presentation"
	case ".epub":
		return "application/epub+zip"
	case ".jar":
		return "application/java-archive"
	case ".apk":
		return "application/vnd.android.package-archive"
	}
	return ""
}

// opusSeconds returns the length of intact mono or stereo Ogg/Opus, rounded up.
func opusSeconds(r io.Reader) (seconds int, ok bool) {
	const (
		clockRate = 48000          // of positions in an Opus stream
		noPacket  = math.MaxUint64 // the position of a page on which none ends
	)
	pages, header, err := oggreader.NewWith(bufio.NewReader(r))
	if err != nil || header.ChannelMap != 0 {
		return 0, false
	}
	var end uint64
	for {
		_, page, err := pages.ParseNextPage()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, false
		}
		if page.GranulePosition != noPacket {
			end = page.GranulePosition
		}
	}
	length := math.Ceil((float64(end) - float64(header.PreSkip)) / clockRate)
	if length < 1 || length > math.MaxInt32 {
		return 0, false
	}
	return int(length), true
}
