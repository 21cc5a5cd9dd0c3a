package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func TestAStrangersHeadersAreKeptSmall(t *testing.T) {
	p := servePublic(t, start(t))
	for size, want := range map[int]int{16 << 10: http.StatusUnauthorized, 48 << 10: http.StatusRequestHeaderFieldsTooLarge} {
		status, _ := httpClient{t, p.url + "/mcp", map[string]string{"Cookie": strings.Repeat("x", size)}}.post("tools/list", nil)
		wantEqual(t, status, want)
	}
}
