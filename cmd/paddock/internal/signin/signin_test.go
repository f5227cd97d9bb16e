package signin

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAuthenticate(t *testing.T) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "1", Algorithm: oidc.RS256}}}
	issuer := httptest.NewServer(keys)
	defer issuer.Close()
	keys.SetIssuer(issuer.URL)
	claims := func(changes object) string {
		all := object{"iss": issuer.URL, "aud": "paddock", "sub": "u1", "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(all, changes)
		return string(must(json.Marshal(all)))
	}
	token := func(changes object) string { return oidctest.SignIDToken(key, "1", oidc.RS256, claims(changes)) }
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

	const address = "user@example.com"
	for name, c := range map[string]struct {
		token, userClaim, warning string
		want                      server.User // zero if refused
	}{
		"groups": {
			token: token(object{"name": "Test User", "groups": []any{"sre", 7, "dev"}}),
			want:  server.User{Name: "u1", DisplayName: "Test User", Groups: policy.GroupsOf("dev", "sre")},
		},
		"one group":        {token: token(object{"groups": "sre"}), want: server.User{Name: "u1", Groups: policy.GroupsOf("sre")}},
		"overage":          {token: token(object{"_claim_names": object{"groups": "src1"}, "_claim_sources": object{"src1": object{"endpoint": issuer.URL}}}), want: server.User{Name: "u1"}, warning: "long list of groups"},
		"hasgroups":        {token: token(object{"hasgroups": true}), want: server.User{Name: "u1"}, warning: "long list of groups"},
		"verified email":   {token: token(object{"email": address, "email_verified": true}), userClaim: "email", want: server.User{Name: address}},
		"unverified email": {token: token(object{"email": address, "email_verified": "false"}), userClaim: "email", warning: "verified"},
		"unstated email":   {token: token(object{"email": address}), userClaim: "email", warning: "verified"},
		"no name":          {token: token(nil), userClaim: "login", warning: "user_claim"},
		"name of lines":    {token: token(object{"sub": "a\nb"}), warning: "user_claim"},
		"expired":          {token: token(object{"exp": 1})},
		"other audience":   {token: token(object{"aud": "wiki"})},
		"other issuer":     {token: token(object{"iss": issuer.URL + "/other"})},
		"other key":        {token: oidctest.SignIDToken(must(rsa.GenerateKey(rand.Reader, 2048)), "1", oidc.RS256, claims(nil))},
		"unsigned":         {token: encode(`{"alg":"none"}`) + "." + encode(claims(nil)) + "."},
		"empty":            {},
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			cfg := config.OIDC{Issuer: issuer.URL, Audience: "paddock", UserClaim: cmp.Or(c.userClaim, "sub"), GroupsClaim: "groups"}
			verifier := must(Discover(t.Context(), cfg, slog.New(slog.NewTextHandler(&log, nil))))
			r := httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header.Set("Authorization", "Bearer "+c.token)
			for range 2 {
				if got, err := verifier.Authenticate(r); got != c.want || (err == nil) != (c.want.Name != "") {
					t.Errorf("got %+v, %v; want %+v", got, err, c.want)
				}
			}
			if lines := strings.Count(log.String(), "\n"); lines != min(len(c.warning), 1) || !strings.Contains(log.String(), c.warning) {
				t.Errorf("want the warning %q once, got %q", c.warning, log.String())
			}
		})
	}
}

func TestBadTokensDoNotFloodTheIssuer(t *testing.T) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "1", Algorithm: oidc.RS256}}}
	var requests atomic.Int64
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		keys.ServeHTTP(w, r)
	}))
	defer issuer.Close()
	keys.SetIssuer(issuer.URL)
	began := time.Now()
	verifier := must(Discover(t.Context(), config.OIDC{Issuer: issuer.URL, Audience: "paddock", UserClaim: "sub"}, slog.New(slog.DiscardHandler)))
	signedBy := func(keyID string) *http.Request {
		claims := must(json.Marshal(object{"iss": issuer.URL, "aud": "paddock", "sub": "u1", "exp": began.Add(time.Hour).Unix()}))
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Authorization", "Bearer "+oidctest.SignIDToken(key, keyID, oidc.RS256, string(claims)))
		return r
	}

	unknown := signedBy("2")
	for range 100 {
		if _, err := verifier.Authenticate(unknown); err == nil {
			t.Fatal("a token with an unknown key was accepted")
		}
	}
	if got, limit := requests.Load(), issuerBurst+int64(time.Since(began)/issuerInterval); got > limit {
		t.Errorf("the issuer got %d requests, want at most %d", got, limit)
	}
	if _, err := verifier.Authenticate(signedBy("1")); err != nil {
		t.Errorf("a good token was then refused: %v", err)
	}
}
