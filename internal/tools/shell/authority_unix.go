//go:build unix

package shell

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

const (
	bundleName = "authorities.pem"
	// bundleVariables always name the bundle. A program prefers one of
	// narrowerVariables if that is set, so it must then name the bundle too.
	bundleVariables   = `SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO`
	narrowerVariables = `NIX_SSL_CERT_FILE PIP_CERT HTTPLIB2_CA_CERTS npm_config_cafile NPM_CONFIG_CAFILE AWS_CA_BUNDLE DENO_CERT`
	// systemBundles are where systems keep their authorities.
	systemBundles = `/etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem`
)

// setUpAuthority makes the authority with which the proxy ends TLS for routes,
// and has commands trust it. Most variables replace a program's own list, so
// the bundle also holds the system's authorities and those that they named before.
func (s *confined) setUpAuthority() (err error) {
	if len(s.cfg.Routes) == 0 {
		return nil
	}
	if s.authority, err = egress.NewAuthority(); err != nil {
		return fmt.Errorf("making the proxy's certificate authority: %w", err)
	}
	s.trustEnv = map[string]string{}
	sources, always := strings.Fields(systemBundles), strings.Fields(bundleVariables)
	for _, name := range slices.Concat(always, strings.Fields(narrowerVariables)) {
		own := s.hostFile(s.cfg.Env[name])
		if slices.Contains(always, name) || s.env[name] != "" || s.cfg.Env[name] != "" {
			s.trustEnv[name], sources = path.Join(plan.Private, bundleName), append(sources, os.Getenv(name), own)
		}
	}
	bundle := append(s.authority.PEM(), certificatesIn(sources)...)
	s.trustFiles = []executor.File{{Name: bundleName, Text: string(bundle), Verbatim: true}}
	return nil
}

// hostFile returns the host's path of a file that commands find at p, or "".
func (s *confined) hostFile(p string) string {
	p = path.Clean(p)
	if _, mounted := s.workspacePath(p); mounted || s.host.Shows(p) {
		return p
	}
	if m := mountOf(s.mounts, p); m.HostDir != "" && path.IsAbs(p) {
		return executor.Rebase(p, m.Path, m.HostDir)
	}
	return ""
}

// certificatesIn returns each certificate in some files once, and nothing else of them.
func certificatesIn(files []string) []byte {
	var bundle bytes.Buffer
	seen := map[string]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(files))) {
		for block, rest := pem.Decode(readBundle(name)); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle.Write(pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}))
			}
		}
	}
	return bundle.Bytes()
}
