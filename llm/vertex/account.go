package vertex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/paddock/paddock/internal/provider"
)

const (
	scope        = "https://www.googleapis.com/auth/cloud-platform"
	tokenTimeout = 30 * time.Second
	signIn       = `run "gcloud auth application-default login", or set GOOGLE_APPLICATION_CREDENTIALS to a file of credentials`
)

// An account is who makes the requests, and in which project.
type account struct {
	tokens       oauth2.TokenSource
	project      string
	quotaProject string // which is billed for a person's own credentials
}

func (cfg Config) findAccount() (*account, error) {
	a := &account{
		tokens:       oauth2.StaticTokenSource(&oauth2.Token{AccessToken: cfg.AccessToken}),
		project:      cfg.Project,
		quotaProject: os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"),
	}
	if cfg.AccessToken == "" && !provider.HasHeader(cfg.Headers, "Authorization") {
		// The library keeps this context for every later token, so it must never end.
		ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout})
		credentials, err := google.FindDefaultCredentials(ctx, scope)
		if err != nil {
			return nil, &provider.SetupError{Problem: "no Google Cloud credentials; " + signIn, Err: err}
		}
		a.tokens = credentials.TokenSource
		a.quotaProject = cmp.Or(a.quotaProject, gjson.GetBytes(credentials.JSON, "quota_project_id").Str)
		a.project = cmp.Or(a.project, credentials.ProjectID, a.quotaProject)
	}
	switch {
	case a.project == "":
		return nil, &provider.SetupError{Problem: "no Google Cloud project; set GOOGLE_CLOUD_PROJECT"}
	case url.PathEscape(a.project) != a.project || strings.HasPrefix(a.project, "."):
		return nil, &provider.SetupError{Problem: fmt.Sprintf("%q is not the ID of a project; check GOOGLE_CLOUD_PROJECT", a.project)}
	}
	return a, nil
}

// token returns an access token. The library keeps one until shortly before it expires.
func (a *account) token(ctx context.Context) (string, error) {
	fetch := provider.Lazy[*oauth2.Token]{Find: a.tokens.Token} // which takes no context of its own
	token, err := fetch.Get(ctx)
	switch {
	case err == nil:
		return token.AccessToken, nil
	case ctx.Err() != nil:
		return "", err
	case temporary(err):
		// The error is not wrapped, because it says nothing about the model's own server.
		return "", errors.New("getting an access token: " + err.Error())
	}
	return "", &provider.SetupError{Problem: "the Google Cloud credentials give no access token; " + signIn, Err: err}
}

// temporary reports whether the token server failed or was out of reach, and so did not judge the credentials.
func temporary(err error) bool {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return refusal.Response.StatusCode >= http.StatusInternalServerError || refusal.Response.StatusCode == http.StatusTooManyRequests
	}
	_, network := errors.AsType[*url.Error](err)
	return network || strings.Contains(err.Error(), `: Post "`) // most kinds of credential keep only the text of a url.Error
}
