// Package webhook tells other services when a thread starts and stops waiting for
// approval. Events wait in a [storage.Outbox], and are delivered at least once.
//
// An endpoint's URL may be a secret, so no row, log line or error contains any of it.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/paddock/paddock/internal/storage"
)

// Config describes an endpoint. Its fields are documented on paddock.Webhook.
type Config struct {
	Name   string
	URL    string
	Secret string
	Slack  bool
}

// CheckURL returns an error unless address can be posted to.
func CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("this is not a URL: give one that starts with https://")
	}
	return nil
}

// CheckPublicURL returns an error unless address can be where the web UI is served.
func CheckPublicURL(address string) error {
	if err := CheckURL(address); err != nil {
		return err
	}
	if u, _ := url.Parse(address); u.User != nil || strings.TrimSuffix(u.Path, "/") != "" || strings.ContainsAny(address, "?#") {
		return errors.New("the server needs a host of its own: give only a scheme, a host and a port, as in https://paddock.example.com")
	}
	return nil
}

// CheckSecret returns an error unless secret can sign deliveries.
func CheckSecret(secret string) error {
	_, err := newSigner(secret)
	return err
}

func newSigner(secret string) (*standardwebhooks.Webhook, error) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil || !strings.HasPrefix(secret, "whsec_") {
		return nil, errors.New(`a signing secret is whsec_ and then base64: make one with echo "whsec_$(openssl rand -base64 32)"`)
	}
	return signer, nil
}

type endpoint struct {
	key, name, url string
	signer         *standardwebhooks.Webhook // nil for Slack
	wake           chan struct{}
}

func newEndpoint(cfg Config) (e *endpoint, err error) {
	if err := CheckURL(cfg.URL); err != nil {
		return nil, err
	}
	// The key leaves out the secret, so that waiting deliveries survive its rotation.
	e = &endpoint{key: storage.Hash(fmt.Append(nil, cfg.Slack, cfg.URL)), name: cfg.Name, url: cfg.URL, wake: make(chan struct{}, 1)}
	switch {
	case !cfg.Slack:
		e.signer, err = newSigner(cfg.Secret)
	case cfg.Secret != "":
		err = errors.New("a message to Slack is not signed: leave out the secret")
	}
	return e, err
}

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post makes one attempt at a delivery. If that fails, wait is the delay that the receiver asked for.
func (e *endpoint) post(ctx context.Context, d storage.Delivery) (wait time.Duration, err error) {
	req, err := e.request(ctx, d)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, withoutAddress(err)
	}
	defer resp.Body.Close()
	// Reading the body lets the connection be used again. It is not reported, since it may repeat the URL.
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	switch resp.StatusCode / 100 {
	case 2:
		return 0, nil
	case 3:
		return 0, fmt.Errorf("it answered with status %d, and redirects are not followed", resp.StatusCode)
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 31) // zero if there is none
	return time.Duration(seconds) * time.Second, fmt.Errorf("it answered with status %d", resp.StatusCode)
}

func (e *endpoint) request(ctx context.Context, d storage.Delivery) (*http.Request, error) {
	body, err := bodyOf(d, e.signer == nil)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return nil, withoutAddress(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "Paddock")
	if e.signer == nil {
		return req, nil
	}
	now := time.Now()
	signature, err := e.signer.Sign(d.ID, now, body)
	req.Header.Set(standardwebhooks.HeaderWebhookID, d.ID)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return req, err
}

// withoutAddress describes a failed request in words of its own, because the errors of
// net/http name the URL, and the errors that they wrap name the host.
func withoutAddress(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host's name could not be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its TLS certificate could not be verified")
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errors.New("it did not answer in time")
	}
	return errors.New("the connection ended without an HTTP response")
}
