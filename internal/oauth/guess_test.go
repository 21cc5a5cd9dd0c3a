package oauth

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestACodeIsNotCheckedForSomeoneWhoHasHungUp(t *testing.T) {
	play(t, func(sc *scene) {
		code := sc.connect()
		ctx, hangUp := context.WithCancel(sc.t.Context())
		hangUp()
		r := httptest.NewRequestWithContext(ctx, "POST", sc.page(nil), strings.NewReader("code="+code))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		sc.authorize(httptest.NewRecorder(), r)
		sc.want(len(sc.told), 0)
		sc.want(sc.works(sc.exchange(sc.consent(code), nil)), true)
	})
}
