package config

import (
	"cmp"
	"net/netip"
	"net/url"
)

// OIDC says which ID tokens a server accepts, and how they name a user.
type OIDC struct {
	Issuer, Audience       string
	UserClaim, GroupsClaim string
}

type oidcSection struct {
	Issuer      string `yaml:"issuer" doc:"The issuer's URL, exactly as its tokens give it."`
	Audience    string `yaml:"audience" doc:"The client id that tokens must be issued to."`
	UserClaim   string `yaml:"user_claim" doc:"The claim that names the user. Default: sub."`
	GroupsClaim string `yaml:"groups_claim" doc:"The claim that lists the user's groups. Default: groups."`
}

func (s *oidcSection) public() *OIDC {
	if s == nil {
		return nil
	}
	return &OIDC{s.Issuer, s.Audience, cmp.Or(s.UserClaim, "sub"), cmp.Or(s.GroupsClaim, "groups")}
}

func (v *validator) oidc() {
	s := v.doc.Server.OIDC
	if s == nil {
		return
	}
	// Whoever can change the issuer's keys in transit can sign in as anyone.
	if issuer, err := url.Parse(s.Issuer); err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())) {
		v.fail("server.oidc.issuer", "give the issuer's URL, which must start with https:// unless it is on this machine")
	}
	if s.Audience == "" {
		v.fail("server.oidc.audience", "give the client id that tokens are issued to, so that another application's tokens are refused")
	}
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
