package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/proto"
)

// A collector sends spans by OTLP over HTTP. It stands in for otlptracehttp, which
// imports gRPC and, through that, html/template. A program that can execute a template
// keeps every exported method of every type, which makes this one a quarter larger.
type collector struct {
	url     string
	headers http.Header
	client  *http.Client
}

// exporterSetting returns a variable of the exporter, preferring the one for traces.
func exporterSetting(name string) string {
	return cmp.Or(strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name)), strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}

// newCollector reads the standard variables. It warns of a value that it cannot use, and goes on without it.
func newCollector(warn func(variable string, err error)) (*collector, error) {
	endpoint, err := url.Parse(cmp.Or(exporterSetting("ENDPOINT"), "https://localhost:4318"))
	if err != nil {
		return nil, errors.New("the OTLP endpoint is not a valid URL")
	}
	if strings.TrimSpace(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")) == "" {
		endpoint = endpoint.JoinPath("v1", "traces")
	}
	if insecure := exporterSetting("INSECURE"); strings.EqualFold(insecure, "true") {
		endpoint.Scheme = "http"
	} else if insecure != "" {
		endpoint.Scheme = "https"
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, TLSClientConfig: tlsConfig(warn)}
	if config := transport.TLSClientConfig; endpoint.Scheme == "http" && (config.RootCAs != nil || config.Certificates != nil) {
		return nil, errors.New("an OTLP certificate is set, but traces would be sent without TLS: use an https endpoint without OTEL_EXPORTER_OTLP_INSECURE, or unset the certificate")
	}
	c := &collector{url: endpoint.String(), headers: http.Header{"User-Agent": {"Paddock"}}, client: &http.Client{Transport: transport, Timeout: 10 * time.Second}}
	if milliseconds, err := strconv.Atoi(exporterSetting("TIMEOUT")); err == nil {
		c.client.Timeout = time.Duration(milliseconds) * time.Millisecond
	} else if exporterSetting("TIMEOUT") != "" {
		warn("TIMEOUT", err)
	}
	for pair := range strings.FieldsFuncSeq(exporterSetting("HEADERS"), func(r rune) bool { return r == ',' }) {
		name, escaped, found := strings.Cut(pair, "=")
		if value, err := url.PathUnescape(escaped); found && err == nil && httpguts.ValidHeaderFieldName(strings.TrimSpace(name)) {
			c.headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		} else {
			warn("HEADERS", errors.New("write name=value,name=value, with % escaped as %25"))
		}
	}
	c.headers.Set("Content-Type", "application/x-protobuf")
	if exporterSetting("COMPRESSION") == "gzip" {
		c.headers.Set("Content-Encoding", "gzip")
	}
	return c, nil
}

func tlsConfig(warn func(variable string, err error)) *tls.Config {
	config := new(tls.Config)
	if file := exporterSetting("CERTIFICATE"); file != "" {
		roots := x509.NewCertPool()
		if data, err := os.ReadFile(file); roots.AppendCertsFromPEM(data) {
			config.RootCAs = roots
		} else {
			warn("CERTIFICATE", cmp.Or(err, errors.New("the file holds no certificate in PEM")))
		}
	}
	if file := exporterSetting("CLIENT_CERTIFICATE"); file != "" {
		if pair, err := tls.LoadX509KeyPair(file, exporterSetting("CLIENT_KEY")); err == nil {
			config.Certificates = []tls.Certificate{pair}
		} else {
			warn("CLIENT_CERTIFICATE", err)
		}
	}
	return config
}

func (*collector) Start(context.Context) error { return nil }

func (c *collector) Stop(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}

// UploadTraces sends spans, and tries again for up to a minute while the collector is busy.
func (c *collector) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// This message has the same encoding as an export request, whose package imports gRPC.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.headers.Get("Content-Encoding") == "gzip" {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(body) // it writes to memory
		_ = w.Close()
		body = packed.Bytes()
	}
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval = 5 * time.Second
	_, err = backoff.Retry(ctx, func() (any, error) { return nil, c.post(ctx, body) }, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

func (c *collector) post(ctx context.Context, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(err)
	}
	req.Header = c.headers.Clone()
	resp, err := c.client.Do(req)
	if os.IsTimeout(err) {
		return err
	} else if err != nil {
		return backoff.Permanent(err)
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, 1000)) // it only explains the status
	if resp.StatusCode/100 == 2 {
		// The answer is empty, or holds only an empty message, unless some spans were rejected.
		if len(answer) > 2 && resp.Header.Get("Content-Type") == "application/x-protobuf" {
			return backoff.Permanent(fmt.Errorf("the collector did not take every span as it was: %q", answer))
		}
		return nil
	}
	err = fmt.Errorf("the collector answered %s: %q", resp.Status, answer)
	busy := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	if !slices.Contains(busy, resp.StatusCode) {
		return backoff.Permanent(err)
	}
	if seconds, absent := strconv.Atoi(resp.Header.Get("Retry-After")); absent == nil {
		return errors.Join(err, backoff.RetryAfter(seconds))
	}
	return err
}
