// Package web implements the web_fetch tool. Its requests go through the same
// proxy as those of commands, which judges and audits each one.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/args"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/tool"
)

const (
	maxURL       = 8 << 10
	maxRedirects = 10
	// maxTime limits all the requests of one call together.
	maxTime = 30 * time.Second
)

type fetchArgs struct {
	URL string `json:"url"`
}

// fetch is the web_fetch tool.
type fetch struct {
	hosts   shell.HostPolicy
	mayAsk  bool
	timeout time.Duration
	decoder *args.Decoder[fetchArgs]
}

// Offered reports whether an agent with this sandbox, which may be nil, has web_fetch.
func Offered(cfg *sandbox.Config) bool {
	return cfg != nil && (cfg.AskHosts || len(cfg.Network)+len(cfg.Routes) > 0)
}

// New returns the web_fetch tool, which is a [call.ArgPolicy].
func New(cfg sandbox.Config) (tool.Tool, error) {
	f := &fetch{mayAsk: cfg.AskHosts, timeout: maxTime}
	if cfg.Timeout > 0 {
		f.timeout = min(f.timeout, cfg.Timeout)
	}
	var err error
	if f.hosts, err = shell.NewHostPolicy(cfg); err != nil {
		return nil, err
	}
	f.decoder, err = args.For[fetchArgs](args.Options{})
	return f, err
}

func (f *fetch) Spec() tool.Spec {
	description := "Read a web page as Markdown."
	if f.mayAsk {
		description += " A new host waits for approval."
	}
	return tool.Spec{Name: tools.WebFetch, Description: description, Schema: f.decoder.Schema, ReadOnly: true}
}

// JudgeArgs decides a call that needs approval for its host.
func (f *fetch) JudgeArgs(raw json.RawMessage) (policy.Verdict, bool) {
	if _, asked, err := f.parse(raw); err == nil && len(asked) > 0 {
		return f.hosts.Judge(tools.WebFetch, asked), true
	}
	return policy.Verdict{}, false
}

// parse returns a call's URL, and its host if a person must approve that.
func (f *fetch) parse(raw json.RawMessage) (u *url.URL, asked egress.Hosts, err error) {
	in, err := f.decoder.Decode(raw)
	if err != nil {
		return nil, nil, err
	}
	if u, err = resolve(new(url.URL), in.URL); err != nil {
		return nil, nil, fmt.Errorf("url %w", err)
	}
	if !f.mayAsk || f.hosts.Listed().AllowsURL(u.Scheme, u.Host) {
		return u, nil, nil
	}
	entry := u.Host
	if u.Port() == "" && u.Scheme == "https" {
		entry = net.JoinHostPort(u.Hostname(), "443")
	} else if u.Port() == "" {
		entry = u.Hostname() // both ports, since most sites redirect to https
	}
	asked, err = egress.ParseAsked([]string{entry})
	return u, asked, err
}

// resolve returns the URL that a reference names, with its host in ASCII. Its errors lack a subject.
func resolve(base *url.URL, reference string) (*url.URL, error) {
	u, err := base.Parse(strings.TrimSpace(reference))
	switch {
	case len(reference) > maxURL:
		return nil, fmt.Errorf("is longer than %d bytes", maxURL)
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return nil, errors.New("is not a web address, such as https://example.com/page")
	case u.User != nil:
		return nil, errors.New("holds a user name or password: the operator can give a host its credentials in sandbox.network")
	}
	if name, err := idna.Lookup.ToASCII(u.Hostname()); err == nil {
		u.Host = strings.Replace(u.Host, u.Hostname(), name, 1)
	}
	u.Fragment, u.RawQuery = "", strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

func (f *fetch) Call(ctx context.Context, raw json.RawMessage) ([]llm.Part, error) {
	u, asked, err := f.parse(raw)
	if err != nil {
		return nil, err
	}
	running, view := call.From(ctx), gate.ViewFrom(ctx)
	if running == nil || view == nil {
		return nil, errors.New("web_fetch works only inside a run")
	}
	if verdict := f.hosts.Judge(tools.WebFetch, asked); verdict.Mode == policy.Deny {
		return nil, fmt.Errorf("the host is refused by %s", verdict.Rule)
	}
	hosts := slices.Concat(f.hosts.Listed(), asked)
	proxy := egress.NewProxy(hosts, nil, running.Connecting)
	defer proxy.CloseIdle()
	page, err := f.follow(ctx, proxy, hosts, view.Masker(), u)
	if err != nil {
		return nil, err
	}
	text, err := page.render(ctx, view.Masker())
	if err != nil {
		return nil, err
	}
	return []llm.Part{llm.Text(text)}, nil
}

// follow requests a URL and those that it redirects to. Each request is made
// afresh, so that no header passes from one host to the next.
func (f *fetch) follow(ctx context.Context, proxy *egress.Proxy, hosts egress.Hosts, masker *mask.Masker, u *url.URL) (*page, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("the page did not arrive within %v", f.timeout))
	defer cancel()
	for redirects := range maxRedirects + 1 {
		p, err := get(ctx, proxy, u)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err != nil:
			return nil, f.explain(err, u, hosts, redirects > 0)
		case p.location == "":
			return p, nil
		}
		if u, err = resolve(u, p.location); err != nil {
			return nil, fmt.Errorf("the page redirects to something that %w", err)
		}
		if !strings.EqualFold(u.Host, p.url.Host) && masker.Contains([]byte(p.location)) { // a server can repeat a route's header
			return nil, errors.New("the page redirects to another host with a secret value in the address, so the redirect was not followed")
		}
	}
	return nil, fmt.Errorf("the page redirects more than %d times", maxRedirects)
}

// explain says what the model can do about a request that failed.
func (f *fetch) explain(err error, u *url.URL, hosts egress.Hosts, redirected bool) error {
	switch {
	case !egress.IsRefusal(err) || hosts.AllowsURL(u.Scheme, u.Host):
	case f.mayAsk:
		err = fmt.Errorf("%w. To ask for that host, call web_fetch with its address", err)
	default:
		err = fmt.Errorf("%w. The listed hosts are: %s", err, hosts)
	}
	if redirected { // the audit log has no query
		return &call.QuotingError{Reason: "after a redirect, " + err.Error(), Quote: fmt.Sprintf(". The redirect was to %q", u)}
	}
	return err
}

func get(ctx context.Context, proxy *egress.Proxy, u *url.URL) (*page, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "Paddock")
	req.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	req.Header.Set("Accept-Encoding", "gzip")
	resp, err := proxy.RoundTrip(req)
	if err != nil {
		if len(err.Error()) > maxQuote { // it quotes a malformed answer
			err = errors.New("the server's answer is not HTTP")
		}
		return nil, err
	}
	defer resp.Body.Close()
	return readPage(u, resp)
}
