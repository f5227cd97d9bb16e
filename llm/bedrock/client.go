package bedrock

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/paddock/paddock/internal/provider"
)

// loadTimeout limits the reading of AWS's settings, which may ask the instance about itself.
const loadTimeout = 30 * time.Second

// A client sends requests to the endpoint that AWS's settings give, with their credentials.
type client struct {
	endpoint provider.Lazy[*provider.Endpoint]
}

func newClient(cfg Config) *client {
	return &client{provider.Lazy[*provider.Endpoint]{Find: cfg.findEndpoint}}
}

func (c *client) Post(ctx context.Context, body []byte) (*http.Response, error) {
	endpoint, err := c.endpoint.Get(ctx)
	if err != nil {
		return nil, err
	}
	res, err := endpoint.Post(ctx, body)
	if provider.Denied(res, err) {
		c.endpoint.Forget() // the user may renew the credentials in a file that has been read
	}
	return res, err
}

func (cfg Config) findEndpoint() (*provider.Endpoint, error) {
	endpoint := &provider.Endpoint{
		BaseURL: cfg.BaseURL,
		Path:    "model/" + url.QueryEscape(cfg.Model) + "/converse-stream", // PathEscape would leave colons, unlike AWS's SDKs
		Key:     cfg.APIKey, Headers: cfg.Headers, Client: cfg.HTTPClient,
	}
	signs := cfg.APIKey == "" && !provider.HasHeader(cfg.Headers, "Authorization")
	if !signs && cfg.BaseURL != "" {
		return endpoint, nil
	}

	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	resource, _ := arn.Parse(cfg.Model) // a plain ID has no region
	settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(cmp.Or(cfg.Region, resource.Region)), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, &provider.SetupError{Problem: "AWS's settings cannot be read; check AWS_PROFILE and ~/.aws/config", Err: err}
	}
	switch region := settings.Region; {
	case region == "":
		return nil, &provider.SetupError{Problem: "no AWS region; set AWS_REGION, or give the AWS profile a region"}
	case !provider.IsRegion(region):
		return nil, &provider.SetupError{Problem: fmt.Sprintf("%q is not an AWS region; set AWS_REGION to one such as us-east-1", region)}
	}
	if endpoint.BaseURL == "" {
		endpoint.BaseURL = baseURL(ctx, settings)
	}
	if signs {
		endpoint.Sign = signer(settings)
	}
	return endpoint, nil
}

// baseURL chooses an endpoint as AWS's SDKs do. The environment comes before the profile,
// and in each an endpoint for this service comes before one for all services.
func baseURL(ctx context.Context, settings aws.Config) string {
	var env config.EnvConfig
	var profile config.SharedConfig
	for _, source := range settings.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			env = source
		case config.SharedConfig:
			profile = source
		}
	}
	const service = "Bedrock Runtime"
	inEnv, _, _ := env.GetServiceBaseEndpoint(ctx, service) // neither lookup can fail
	inProfile, _, _ := profile.GetServiceBaseEndpoint(ctx, service)
	configured := cmp.Or(inEnv, env.BaseEndpoint, inProfile, profile.BaseEndpoint)
	if configured != "" && !aws.ToBool(cmp.Or(env.IgnoreConfiguredEndpoints, profile.IgnoreConfiguredEndpoints)) {
		return configured
	}

	host, domain := "bedrock-runtime", "amazonaws.com"
	if cmp.Or(env.UseFIPSEndpoint, profile.UseFIPSEndpoint) == aws.FIPSEndpointStateEnabled {
		host += "-fips"
	}
	if strings.HasPrefix(settings.Region, "cn-") {
		domain = "amazonaws.com.cn"
	} else if strings.HasPrefix(settings.Region, "eusc-") {
		domain = "amazonaws.eu"
	}
	return "https://" + host + "." + settings.Region + "." + domain
}

// signer returns a function that adds Signature Version 4 to a request. The library
// keeps the credentials, and renews them before they expire.
func signer(settings aws.Config) func(*http.Request, []byte) error {
	signer := v4.NewSigner()
	return func(req *http.Request, body []byte) error {
		credentials, err := settings.Credentials.Retrieve(req.Context())
		if err != nil {
			return &provider.SetupError{
				Problem: "no AWS credentials; sign in with the aws command, or set AWS_PROFILE, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or " + keyVariable,
				Err:     err,
			}
		}
		hash := sha256.Sum256(body)
		return signer.SignHTTP(req.Context(), credentials, req, hex.EncodeToString(hash[:]), "bedrock", settings.Region, time.Now())
	}
}
