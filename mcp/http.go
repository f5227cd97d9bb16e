package mcp

import (
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// httpTransport returns the transport to a server that has a URL. It signs its
// requests with tokens, unless that is nil. An SSE transport keeps its first failure in failure.
func httpTransport(server Server, tokens *tokenStore, failure *firstFailure) sdk.Transport {
	client := httpClient(server, tokens)
	if server.SSE {
		failure.next, client.Transport = client.Transport, failure
		return &sdk.SSEClientTransport{Endpoint: server.URL, HTTPClient: client}
	}
	return &sdk.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client, DisableStandaloneSSE: true} // see maxListAge
}

func httpClient(server Server, tokens *tokenStore) *http.Client {
	origin, _ := url.Parse(server.URL) // it has been validated
	return &http.Client{Transport: &credentials{origin, server.Headers, tokens}, CheckRedirect: refuseOtherOrigin}
}

// A firstFailure keeps the error of the first request that fails. Over SSE, that closes
// the connection, and the SDK may then report only that it is closed.
type firstFailure struct {
	next http.RoundTripper
	err  atomic.Pointer[error]
}

func (f *firstFailure) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := f.next.RoundTrip(req)
	if err != nil {
		f.err.CompareAndSwap(nil, &err)
	}
	return resp, err
}

// credentials adds a server's headers and token to the requests for that server.
type credentials struct {
	origin  *url.URL
	headers map[string]string
	tokens  *tokenStore
}

func (c *credentials) RoundTrip(req *http.Request) (*http.Response, error) {
	if !sameOrigin(req.URL, c.origin) { // an SSE server names the address for messages
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("refusing to send to %s://%s; if that is the server, give its url", req.URL.Scheme, req.URL.Host)
	}
	req = req.Clone(req.Context())
	for name, value := range c.headers {
		req.Header.Set(name, value)
	}
	if c.tokens == nil || req.Header.Get("Authorization") != "" || req.URL.User != nil {
		return http.DefaultTransport.RoundTrip(req)
	}
	return c.tokens.send(req)
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// refuseOtherOrigin keeps credentials from following a redirect to another server.
func refuseOtherOrigin(req *http.Request, via []*http.Request) error {
	if !sameOrigin(req.URL, via[0].URL) || len(via) > 5 {
		return fmt.Errorf("refusing a redirect to %s://%s; if that is the server, give its url", req.URL.Scheme, req.URL.Host)
	}
	return nil
}
