package providertest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// IsolateClouds hides the machine's own AWS and Google settings until the test ends,
// and returns the empty home folder that replaces the user's. Both clouds' libraries fall
// back on a metadata service, so it points them at a local one that has nothing to give.
func IsolateClouds(t testing.TB) (home string) {
	prefixes := []string{"AWS_", "GOOGLE_", "GEMINI_", "GCE_", "CLOUD_ML_", "CLOUDSDK_", "ANTHROPIC_VERTEX_"}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			t.Setenv(name, "") // which restores it later
			_ = os.Unsetenv(name)
		}
	}
	metadata := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(metadata.Close)
	home = t.TempDir()
	for name, value := range map[string]string{
		"HOME": home, "APPDATA": home,
		"AWS_CONFIG_FILE":                   filepath.Join(home, "aws-config"),
		"AWS_SHARED_CREDENTIALS_FILE":       filepath.Join(home, "aws-credentials"),
		"AWS_EC2_METADATA_DISABLED":         "true",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": metadata.URL,
		"GCE_METADATA_HOST":                 metadata.Listener.Addr().String(),
	} {
		t.Setenv(name, value)
	}
	return home
}
