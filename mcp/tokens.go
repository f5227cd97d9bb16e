package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/lockedfile"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// maxRemembered bounds the secrets that are masked. Older tokens have long expired.
const maxRemembered = 64

// A grant is what a sign-in leaves on the disk: the tokens, and what renews them.
type grant struct {
	URL          string           `json:"url"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	Token        *oauth2.Token    `json:"token"`
}

// A tokenStore holds the grant for one server's URL. It reads the file for each
// request, since another process may renew the tokens, sign in or sign out.
type tokenStore struct {
	name, url, file string
	oauth           OAuth

	mu   sync.Mutex
	seen []string // the secrets that it has read or written
}

// newTokenStore returns nil for a server that has no sign-in.
func newTokenStore(name string, server Server) *tokenStore {
	if server.URL == "" || server.OAuth == nil || server.OAuth.TokenDir == "" {
		return nil
	}
	file := filepath.Join(server.OAuth.TokenDir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(server.URL))))
	return &tokenStore{name: name, url: server.URL, file: file, oauth: *server.OAuth}
}

// A loginError means that the server has refused a request for want of a sign-in.
type loginError struct{ name, why string }

func (e *loginError) Error() string { return e.why + ": run: paddock mcp login " + e.name }

// send sends a request with the current token, if there is one. A server that
// refuses the token has not acted on the request, so it is sent again with a new one.
func (t *tokenStore) send(req *http.Request) (*http.Response, error) {
	token, renewed := t.load().Token, false
	for refused := false; ; refused = true {
		var err error
		if token != nil && (refused || !token.Valid() && token.RefreshToken != "") {
			if token, err = t.renew(req.Context(), token); err != nil {
				return nil, err
			}
			renewed = true
		}
		req = req.Clone(req.Context())
		if token != nil {
			req.Header.Set("Authorization", "Bearer "+token.AccessToken)
		}
		if refused && req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return nil, err
			}
		}
		resp, err := http.DefaultTransport.RoundTrip(req)
		switch {
		case err != nil:
			return nil, err
		case resp.StatusCode == http.StatusForbidden && strings.Contains(resp.Header.Get("WWW-Authenticate"), "insufficient_scope"):
			resp.Body.Close()
			return nil, &loginError{t.name, fmt.Sprintf("it wants a wider scope (%.200q), which must be in oauth.scopes", resp.Header.Get("WWW-Authenticate"))}
		case resp.StatusCode != http.StatusUnauthorized:
			return resp, nil
		}
		resp.Body.Close()
		if token == nil {
			return nil, &loginError{t.name, "it answered 401 Unauthorized, and needs a key in its headers or a sign-in"}
		} else if renewed {
			return nil, &loginError{t.name, "it refuses the stored token"}
		}
	}
}

// renew replaces a token. Many issuers accept a refresh token only once, so
// processes take turns, and a new token is stored even if the caller has given up.
func (t *tokenStore) renew(ctx context.Context, old *oauth2.Token) (*oauth2.Token, error) {
	unlock, err := t.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	g := t.load()
	switch {
	case g.Token != nil && g.Token.AccessToken != old.AccessToken:
		return g.Token, nil
	case g.Token == nil || g.Token.RefreshToken == "":
		return nil, &loginError{t.name, "the sign-in has ended"}
	}
	// An oauth2.Config cannot send the resource, which MCP requires.
	request := clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}, "resource": {g.Resource}},
	}
	if g.ClientID == t.oauth.ClientID {
		request.ClientSecret = cmp.Or(t.oauth.ClientSecret, g.ClientSecret)
	}
	client := &http.Client{Timeout: issuerTimeout, CheckRedirect: refuseOtherOrigin}
	g.Token, err = request.Token(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.ErrorCode != "" && refusal.Response.StatusCode < http.StatusTooManyRequests {
		return nil, &loginError{t.name, fmt.Sprintf("the sign-in has ended (%.40q)", refusal.ErrorCode)}
	} else if err != nil {
		return nil, fmt.Errorf("renewing its token: %w", err)
	}
	return g.Token, t.save(g)
}

func (t *tokenStore) lock() (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(t.file), 0o700); err != nil {
		return nil, fmt.Errorf("its tokens cannot be stored: %w", err)
	}
	return lockedfile.MutexAt(strings.TrimSuffix(t.file, ".json") + ".lock").Lock()
}

// load returns the stored grant. A file that is damaged, or is for another URL, counts as none.
func (t *tokenStore) load() (g grant) {
	data, err := os.ReadFile(t.file)
	if err != nil || json.Unmarshal(data, &g) != nil || g.URL != t.url || g.Token == nil {
		return grant{}
	}
	t.remember(g)
	return g
}

// save replaces the file in one step, with one that only its owner can read. The caller holds the lock.
func (t *tokenStore) save(g grant) error {
	t.remember(g)
	file, err := os.CreateTemp(filepath.Dir(t.file), ".new-")
	if err != nil {
		return fmt.Errorf("its tokens cannot be stored: %w", err)
	}
	if err = errors.Join(json.NewEncoder(file).Encode(g), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), t.file)
	}
	if err != nil {
		return fmt.Errorf("its tokens cannot be stored: %w", errors.Join(err, os.Remove(file.Name())))
	}
	return nil
}

func (t *tokenStore) remember(g grant) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, value := range []string{g.Token.AccessToken, g.Token.RefreshToken, g.ClientSecret} {
		if value != "" {
			t.seen = append(slices.DeleteFunc(t.seen, func(seen string) bool { return seen == value }), value)
		}
	}
	t.seen = t.seen[max(len(t.seen)-maxRemembered, 0):]
}

// secrets returns the tokens that the store has held. The store may be nil.
func (t *tokenStore) secrets() []string {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.seen)
}
