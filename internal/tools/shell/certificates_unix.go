//go:build unix

package shell

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/executor/plan"
)

// certificateVariables name the certificate authorities that programs trust, as
// a file or as a list of folders.
const certificateVariables = `SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
	PIP_CERT HTTPLIB2_CA_CERTS GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO npm_config_cafile NPM_CONFIG_CAFILE
	AWS_CA_BUNDLE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH DENO_CERT PGSSLROOTCERT`

// maxBundle is far more than a bundle of every public authority takes.
const maxBundle = 16 << 20

// passCertificates passes on each certificate variable of Paddock's own
// environment, and shows the certificates that it names.
func (s *confined) passCertificates(env map[string]string) {
	passed := map[string]string{} // the variables often name the same bundle
	for name := range strings.FieldsSeq(certificateVariables) {
		var paths []string
		for _, p := range filepath.SplitList(os.Getenv(name)) {
			if _, done := passed[p]; !done && p != "" {
				passed[p] = s.showCertificates(plan.Resolve(p))
			}
			if passed[p] != "" {
				paths = append(paths, passed[p])
			}
		}
		if len(paths) > 0 {
			env[name] = strings.Join(paths, ":")
		}
	}
}

// showCertificates shows a bundle, or the certificates in a folder. It returns
// the path by which commands find them, or "" if they cannot.
func (s *confined) showCertificates(p string) string {
	if inside, ok := s.workspacePath(p); ok {
		return inside // the rules decide
	}
	found := s.showCertificate(p)
	list, _ := os.ReadDir(p)
	for _, item := range list {
		name := filepath.Join(p, item.Name())
		found = s.isShownLink(name) || s.showCertificate(name) || found
	}
	if !found {
		return ""
	}
	return p
}

// isShownLink reports whether a link and its target are both shown already. The system's
// folder has hundreds of such links, and resolving each would slow every start.
func (s *confined) isShownLink(name string) bool {
	target, err := os.Readlink(name)
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(name), target)
	}
	return err == nil && s.host.Shows(name) && s.host.Shows(target)
}

// showCertificate shows a file that holds certificates. Keys are often kept
// beside certificates, or in the same file, and such a file stays hidden.
func (s *confined) showCertificate(p string) bool {
	if source := plan.Resolve(p); s.host.Shows(source) {
		return s.host.Shows(p) || s.host.Show(p)
	}
	data := readBundle(p)
	return bytes.Contains(data, []byte("CERTIFICATE-----")) && !bytes.Contains(data, []byte("PRIVATE KEY")) && s.host.Show(p)
}

// readBundle returns a file's content, or nothing if it cannot be a bundle.
func readBundle(p string) []byte {
	if info, err := os.Stat(p); err != nil || !info.Mode().IsRegular() || info.Size() > maxBundle {
		return nil
	}
	data, _ := os.ReadFile(p)
	return data
}
