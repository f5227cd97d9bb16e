package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const (
	loginTimeout = 10 * time.Minute
	// issuerTimeout limits each request to an issuer.
	issuerTimeout = 30 * time.Second
)

// OAuth holds the settings for signing in to a server. See [Login].
type OAuth struct {
	// TokenDir is the folder that keeps the tokens, in a file for each server's URL.
	// Add it to the agent's HiddenPaths.
	TokenDir string
	// ClientID and ClientSecret name a client that the issuer already knows.
	// Without them, Login registers one.
	ClientID, ClientSecret string
	// CallbackPort is the port in the redirect address, http://127.0.0.1:PORT/callback.
	// The default is any free one.
	CallbackPort int
	// Scopes replaces the scopes that the server names.
	Scopes []string
}

// Login signs in to a server with OAuth, and stores the tokens for [Connect]. It calls
// show with an address for the user to open, and waits up to ten minutes for the
// browser to come back.
func Login(ctx context.Context, name string, server Server, show func(address string)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, fmt.Errorf("nobody signed in within %v", loginTimeout))
	defer cancel()
	c := &Client{name: name, server: server, tokens: newTokenStore(name, server)}
	if err := cmp.Or(server.validate(), server.canLogIn()); err != nil {
		return c.wrapError(err)
	}
	if err := c.login(ctx, show); err != nil {
		return c.wrapError(err)
	}
	return nil
}

// Logout deletes a server's tokens, and reports whether there were any.
func Logout(server Server) (bool, error) {
	tokens := newTokenStore("", server)
	if tokens == nil {
		return false, nil
	}
	if _, err := os.Lstat(tokens.file); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	unlock, err := tokens.lock() // or a refresh could bring the file back
	if err != nil {
		return false, err
	}
	defer unlock()
	err = os.Remove(tokens.file)
	return err == nil, err
}

func (s Server) canLogIn() error {
	u, err := url.Parse(s.URL)
	switch {
	case err != nil || s.URL == "":
		return errors.New("only a server with a url has a sign-in: give a command its credentials in env")
	case s.OAuth == nil || s.OAuth.TokenDir == "":
		return errors.New("there is no folder to keep its tokens in: set HOME or XDG_CONFIG_HOME")
	case u.Scheme != "https" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return errors.New("its tokens would be sent unencrypted: use an https url")
	}
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return errors.New("its Authorization header would be sent in place of a token: remove that header")
		}
	}
	return nil
}

func (c *Client) login(ctx context.Context, show func(string)) error {
	oauth := c.server.OAuth
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(oauth.CallbackPort)))
	if err != nil {
		return fmt.Errorf("the browser would have no way back: %w", err)
	}
	defer listener.Close()

	saved := grant{URL: c.server.URL}
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: "http://" + listener.Addr().String() + "/callback", Client: &http.Client{Timeout: issuerTimeout},
		RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			address, err := url.Parse(args.URL)
			if err != nil {
				return nil, err
			}
			saved.Resource = address.Query().Get("resource")
			return awaitCallback(ctx, listener, address.Query().Get("state"), func() { show(args.URL) })
		},
		NewTokenSource: func(_ context.Context, used *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			saved.Token, saved.TokenURL, saved.AuthStyle, saved.ClientID = token, used.Endpoint.TokenURL, used.Endpoint.AuthStyle, used.ClientID
			if oauth.ClientID == "" { // a configured secret stays where the user keeps it
				saved.ClientSecret = used.ClientSecret
			}
			return oauth2.StaticTokenSource(token), nil
		},
	}
	oauth.describeClient(config)
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	req, resp, err := challenge(ctx, c.server)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	// Some servers ask only when a tool is called, so discovery is tried after any answer.
	switch err := handler.Authorize(ctx, req, resp); {
	case saved.Token != nil && err == nil:
	case saved.Resource == "" && resp.StatusCode != http.StatusUnauthorized:
		return errors.Join(fmt.Errorf("it does not ask for a sign-in: it answered %s", resp.Status), err)
	case saved.Resource == "" && oauth.ClientID == "":
		return fmt.Errorf("%w: if its issuer does not register clients, set oauth.client_id", err)
	default:
		return err
	}
	unlock, err := c.tokens.lock()
	if err != nil {
		return err
	}
	defer unlock()
	return c.tokens.save(saved)
}

func (o *OAuth) describeClient(config *auth.AuthorizationCodeHandlerConfig) {
	if len(o.Scopes) > 0 {
		config.ScopeFilter = func([]string) []string { return append([]string(nil), o.Scopes...) }
	}
	if o.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Paddock", RedirectURIs: []string{config.RedirectURL}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}}
		return
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: o.ClientID}
	if o.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
}

// challenge sends a request without a token. The answer's headers say where to sign in.
func challenge(ctx context.Context, server Server) (*http.Request, *http.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	method, body := http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	if server.SSE {
		method, body = http.MethodGet, ""
	}
	req, err := http.NewRequestWithContext(ctx, method, server.URL, strings.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := httpClient(server, nil).Do(req)
	if err != nil {
		return nil, nil, err
	}
	resp.Body.Close() // it may be a stream that never ends
	resp.Body = http.NoBody
	return req, resp, nil
}

// awaitCallback calls ready, and returns what the browser brings back with the given state.
func awaitCallback(ctx context.Context, listener net.Listener, state string, ready func()) (*auth.AuthorizationResult, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: issuerTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/callback" || r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that Paddock is waiting for.", http.StatusBadRequest)
			return
		}
		const page = "Paddock has the answer. You can close this page and go back to the terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(page)))
		_, _ = io.WriteString(w, page) // the code is good even if the browser has left
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	defer server.Close()
	go func() { _ = server.Serve(listener) }() // it ends with Close
	ready()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the sign-in was refused: %.300q", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
	}
}
