package channel

import (
	"bytes"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/markup"
	"whatsapp-channel/internal/ops"
)

// longestText, in bytes, leaves room under the 150,000 characters that claude.ai takes in a result.
const longestText = 100_000

// contentOf gives a remote client an attachment itself, since a path is of no use to it.
// Its kind is judged by its bytes, not by what its sender says.
func contentOf(file ops.Downloaded) *mcp.CallToolResult {
	data, err := os.ReadFile(file.Path)
	if err != nil {
		return resultOf(nil, chat.NotFound.Errorf("the attachment has just been removed. Try again"))
	}
	var content mcp.Content
	switch kind := http.DetectContentType(data); {
	case slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp"}, kind):
		content = &mcp.ImageContent{MIMEType: kind, Data: data}
	case len(data) <= longestText && utf8.Valid(data) && !bytes.Contains(data, []byte{0}):
		content = &mcp.TextContent{Text: markup.Inert(string(data))}
	default:
		address := "whatsapp://attachment/" + url.PathEscape(filepath.Base(file.Path))
		content = &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: address, MIMEType: kind, Blob: data}}
	}
	return &mcp.CallToolResult{Content: []mcp.Content{content}}
}
