package config_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/config"
)

func TestCredentialsOfTheFileAreMasked(t *testing.T) {
	want := map[string]string{"TEAM_KEY": "model-credential", "ANA_KEY": "server-credential", "TRACKER_TOKEN": "Zq81mVx0Lr72Tn4b", "Authorization": "Hd73kPw91Xc5Rb20"}
	for name, value := range want {
		t.Setenv(name, value)
	}
	t.Setenv("STAGE", "production")
	path := filepath.Join(t.TempDir(), "paddock.yaml")
	if err := os.WriteFile(path, []byte(`
model: {name: "anthropic:claude-sonnet-4-6", api_key_env: TEAM_KEY}
mask_secrets: false
server: {keys: [{user: ana, key_env: ANA_KEY}]}
mcp_servers:
  tracker: {command: tracker, env: {LOGIN: "${TRACKER_TOKEN}", STAGE: "${STAGE}"}}
  wiki: {url: "http://localhost:1/mcp", headers: {Authorization: Bearer Hd73kPw91Xc5Rb20}}
`), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := config.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	cfg, _, err := file.Build(t.Context(), config.Options{Offline: true})
	if err != nil || !maps.Equal(cfg.Secrets, want) || !cfg.DisableMasking {
		t.Errorf("got %q, DisableMasking %v and error %v, want %q and true", cfg.Secrets, cfg.DisableMasking, err, want)
	}
}
