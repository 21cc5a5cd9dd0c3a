package oauth

import (
	"context"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"whatsapp-channel/internal/grant"
)

func TestOnlyAFreshCodeFromThePhoneIsConsent(t *testing.T) {
	play(t, func(sc *scene) {
		sc.want(sc.consent(""), "")
		replaced, late := sc.connect(), sc.connect()
		sc.want(sc.consent(replaced), "")
		time.Sleep(grant.CodeLife)
		sc.want(sc.consent(late), "")
		withdrawn := sc.connect()
		_, _ = sc.Grants.End(grant.All)
		sc.want(sc.consent(withdrawn), "")
		sc.want(len(sc.told), 0)

		code := sc.connect()
		sc.want(sc.do("POST", sc.page(nil), "code="+code, "Origin", "https://example.com").Code, 403)
		sc.want(returned(sc.do("POST", sc.page(nil), "cancel=1&code="+code)).Get("error"), "access_denied")
		w := sc.do("POST", sc.page(url.Values{"scope": {"read write"}}), "code=+"+strings.ToLower(strings.Replace(code, "-", "", 1)), "Origin", issuer)
		sc.want(w.Code, 303)
		sc.want(returned(w).Get("iss")+" "+returned(w).Get("state"), issuer+" s")
		sc.want(sc.exchange(returned(w).Get("code"), nil)["scope"], "read")
		sc.want(sc.consent(code), "")
		sc.signIn()
		sc.want(strings.Join(sc.told, " "), "claude claude-2")
	})
}

func TestThereIsNoGrantThatTheAdminsWereNotToldOf(t *testing.T) {
	play(t, func(sc *scene) {
		sc.Tell = func(context.Context, grant.Grant) error { return errors.New("no holder") }
		sc.want(sc.consent(sc.connect()), "")
		grants, _ := sc.Grants.List()
		sc.want(len(grants), 0)
	})
}

func TestStrangersLeaveNoTraceAndLockNobodyOut(t *testing.T) {
	play(t, func(sc *scene) {
		try := func() {
			for range 20 {
				sc.register("Claude", callback)
				sc.do("GET", sc.page(nil), "")
				sc.want(sc.consent("BBB2-BBB2"), "")
				sc.want(sc.exchange("", nil)["error"], "invalid_grant")
				sc.want(sc.refresh(nil)["error"], "invalid_grant")
				sc.want(sc.do("POST", "/revoke", "token=.").Code, 200)
			}
		}
		try()
		files, _ := os.ReadDir(string(sc.dir))
		sc.want(len(files)+len(sc.told)+sc.log.Len(), 0)

		tokens, pending, code := sc.signIn(), sc.consent(sc.connect()), sc.connect()
		before := sc.file() + sc.log.String()
		try()
		sc.want(sc.file()+sc.log.String(), before)
		sc.want(sc.works(tokens) && sc.works(sc.exchange(pending, nil)) && sc.works(sc.exchange(sc.consent(code), nil)), true)
		for _, secret := range slices.Concat(strings.Split(tokens["refresh_token"], "."), []string{tokens["access_token"], pending, code}) {
			sc.wantIn(before, secret, false)
		}
	})
}

func TestThePageEscapesNamesAndCannotBeFramed(t *testing.T) {
	play(t, func(sc *scene) {
		sc.client = sc.register("<b>{place}\u202e"+strings.Repeat("x", 500), callback)["client_id"]
		w := sc.do("GET", sc.page(nil), "")
		page, policy := w.Body.String(), w.Header().Get("Content-Security-Policy")
		sc.wantIn(page, "&lt;b&gt;{place}", true)
		sc.wantIn(page, "<dd>claude.ai</dd>", true)
		sc.wantIn(page, "\u202e", false)
		sc.wantIn(page, strings.Repeat("x", longestName), false)
		sc.wantIn(policy, "frame-ancestors 'none'", true)
		sc.wantIn(policy, "form-action", false)
	})
}

func TestOnlyKnownCallbacksAndLoopbackAreReturnedTo(t *testing.T) {
	play(t, func(sc *scene) {
		for _, address := range []string{
			"https://chatgpt.com/connector_platform_oauth_redirect", "https://chatgpt.com/connector/oauth/a-1",
			"http://localhost:1/cb", "http://127.0.0.1/cb?a=b", "http://[::1]:9/",
		} {
			sc.want(sc.register("x", address)["error"], "")
		}
		for _, address := range []string{
			"", "https://example.com/cb", callback + "/x", callback + "?next=x", "https://claude.ai.example.com/api/mcp/auth_callback",
			"https://chatgpt.com/connector/oauth/../x", "http://localhost.example.com/", "http://localhost@example.com/", "http://example.com\\@localhost/",
			"http://localhost/#x", "javascript:x", "http://localhost/" + strings.Repeat("x", longestRedirect),
		} {
			sc.want(sc.register("x", callback, address)["error"], "invalid_redirect_uri")
			// Nor does an id that was made by hand, or the wrong address for a real one.
			for _, id := range []string{client{Redirects: []string{address}}.id(), sc.client} {
				w := sc.do("GET", sc.page(url.Values{"client_id": {id}, "redirect_uri": {address + " "}, "response_type": {"token"}}), "")
				sc.want(w.Code, 400)
			}
			sc.want(sc.do("GET", sc.page(url.Values{"client_id": {client{Redirects: []string{address}}.id()}, "redirect_uri": {address}}), "").Code, 400)
		}
		sc.want(sc.register("x", slices.Repeat([]string{callback}, mostRedirects+1)...)["error"], "invalid_redirect_uri")
		sc.want(sc.register(strings.Repeat("x", maxBody), callback)["error"], "invalid_client_metadata")

		sc.client = sc.register("x", "http://localhost:1/cb")["client_id"]
		for address, status := range map[string]int{"http://localhost:2/cb": 200, "http://localhost:1/other": 400, callback: 400} {
			sc.want(sc.do("GET", sc.page(url.Values{"redirect_uri": {address}}), "").Code, status)
		}
	})
}

