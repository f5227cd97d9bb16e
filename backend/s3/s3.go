// Package s3 keeps an agent's files in a bucket of Amazon S3 or of a service
// that speaks its protocol.
//
// A file is the object of the same name, so other tools can share the bucket.
// Writes are conditional: if someone else has changed an object since it was
// read, the write fails with [backend.ErrConflict] and their change stays.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/internal/fsname"
)

// Options say how to reach a bucket. The zero value reads every setting from the
// environment.
type Options struct {
	// Endpoint is the service's URL. It defaults to AWS_ENDPOINT_URL_S3, then
	// AWS_ENDPOINT_URL, then Amazon's.
	Endpoint string
	// Region defaults to AWS_REGION, then AWS_DEFAULT_REGION, then what the service says.
	Region string
	// The keys default to AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and
	// AWS_SESSION_TOKEN, then a role that the environment names, then the AWS
	// profile. An EC2 instance's role is used only if AWS_EC2_METADATA_DISABLED is "false".
	AccessKeyID, SecretAccessKey, SessionToken string
}

// New returns the backend for a location such as "s3://bucket/prefix". It
// makes no request, and the bucket must exist by the time it is used.
func New(location string, opts Options) (backend.Backend, error) {
	rest, ok := strings.CutPrefix(location, "s3://")
	name, prefix, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	if !ok || s3utils.CheckValidBucketName(name) != nil || prefix != "" && (prefix == "." || strings.Contains(prefix, `\`) || !fsname.Valid(prefix)) {
		return nil, errors.New("an S3 location must look like s3://bucket or s3://bucket/prefix, with no credentials and no empty, . or .. part")
	}
	if prefix != "" {
		prefix += "/"
	}
	client, err := newClient(opts)
	if err != nil {
		return nil, err
	}
	return &bucket{client: minio.Core{Client: client}, name: name, prefix: prefix}, nil
}

type bucket struct {
	client minio.Core
	name   string
	prefix string // empty, or with a trailing slash
}

func (b *bucket) String() string { return "s3" }

// Namespace returns the bucket and the prefix, which identify the files for
// locking.
func (b *bucket) Namespace() string { return strings.TrimSuffix(b.name+"/"+b.prefix, "/") }

func (b *bucket) Open(context.Context, backend.Session) (backend.FS, error) {
	return &tree{bucket: b}, nil
}

func newClient(opts Options) (*minio.Client, error) {
	endpoint, err := url.Parse(cmp.Or(opts.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint (AWS_ENDPOINT_URL) must look like https://host or http://host:port, with no path or credentials")
	}
	keys, err := findKeys(opts)
	if err != nil {
		return nil, err
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = listConcurrency
	return minio.New(endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     secure,
		Region:     cmp.Or(opts.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		Transport:  conditional{transport},
		MaxRetries: 4,
	})
}

// findKeys picks one source of credentials. A chain of sources would hide why
// the intended one failed, and would continue with another identity or
// anonymously.
func findKeys(opts Options) (*credentials.Credentials, error) {
	if opts.AccessKeyID == "" && opts.SecretAccessKey == "" {
		opts.AccessKeyID, opts.SecretAccessKey = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
		opts.SessionToken = os.Getenv("AWS_SESSION_TOKEN")
	}
	role := cmp.Or(os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"))
	switch {
	case (opts.AccessKeyID == "") != (opts.SecretAccessKey == ""):
		return nil, errors.New("only half of an S3 key is set: set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case opts.AccessKeyID != "":
		return credentials.NewStaticV4(opts.AccessKeyID, opts.SecretAccessKey, opts.SessionToken), nil
	case role != "" || strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "false"):
		return credentials.NewIAM(""), nil
	}
	return credentials.New(&profile{}), nil
}

// profile reads the AWS profile, which is the last source to be tried. Its
// errors say how to set credentials.
type profile struct{ credentials.FileAWSCredentials }

func (p *profile) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	const advice = "no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	value, err := p.FileAWSCredentials.RetrieveWithCredContext(cc)
	// The cause is not wrapped, so that a missing profile is not mistaken for a
	// missing object.
	switch {
	case errors.Is(err, os.ErrNotExist), err == nil && value.AccessKeyID == "":
		return value, errors.New(advice)
	case err != nil:
		return value, fmt.Errorf("%s (the profile failed: %s)", advice, err.Error())
	}
	return value, nil
}

// ifMatch is the context key of the ETag that a DELETE depends on.
type ifMatch struct{}

// conditional adds If-Match to a DELETE, for which the client has no option.
type conditional struct{ http.RoundTripper }

func (c conditional) RoundTrip(req *http.Request) (*http.Response, error) {
	if etag, ok := req.Context().Value(ifMatch{}).(string); ok && req.Method == http.MethodDelete {
		req = req.Clone(req.Context())
		req.Header.Set("If-Match", `"`+etag+`"`)
	}
	return c.RoundTripper.RoundTrip(req)
}
