// Package signin identifies a server's users by their OpenID Connect ID tokens.
package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server"
)

const (
	// issuerTimeout limits each request to the issuer.
	issuerTimeout = 15 * time.Second
	// After issuerBurst requests, the issuer gets one in each issuerInterval.
	issuerBurst, issuerInterval = 10, 10 * time.Second
)

// A limitedTransport refuses requests beyond a rate. go-oidc fetches the issuer's keys
// again for every token that they do not verify, and anyone can send such a token.
type limitedTransport struct{ limit *rate.Limiter }

func (t limitedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.limit.Allow() {
		return nil, errors.New("the issuer has been asked too often, and its last keys do not verify the token")
	}
	return http.DefaultTransport.RoundTrip(r)
}

// A Verifier checks the tokens of one issuer.
type Verifier struct {
	cfg    config.OIDC
	tokens *oidc.IDTokenVerifier
	logger *slog.Logger
	warned sync.Map // the warnings that have been logged
}

// Discover reads the issuer's description, and returns a verifier of its tokens.
func Discover(ctx context.Context, cfg config.OIDC, logger *slog.Logger) (*Verifier, error) {
	client := &http.Client{Timeout: issuerTimeout, Transport: limitedTransport{rate.NewLimiter(rate.Every(issuerInterval), issuerBurst)}}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), cfg.Issuer)
	if err != nil {
		return nil, fmt.Errorf("server.oidc.issuer: discovery at %s failed: %.500s; check the URL, and that this machine can reach it", cfg.Issuer, err.Error())
	}
	return &Verifier{cfg: cfg, tokens: provider.Verifier(&oidc.Config{ClientID: cfg.Audience}), logger: logger}, nil
}

// Authenticate implements [server.Config.Authenticate].
func (v *Verifier) Authenticate(r *http.Request) (server.User, error) {
	scheme, raw, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return server.User{}, errors.New("the request has no bearer token")
	}
	token, err := v.tokens.Verify(r.Context(), strings.TrimSpace(raw))
	var claims map[string]any
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		v.logger.Debug("a token was refused", "error", err) // anyone can cause this, so it must not fill the log
		return server.User{}, err
	}
	name, err := v.nameIn(claims)
	if err != nil {
		v.warnOnce("a valid token was refused: "+err.Error(), token.Subject)
		return server.User{}, err
	}
	if v.omitsGroups(claims) {
		v.warnOnce("the issuer left out a long list of groups, so the user has none: have it send only the groups that are assigned to this application", token.Subject)
	}
	display, _ := claims["name"].(string)
	return server.User{Name: name, DisplayName: display, Groups: groupsIn(claims[v.cfg.GroupsClaim])}, nil
}

func (v *Verifier) nameIn(claims map[string]any) (string, error) {
	name, _ := claims[v.cfg.UserClaim].(string)
	if name == "" || len(name) > storage.MaxID || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("its claim %q is not a name of 1 to %d bytes; check server.oidc.user_claim", v.cfg.UserClaim, storage.MaxID)
	}
	// Many issuers let a user type any address. Some send the flag as a string.
	if verified := claims["email_verified"]; v.cfg.UserClaim == "email" && verified != true && verified != "true" {
		return "", errors.New("the issuer does not say that its email address is verified; verify the address, or use user_claim: sub")
	}
	return name, nil
}

// omitsGroups reports whether a token says that its groups are to be fetched from
// elsewhere, as Entra ID's do for a user who has many.
func (v *Verifier) omitsGroups(claims map[string]any) bool {
	elsewhere, _ := claims["_claim_names"].(map[string]any)
	return claims[v.cfg.GroupsClaim] == nil && (elsewhere[v.cfg.GroupsClaim] != nil || claims["hasgroups"] != nil)
}

// groupsIn reads a list of groups. Some issuers send a single group without a list.
func groupsIn(claim any) policy.Groups {
	list, isList := claim.([]any)
	if !isList {
		list = []any{claim}
	}
	names := make([]string, len(list))
	for i, item := range list {
		names[i], _ = item.(string) // GroupsOf ignores an empty name
	}
	return policy.GroupsOf(names...)
}

func (v *Verifier) warnOnce(warning, subject string) {
	if _, logged := v.warned.LoadOrStore([2]string{warning, subject}, nil); !logged {
		v.logger.Warn(warning, "subject", subject)
	}
}
