package server

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	threadlog "github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
)

// A User is the authenticated sender of a request.
type User struct {
	// Name identifies the owner of threads and per-user files, and appears in the audit log.
	// It cannot be "operator", which the audit log uses for the empty name.
	Name string
	// DisplayName, if set, is what the web UI calls the user. It identifies nothing.
	DisplayName string
	// Reviewer lets the user see and answer other users' paused threads.
	Reviewer bool
	// Groups are the user's groups, which a rule may name as its approvers.
	Groups policy.Groups
}

const operator = threadlog.Operator

// actor returns the name for the audit log. The operator's Name is empty, so
// that their threads and files are those of the command line.
func (u User) actor() string { return cmp.Or(u.Name, operator) }

// A Key is an API key. A user may have several.
type Key struct {
	// Secret is the key that the client sends. SHA256 is its digest in hexadecimal. Set
	// exactly one of them.
	Secret, SHA256 string
	// User is the user's name. Empty means the operator, who owns the threads
	// that were made without a user.
	User string
	// Reviewer and Groups are as in [User].
	Reviewer bool
	Groups   policy.Groups
}

// A guard authenticates requests, and checks their host and origin.
type guard struct {
	// users is keyed by digest, so that lookup timing reveals nothing about a secret.
	users        map[[sha256.Size]byte]User
	authenticate func(*http.Request) (User, error)
	hosts        []string
	origins      []string
	sameSite     *http.CrossOriginProtection
}

func newGuard(cfg Config) (*guard, error) {
	g := &guard{users: map[[sha256.Size]byte]User{}, authenticate: cfg.Authenticate, sameSite: http.NewCrossOriginProtection()}
	for i, key := range cfg.Keys {
		digest := sha256.Sum256([]byte(strings.TrimSpace(key.Secret)))
		given, err := hex.DecodeString(key.SHA256)
		switch {
		case (strings.TrimSpace(key.Secret) == "") == (key.SHA256 == ""):
			return nil, fmt.Errorf("key %d needs either a secret or its SHA-256", i+1)
		case key.SHA256 != "" && (err != nil || len(given) != sha256.Size):
			return nil, fmt.Errorf("key %d: a SHA-256 is 64 hexadecimal digits", i+1)
		case key.User == operator:
			return nil, fmt.Errorf("key %d: the audit log reserves the name %q for whoever runs the server: give this user another name", i+1, operator)
		}
		copy(digest[:], given)
		if _, taken := g.users[digest]; taken {
			return nil, fmt.Errorf("key %d is the same as an earlier one: give each user a key of their own", i+1)
		}
		g.users[digest] = User{Name: key.User, Reviewer: key.Reviewer, Groups: key.Groups}
	}
	for _, origin := range cfg.Origins {
		origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
		if origin == "*" && len(cfg.Keys) == 0 {
			return nil, errors.New(`the origin "*" would let any web site use this server: set a key, or name the origins`)
		} else if origin != "*" && g.sameSite.AddTrustedOrigin(origin) != nil {
			return nil, fmt.Errorf("%q is not an origin: give a scheme and a host, as in https://app.example.com", origin)
		}
		g.origins = append(g.origins, origin)
	}
	for _, host := range cfg.Hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	return g, nil
}

func (g *guard) keyless() bool { return len(g.users) == 0 && g.authenticate == nil }

// hasKey reports whether a user has a key.
func (g *guard) hasKey(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(g.users)), func(user User) bool { return user.Name == name })
}

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// checkLocal restricts a server without keys to requests from this machine. It checks the
// Host header too, because a web site can point its own name at the loopback address.
func (g *guard) checkLocal(r *http.Request) error {
	if !g.keyless() {
		return nil
	}
	// A peer with no IP address is on a Unix socket.
	if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && !peer.Addr().Unmap().IsLoopback() {
		return errorOf(http.StatusForbidden, "this server has no key, so it answers only its own machine: start it with PADDOCK_API_KEY set")
	}
	host := hostName(r.Host)
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() || host == "localhost" || slices.Contains(g.hosts, host) {
		return nil
	}
	return errorOf(http.StatusForbidden,
		"this server has no key, so it does not answer to the name %.100q: use localhost, list the name under server.allowed_hosts, or set PADDOCK_API_KEY", host)
}

// allowOrigin adds the CORS headers for a listed origin, and reports whether it has answered a preflight.
func (g *guard) allowOrigin(w http.ResponseWriter, r *http.Request) (answered bool) {
	origin, header := r.Header.Get("Origin"), w.Header()
	if len(g.origins) > 0 {
		header.Add("Vary", "Origin")
	}
	listed := slices.Contains(g.origins, origin)
	allowed := origin != "" && (listed || slices.Contains(g.origins, "*"))
	if allowed {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Expose-Headers", "Content-Location, Location, Retry-After, X-Pagination-Next, X-Pagination-Total")
		if listed {
			header.Set("Access-Control-Allow-Credentials", "true")
		}
	}
	switch {
	case r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "":
		return false
	case allowed:
		header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		header.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	default:
		writeJSON(w, http.StatusForbidden, map[string]string{"detail": errCrossSite.Error()})
	}
	return true
}

var (
	errCrossSite error = &statusError{http.StatusForbidden, "pages of other web sites may not call this server: list this one's origin under server.cors_origins"}
	errNoUser    error = &statusError{http.StatusUnauthorized, "this server needs a valid key: send it in the header X-Api-Key"}
)

// userForKey returns the user whose key a request carries. It tries both headers, since
// the SDKs fill in X-Api-Key from the environment, possibly with another service's key.
func (g *guard) userForKey(r *http.Request) (_ User, found bool) {
	secrets := []string{r.Header.Get("X-Api-Key")}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		secrets = append(secrets, strings.TrimSpace(token))
	}
	for _, secret := range secrets {
		if user, known := g.users[sha256.Sum256([]byte(secret))]; known && secret != "" {
			return user, true
		}
	}
	return User{}, false
}

// identify returns the user who sent a request, or an error if the request is not allowed.
func (g *guard) identify(r *http.Request) (User, error) {
	user, hasKey := g.userForKey(r)

	// Reads are checked like writes: a GET can cancel a run, and reveals whether a thread exists.
	asWrite := &http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: r.Header}
	anyOrigin := slices.Contains(g.origins, "*")
	switch crossSite := g.sameSite.Check(asWrite) != nil; {
	case crossSite && !anyOrigin:
		return User{}, errCrossSite
	case hasKey || g.keyless():
		return user, nil
	case crossSite || g.authenticate == nil: // "*" applies only to keys, since browsers send cookies automatically
		return User{}, errNoUser
	}
	user, err := g.authenticate(r)
	if err != nil || user.actor() == operator {
		return User{}, errNoUser
	}
	return user, nil
}
