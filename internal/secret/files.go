package secret

import (
	"path"
	"slices"
	"strings"
)

// LooksSecret reports whether a slash-separated path is named like a file of credentials.
func LooksSecret(name string) bool {
	name = strings.ToLower(name)
	base := path.Base(name)
	switch path.Ext(base) {
	case ".example", ".sample", ".template", ".dist", ".pub", ".md":
		return false
	case ".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".tfstate":
		return true
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(base, prefix) }
	hasSuffix := func(suffix string) bool { return strings.HasSuffix("/"+name, "/"+suffix) }
	return slices.ContainsFunc([]string{".env.", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}, hasPrefix) ||
		slices.ContainsFunc([]string{
			".envrc", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials",
			"credentials", "credentials.json", "service-account.json", "secrets.json", "secrets.yaml",
			"secrets.yml", "secrets.toml", "kubeconfig", ".kube/config", ".docker/config.json",
		}, hasSuffix)
}
