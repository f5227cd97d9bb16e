//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// protectedServer starts an MCP server that is its own issuer of tokens, and returns its address.
func protectedServer(t *testing.T) string {
	const token = "t0ken-from-the-issuer"
	tools, mux := sdk.NewServer(&sdk.Implementation{Name: "desk"}, nil), http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	base := server.URL
	for path, body := range map[string]map[string]any{
		"/about": {"resource": base + "/mcp", "authorization_servers": []string{base}},
		"/.well-known/oauth-authorization-server": {
			"issuer": base, "authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token",
			"registration_endpoint": base + "/register", "code_challenge_methods_supported": []string{"S256"},
		},
		"/register": {"client_id": "paddock", "token_endpoint_auth_method": "none"},
		"/token":    {"access_token": token, "token_type": "bearer", "expires_in": 3600},
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if path == "/register" {
				w.WriteHeader(http.StatusCreated)
			}
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=granted&state="+r.FormValue("state"), http.StatusFound)
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, nil)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+base+`/about"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
	return base + "/mcp"
}

func TestMCPLoginLastsUntilLogout(t *testing.T) {
	t.Parallel()
	f := newFolder(t, map[string]string{
		"paddock.yaml": "model: script:model.yaml\nmcp_servers: {desk: {url: '" + protectedServer(t) + "'}}",
		"model.yaml":   "steps: [{text: Done.}]",
	})
	wantSignedIn := func(want bool) {
		t.Helper()
		out, err := f.command("run", "go").CombinedOutput()
		if strings.Contains(string(out), "paddock mcp login desk") == want || want && err != nil {
			t.Fatalf("want signed in to be %v, got %v:\n%s", want, err, out)
		}
	}
	f.output("trust")
	wantSignedIn(false)

	s := f.onTerminal("mcp", "login", "desk")
	s.see("/authorize?")
	s.see("\n")
	page, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(s.all))
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	s.see("Signed in to desk.")
	s.exits(0)
	wantSignedIn(true)

	if out := f.output("mcp", "logout", "desk"); out != "Signed out of desk.\n" {
		t.Errorf("got %q", out)
	}
	wantSignedIn(false)
}