func TestAClientIDThatIsAnAddressIsUnknown(t *testing.T) {
	play(t, func(sc *scene) {
		sc.wantIn(sc.do("GET", MetadataPath, "").Body.String(), "client_id_metadata_document_supported", false)
		sc.want(sc.do("GET", sc.page(url.Values{"client_id": {"https://client.invalid/id.json"}}), "").Code, 400)
	})
}

func TestABadRequestGoesBackWithTheIssuer(t *testing.T) {
	play(t, func(sc *scene) {
		for change, want := range map[string]string{
			"response_type=token": "unsupported_response_type", "code_challenge_method=plain": "invalid_request",
			"code_challenge=": "invalid_request", "resource=https://example.com/mcp": "invalid_target",
		} {
			changes, _ := url.ParseQuery(change)
			back := returned(sc.do("GET", sc.page(changes), ""))
			sc.want(back.Get("error")+" "+back.Get("iss"), want+" "+issuer)
		}
	})
}

func TestCodesAndTokensAreBoundToClientAndAudience(t *testing.T) {
	play(t, func(sc *scene) {
		code, own, other := sc.consent(sc.connect()), sc.client, sc.register("Claude", callback)["client_id"]
		for name, value := range map[string]string{"client_id": other, "code_verifier": "x", "redirect_uri": "http://localhost/"} {
			sc.want(sc.exchange(code, url.Values{name: {value}})["error"], "invalid_grant")
		}
		sc.want(sc.exchange(code, url.Values{"resource": {"https://example.com/mcp"}})["error"], "invalid_target")
		tokens := sc.exchange(code, nil)
		sc.want(sc.works(map[string]string{"access_token": tokens["refresh_token"]}), false)

		sc.client = other
		sc.want(sc.refresh(tokens)["error"], "invalid_grant")
		sc.client, sc.Issuer = own, "https://moved.example.com"
		sc.want(sc.works(tokens), false)
		sc.want(sc.refresh(tokens)["error"], "invalid_grant")
		sc.Issuer = issuer
		sc.want(sc.works(tokens), true)

		sc.want(sc.exchange(code, nil)["error"], "invalid_grant")
		sc.want(sc.works(tokens), false)

		code = sc.consent(sc.connect())
		time.Sleep(grant.CodeLife)
		sc.want(sc.exchange(code, nil)["error"], "invalid_grant")
	})
}

func TestRefreshTokensRotateWithAShortGrace(t *testing.T) {
	for kept := range 2 {
		play(t, func(sc *scene) {
			first := sc.signIn()
			time.Sleep(grant.AccessLife)
			sc.want(sc.works(first), false)
			twice := []map[string]string{sc.refresh(first), sc.refresh(first)}
			sc.want(sc.works(twice[0]) && sc.works(twice[1]), true)

			time.Sleep(grant.RefreshLife - time.Second)
			next := sc.refresh(twice[kept])
			time.Sleep(grant.RotationGrace)
			sc.want(sc.works(next), true)
			sc.want(sc.refresh(twice[kept])["error"], "invalid_grant")
			sc.want(sc.works(next), false)
			sc.want(sc.refresh(next)["error"], "invalid_grant")
		})
	}
}

func TestAGrantLapsesOrIsRevoked(t *testing.T) {
	play(t, func(sc *scene) {
		unused := sc.signIn()
		time.Sleep(grant.RefreshLife)
		sc.want(sc.refresh(unused)["error"], "invalid_grant")
		for _, kind := range []string{"access_token", "refresh_token"} {
			tokens := sc.signIn()
			sc.want(sc.works(tokens), true)
			sc.do("POST", "/revoke", "token="+tokens[kind])
			sc.want(sc.works(tokens), false)
			sc.want(sc.refresh(tokens)["error"], "invalid_grant")
		}
	})
}

func TestTheIssuerComesOnlyFromTheCommandLine(t *testing.T) {
	play(t, func(sc *scene) {
		w := sc.do("GET", "http://other.invalid"+MetadataPath, "", "X-Forwarded-Host", "other.invalid", "X-Forwarded-Proto", "http")
		sc.want(texts(w)["token_endpoint"], issuer+"/token")
		sc.wantIn(w.Body.String(), "other.invalid", false)
		for given, want := range map[string]string{
			"https://WA.example.com:443/mcp/": issuer, "http://localhost:7870": "http://localhost:7870",
			"http://wa.example.com": "", "wa.example.com": "", issuer + "/sub": "", "https://a:b@wa.example.com": "",
		} {
			got, _ := Issuer(given)
			sc.want(got, want)
		}
	})
}

func TestOnlyAWaitingCodeIsConcealed(t *testing.T) {
	play(t, func(sc *scene) {
		const ordinary = "2024-2025, well-done, 12345678-4bcd-9f2c-8b2c"
		code := sc.connect()
		sc.want(sc.Grants.Conceal("*"+strings.ToLower(code)+"*, "+ordinary), "*[code]*, "+ordinary)
		sc.consent(code)
		sc.want(sc.Grants.Conceal("booking X7K2-B9M4"), "booking X7K2-B9M4")
	})
}
