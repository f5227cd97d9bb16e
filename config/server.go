package config

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/policy"
)

// Server holds the settings of the server section. Zero means the server's default.
type Server struct {
	Keys         []Key
	CORSOrigins  []string
	AllowedHosts []string
	MaxBody      int64
	MaxRuns      int
	Retention    time.Duration
	// OIDC is nil unless the server accepts ID tokens.
	OIDC *OIDC
}

// A Key authenticates a user. Either Secret or SHA256 is set.
type Key struct {
	User   string
	Secret string
	// SHA256 is the hash of the secret, in lower-case hexadecimal.
	SHA256   string
	Reviewer bool
	Groups   policy.Groups
}

// Server returns the server section, with its keys read from the environment.
// An unset variable is an [*Error].
func (f *File) Server() (Server, error) {
	s := f.doc.Server
	public := Server{
		CORSOrigins: s.CORSOrigins, AllowedHosts: s.AllowedHosts, OIDC: s.OIDC.public(),
		MaxBody: int64(s.MaxBody), MaxRuns: s.MaxRuns, Retention: time.Duration(s.Retention),
	}
	for i, k := range s.Keys {
		secret := os.Getenv(k.KeyEnv)
		if k.KeyEnv != "" && secret == "" {
			return Server{}, f.errorAt(item("server.keys", i)+".key_env", "%s has no key: set %s", k.User, k.KeyEnv)
		}
		public.Keys = append(public.Keys, Key{k.User, secret, strings.ToLower(k.KeySHA256), k.Reviewer, policy.GroupsOf(k.Groups...)})
	}
	return public, nil
}

func (v *validator) server() {
	v.oidc()
	for i, k := range v.doc.Server.Keys {
		place := item("server.keys", i)
		sum, err := hex.DecodeString(k.KeySHA256)
		switch {
		case k.User == "":
			v.fail(place, "the key needs a user: add user: NAME")
		case count(k.KeyEnv != "", k.KeySHA256 != "") != 1:
			v.fail(place, "give either key_env, a variable that holds the key, or key_sha256, its hash")
		case k.KeySHA256 != "" && (err != nil || len(sum) != sha256.Size):
			v.fail(place+".key_sha256", `this is not 64 hexadecimal digits: get them with printf %%s "$KEY" | sha256sum`)
		}
		v.variable(place+".key_env", k.KeyEnv)
	}
}
