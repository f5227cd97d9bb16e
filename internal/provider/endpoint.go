package provider

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// maxRedirects is the limit that [http.Client] applies by default.
const maxRedirects = 10

// An Endpoint is an address that accepts JSON requests. An adapter embeds one
// to implement the Post method of [API].
type Endpoint struct {
	// BaseURL may end in a slash. Path is appended to it.
	BaseURL, Path string
	// Query, if set, follows the path.
	Query string
	// Key, if set, is sent as a bearer token.
	Key string
	// Header holds the provider's own headers.
	Header http.Header
	// Headers holds the user's extra headers, which replace any others of the same
	// name. [Options] must have them too, so that they are validated and redacted.
	Headers map[string]string
	// Client is the caller's own HTTP client, or nil for a shared one.
	Client *http.Client
	// Sign, if set, adds a signature to each finished request.
	Sign func(req *http.Request, body []byte) error
}

// Post sends body once. It sets no timeout, because a reply may stream for many minutes.
func (e *Endpoint) Post(ctx context.Context, body []byte) (*http.Response, error) {
	address, err := url.JoinPath(e.BaseURL, e.Path)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = e.Query
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "paddock")
	if e.Key != "" {
		req.Header.Set("Authorization", "Bearer "+e.Key)
	}
	for name, values := range e.Header {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	for name, value := range e.Headers {
		req.Header.Set(name, strings.TrimSpace(value))
	}
	if e.Sign != nil {
		if err := e.Sign(req, body); err != nil {
			return nil, err
		}
	}
	if e.Client == nil {
		return sharedClient().Do(req)
	}
	return withinOrigin(e.Client).Do(req)
}

// sharedClient keeps enough idle connections for many threads. It follows no
// redirects, which could take the key to another server.
var sharedClient = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport
	if standard, ok := transport.(*http.Transport); ok {
		standard = standard.Clone()
		standard.MaxIdleConns, standard.MaxIdleConnsPerHost = 256, 256
		transport = standard
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
})

// withinOrigin returns a copy of client that follows no redirect to another
// scheme, host or port. Left to itself, net/http sends the key to subdomains
// and other ports, and sends the conversation anywhere.
func withinOrigin(client *http.Client) *http.Client {
	restricted := *client
	restricted.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		switch origin := via[0].URL; {
		case req.URL.Scheme != origin.Scheme || !strings.EqualFold(req.URL.Host, origin.Host):
			return http.ErrUseLastResponse
		case client.CheckRedirect != nil:
			return client.CheckRedirect(req, via)
		case len(via) >= maxRedirects:
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &restricted
}
