package shell

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

func TestAListedDatabase(t *testing.T) {
	if asNobody() {
		return
	}
	server, err := url.Parse(pgtest.URL(t))
	must(t, err)
	testenv.Program(t, "psql")
	server.Host, server.RawQuery = "localhost:"+server.Port(), ""
	eachLayout(t, func(t *testing.T, cfg sandbox.Config) {
		cfg.Network, cfg.Env = []string{server.Host}, map[string]string{"DATABASE": server.String()}
		b := open(t, gate.Config{}, cfg)
		o := b.try(`psql "$DATABASE" -Atc "select repeat('x', 5000000)" | wc -c`)
		if !strings.Contains(o.text, "5000001") || !slices.Equal(o.connections, []string{"allow " + server.Host}) {
			t.Errorf("audited %q and told %s, %v", o.connections, o.text, o.err)
		}
		// The rest of localhost is still the sandbox's own.
		b.want("echo $NO_PROXY", "localhost,127.0.0.1,::1")
	})
}

// The audit fails, so each connection ends before anything is looked up or dialled.
func TestEveryKindOfListedAddressHasAListener(t *testing.T) {
	local := []string{"db.test:5432", "other.test:5432", "db.test:25", "localhost:25", "127.0.0.9:5432", "[::1]:25"}
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		listed := local
		if cfg.Isolation != sandbox.Container { // which refuses other addresses at start-up
			listed = slices.Concat(local, []string{"192.0.2.1:22", "192.0.2.2:22", "192.0.2.1:5432", "[2001:db8::1]:22"})
		}
		cfg.Network = listed
		b := open(t, gate.Config{}, cfg)
		for _, address := range listed {
			if isInPlace(cfg) && strings.Contains(address, ".test:") {
				continue // see TestAListedNameInPlaceGetsANote
			}
			at := strings.LastIndex(address, ":")
			name := strings.NewReplacer("[", "", "]", "", "localhost", "127.0.0.1").Replace(address[:at])
			o := b.call(t.Context(), b.Workspace.Workspace, &outcome{auditErr: errors.New("disk full")}, map[string]any{"command": "cat < /dev/tcp/" + name + "/" + address[at+1:]})
			if !slices.Equal(o.connections, []string{"allow " + address}) {
				t.Errorf("%s: audited %q and told %s, %v", address, o.connections, o.text, o.err)
			}
		}
		if o := b.try("cat < /dev/tcp/127.0.0.9/5433"); o.code == 0 || len(o.connections) > 0 {
			t.Errorf("an unlisted port: audited %q and told %s", o.connections, o.text)
		}
	})
}
