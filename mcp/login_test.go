package mcp_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/paddock/paddock/mcp"
)

// An issuer grants tokens for one MCP server, and accepts each refresh token once.
type issuer struct {
	url, resource string

	mu                               sync.Mutex
	client, secret, challenge, scope string
	access, refresh                  string
	lifetime, refreshes              int
	refuse                           bool
}

func (i *issuer) set(change func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change()
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	reply := func(status int, body map[string]any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	switch r.URL.Path {
	case "/.well-known/oauth-authorization-server":
		reply(http.StatusOK, map[string]any{
			"issuer": i.url, "authorization_endpoint": i.url + "/authorize", "token_endpoint": i.url + "/token", "registration_endpoint": i.url + "/register",
			"code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported": []string{"client_secret_post"},
		})
	case "/register":
		i.client = "registered"
		reply(http.StatusCreated, map[string]any{"client_id": i.client, "token_endpoint_auth_method": "none"})
	case "/authorize":
		i.challenge, i.scope = r.FormValue("code_challenge"), r.FormValue("scope")
		answer := map[bool]string{false: "code=granted", true: "error=access_denied"}[i.refuse]
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?state="+r.FormValue("state")+"&"+answer, http.StatusFound)
	case "/token":
		valid := r.FormValue("code") == "granted" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == i.challenge
		if r.FormValue("grant_type") == "refresh_token" {
			valid = r.FormValue("refresh_token") == i.refresh
			i.refreshes++
		}
		if !valid || r.FormValue("client_id") != i.client || r.FormValue("client_secret") != i.secret || r.FormValue("resource") != i.resource {
			reply(http.StatusBadRequest, map[string]any{"error": "invalid_grant"})
			return
		}
		i.access, i.refresh = rand.Text(), rand.Text()
		reply(http.StatusOK, map[string]any{"access_token": i.access, "refresh_token": i.refresh, "token_type": "bearer", "expires_in": i.lifetime})
	default:
		http.NotFound(w, r)
	}
}

// protected starts an issuer, and a server whose tool "token" repeats the current token.
func protected(t *testing.T, sse bool) (*issuer, mcp.Server) {
	t.Parallel()
	i, s, mux := &issuer{lifetime: 3600}, newServer(), http.NewServeMux()
	token := func() (access string) {
		i.set(func() { access = i.access })
		return access
	}
	add(s, "token", func(context.Context) *sdk.CallToolResult { return text("you sent " + token()) })
	inner := handler(s)
	if sse {
		inner = sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return s }, nil)
	}
	base, issuerURL := serve(t, mux), serve(t, i)
	i.set(func() { i.url, i.resource = issuerURL, base+"/mcp" })
	mux.HandleFunc("/about", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"resource": %q, "authorization_servers": [%q], "scopes_supported": ["issues"]}`, base+"/mcp", issuerURL)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if token() == "" || r.Header.Get("Authorization") != "Bearer "+token() {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+base+`/about"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	})
	return i, mcp.Server{URL: base + "/mcp", SSE: sse, OAuth: &mcp.OAuth{TokenDir: filepath.Join(t.TempDir(), "tokens")}}
}

// login plays the browser, after another page has called the same port.
func login(t *testing.T, server mcp.Server) error {
	return mcp.Login(t.Context(), "desk", server, func(address string) {
		u, _ := url.Parse(address)
		for _, page := range []string{u.Query().Get("redirect_uri") + "?code=stale&state=other", address} {
			resp, err := http.Get(page)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
		}
	})
}

func wantHiddenToken(t *testing.T, client *mcp.Client) {
	t.Helper()
	if got, err := call(t, client, "desk_token", "{}"); err != nil || got != "you sent [hidden]" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestSigningIn(t *testing.T) {
	for _, sse := range []bool{false, true} {
		t.Run(fmt.Sprint("sse=", sse), func(t *testing.T) {
			i, server := protected(t, sse)
			_, err := mcp.Connect(t.Context(), "desk", server)
			wantError(t, err, "run: paddock mcp login desk")
			if err := login(t, server); err != nil {
				t.Fatal(err)
			}
			stored, _ := filepath.Glob(filepath.Join(server.OAuth.TokenDir, "*.json"))
			if info, err := os.Stat(stored[0]); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
				t.Errorf("the tokens' file is %v, %v", info, err)
			}
			client := connect(t, "desk", server)
			for range 3 {
				wantHiddenToken(t, client)
				i.set(func() { i.access = "" })
			}

			elsewhere := server
			elsewhere.URL += "/other"
			wantHiddenToken(t, client)
			_, err = mcp.Connect(t.Context(), "desk", elsewhere)
			wantError(t, err, "needs a key in its headers or a sign-in")

			for _, want := range []bool{true, false} {
				if deleted, err := mcp.Logout(server); deleted != want || err != nil {
					t.Errorf("Logout = %v, %v", deleted, err)
				}
			}
			_, err = call(t, client, "desk_token", "{}")
			wantError(t, err, "paddock mcp login desk")
			if err := login(t, server); err != nil {
				t.Fatal(err)
			}
			wantHiddenToken(t, client)
		})
	}
}

func TestClientsShareOneRenewal(t *testing.T) {
	i, server := protected(t, false)
	i.set(func() { i.client, i.secret, i.lifetime = "ours", "the-clients-own-secret", 1 })
	server.OAuth.ClientID, server.OAuth.ClientSecret, server.OAuth.Scopes = "ours", "the-clients-own-secret", []string{"read"}
	if err := login(t, server); err != nil {
		t.Fatal(err)
	}
	i.set(func() { i.lifetime = 3600 }) // a token with a second to live counts as expired
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			client, err := mcp.Connect(t.Context(), "desk", server)
			if err != nil {
				t.Error(err)
				return
			}
			client.Close()
		})
	}
	clients.Wait()
	stored, _ := filepath.Glob(filepath.Join(server.OAuth.TokenDir, "*.json"))
	data, _ := os.ReadFile(stored[0])
	i.set(func() {
		if i.refreshes != 1 || i.scope != "read" || strings.Contains(string(data), i.secret) {
			t.Errorf("there were %d renewals of the scope %q, and the file has %s", i.refreshes, i.scope, data)
		}
		i.access, i.refresh = "", ""
	})
	_, err := mcp.Connect(t.Context(), "desk", server)
	wantError(t, err, `the sign-in has ended ("invalid_grant"): run: paddock mcp login desk`)
}

func TestSignInsThatCannotWork(t *testing.T) {
	i, server := protected(t, false)
	i.set(func() { i.refuse = true })
	wantError(t, login(t, server), "access_denied")
	open := server
	open.URL = serve(t, handler(newServer()))
	wantError(t, login(t, open), "does not ask for a sign-in")
	server.Headers = map[string]string{"authorization": "Bearer mine"}
	wantError(t, login(t, server), "remove that header")
	wantError(t, login(t, mcp.Server{Command: "server"}), "only a server with a url")
}

func TestHeadersDoNotFollowAnSSEEndpoint(t *testing.T) {
	t.Parallel()
	other := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server got a request") }))
	first := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", other)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	_, err := mcp.Connect(t.Context(), "desk", mcp.Server{URL: first, SSE: true, Headers: map[string]string{"X-Key": "k"}})
	wantError(t, err, "refusing to send to "+other)
}
