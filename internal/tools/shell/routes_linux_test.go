package shell

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// clients holds commands that install the package "one" from a registry at URL, and
// then use it. Go uses no proxy for a loopback address or for "localhost", hence LOCAL.
var clients = map[string]struct{ add, use string }{
	"python3": {
		"python3 -m venv --without-pip --system-site-packages .venv && .venv/bin/python -m pip install -q --disable-pip-version-check -i URL/python one",
		".venv/bin/one",
	},
	"npm": {"echo {} > package.json && npm install --no-audit --registry URL/npm one", "node_modules/.bin/one"},
	"go":  {"go mod init m && GOPROXY=LOCAL/go GOSUMDB=off go get example.com/one@v1.0.0", "go list example.com/one"},
	"uv": {
		`printf '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.8"' > pyproject.toml && uv add --no-python-downloads --default-index URL/python one`,
		"uv run one",
	},
	"cargo": {
		`mkdir .cargo src && touch src/lib.rs && printf '[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+URL/cargo/"' > .cargo/config.toml && ` +
			`printf '[package]\nname = "p"\nversion = "1.0.0"\n[dependencies]\none = "1"' > Cargo.toml && cargo fetch`,
		"cargo tree | grep one",
	},
}

// names returns both of the registry's names, and what fills in a client's command.
func (r *registry) names() ([]string, func(string) string) {
	local := strings.Replace(r.address(), "127.0.0.1", "LOCALHOST", 1)
	return []string{r.address(), local}, strings.NewReplacer("URL", r.URL, "LOCAL", "https://"+local).Replace
}

// trust names the registry's authority as a user would a company's.
func (r *registry) trust(t *testing.T, variables ...string) {
	dir := tree(t, t.TempDir(), map[string]string{"company.pem": r.authority})
	for _, name := range variables {
		t.Setenv(name, dir+"/company.pem")
	}
}

func TestClientsUseACredentialThatTheyNeverHold(t *testing.T) {
	testenv.SkipIfShort(t, "runs five clients")
	if asNobody() {
		return
	}
	const token = "7c1e9d04b2a85f36"
	t.Setenv("API_TOKEN", token)
	repositories := tree(t, t.TempDir(), map[string]string{"one/a": "cloned"})
	shell(t, repositories+"/one", "git init -q && git add a && git commit -qm first && git config http.receivepack true")
	git := &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Root: "/git",
		Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1"},
	}
	r := newRegistryAt(t, "127.0.0.1", func(packages http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			switch {
			case req.Header.Get("Authorization") != "Bearer "+token:
				http.Error(w, "no token", http.StatusUnauthorized)
			case strings.HasPrefix(req.URL.Path, "/git/"):
				git.ServeHTTP(w, req)
			default:
				packages.ServeHTTP(w, req)
			}
		})
	})
	company := newRegistry(t) // reached through a tunnel, so commands must still trust its own authority
	hosts, expand := r.names()

	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		if cfg.Isolation != sandbox.Container { // podman keeps its image in the real home
			newHome(t)
		}
		r.trust(t, "SSL_CERT_FILE", "PIP_CERT")
		company.trust(t, "CURL_CA_BUNDLE")
		cfg.Network = []string{company.address()}
		for _, host := range hosts {
			headers := map[string]string{"Authorization": "Bearer " + token}
			cfg.Routes = append(cfg.Routes, sandbox.Route{Host: host, Methods: []string{"GET"}, Headers: headers},
				sandbox.Route{Host: host, Methods: []string{"POST"}, Paths: []string{"/git/*/git-upload-pack"}, Headers: headers})
		}
		b := open(t, gate.Config{}, cfg)
		o := b.try("curl -sS '" + r.URL + "/hello?query' " + company.URL + "/hello; curl -sS -X DELETE " + r.URL + "/hello")
		want := []string{"allow " + hosts[0] + " GET /hello", "allow " + company.address(), "deny " + hosts[0] + " DELETE /hello"}
		if !strings.Contains(o.text, "hellohello") || !strings.Contains(o.text, `The proxy refused ["DELETE `) || !slices.Equal(o.connections, want) {
			t.Errorf("audited %q and told %s, %v", o.connections, o.text, o.err)
		}
		b.ok("! curl -sk --noproxy '*' " + r.URL + "/hello")
		// The brackets keep the token out of the command line.
		b.ok("! { env; cat /proc/[0-9]*/{environ,cmdline}; grep -rsh '' ~ $TMPDIR ${SSL_CERT_FILE%/*}; } 2>&1 | grep -a -e '[7]" + token[1:] + "' -e '[P]RIVATE KEY'")
		if description := b.tool.Spec().Description; strings.Contains(description, token) || !strings.Contains(description, "POST /git/*/git-upload-pack") {
			t.Errorf("the model is told %s", description)
		}
		if cfg.Isolation == sandbox.Container || cfg.Launcher == sandbox.Bubblewrap {
			return
		}
		b.want("grep -c BEGIN $SSL_CERT_FILE | grep -c ..", "1") // the system's authorities are there too
		b.want(expand("cd $TMPDIR && git clone -q URL/git/one && cat one/a && ! git -C one push -q origin HEAD:new 2>/dev/null"), "cloned")
		for _, program := range []string{"python3", "npm", "go"} {
			testenv.Program(t, program)
			b.ok(expand("mkdir $TMPDIR/p && cd $TMPDIR/p && " + clients[program].add + " && " + clients[program].use))
		}
	})
}

func TestInstallingNeedsHostsOnlyOnce(t *testing.T) {
	testenv.SkipIfShort(t, "runs five package managers")
	if asNobody() {
		return
	}
	for program, client := range clients {
		t.Run(program, func(t *testing.T) {
			testenv.Program(t, program)
			home := newHome(t)
			must(t, os.MkdirAll(home+"/go/pkg/mod/cache/download", 0o755))
			must(t, os.MkdirAll(home+"/.cargo/registry", 0o755))
			r := newRegistryAt(t, "127.0.0.1", nil)
			r.trust(t, "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "CARGO_HTTP_CAINFO")
			hosts, expand := r.names()
			b := open(t, project(t.TempDir()), sandbox.Config{AskHosts: true, CacheDir: t.TempDir()})
			o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": expand(client.add), "hosts": hosts})
			if o.err != nil || o.code != 0 || len(o.connections) == 0 {
				t.Fatalf("audited %q and told %s, %v", o.connections, o.text, o.err)
			}
			if o.staged.Verdict.Mode == policy.Interrupt { // a link to the interpreter
				b.approve(o)
			}
			b.ok(client.use)
		})
	}
}

func TestARefusedLoopbackConnectionSaysHowToAsk(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		cfg.AskHosts = true
		b := open(t, gate.Config{}, cfg)
		get := "curl -sS " + server.URL
		b.says(get, "run it again with hosts")
		o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": get, "hosts": []string{server.Listener.Addr().String()}})
		if o.output() != "hello" {
			t.Errorf("told %s, %v", o.text, o.err)
		}
	})
}

func TestApprovedHostsEndWithTheirCommand(t *testing.T) {
	r := newRegistry(t)
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		cfg.AskHosts = true
		b := open(t, gate.Config{}, cfg)
		get := "curl -sk " + r.URL + "/hello"
		line := get + "; echo $HTTPS_PROXY > /tmp/proxy; env | grep -e 'GOPROXY=.*off$' -e _OFFLINE=; git ls-remote " + r.URL + " 2>/dev/null; true"
		o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": line, "hosts": []string{r.address()}})
		if o.output() != "hello" || slices.Contains(o.connections, "deny "+r.address()) {
			t.Fatalf("audited %q and told %s, %v", o.connections, o.text, o.err)
		}
		o = b.try(get + " || " + get + " -x $(cat /tmp/proxy)")
		if denied := "deny " + r.address(); !slices.Equal(o.connections, []string{denied, denied}) || !strings.Contains(o.text, "run it again with hosts") {
			t.Errorf("audited %q and told %s, %v", o.connections, o.text, o.err)
		}
		if o = b.try("echo Could not resolve host; false"); !strings.Contains(o.text, "run it again with hosts") {
			t.Errorf("told %s, %v", o.text, o.err)
		}
	})
}

func TestVerdictsOnHosts(t *testing.T) {
	b := open(t, gate.Config{}, sandbox.Config{
		AskHosts: true, Network: []string{"listed.test"}, Routes: []sandbox.Route{{Host: "route.test"}}, AllowCommands: []string{"true"}, DenyCommands: []string{"false"},
		AskWithin: map[string][]string{"wide": {"*.a.test", "b.test"}, "narrow": {"*.a.test"}},
	})
	for args, want := range map[string]string{
		`"true", "hosts": ["listed.test:443", "route.test:443"]`: "allow ",
		`"true", "hosts": ["listed.test:443", "X.a.test:443"]`:   "interrupt sandbox.ask_hosts (the command would reach x.a.test:443)",
		`"true", "hosts": [], "HOSTS": ["x.a.test"]`:             "interrupt sandbox.ask_hosts (the command would reach x.a.test)",
		`"true", "hosts": ["x.a.test:443", "b.test:443"]`:        "deny narrow (it does not list b.test:443)",
		`"true", "hosts": ["x.a.test:22"]`:                       "deny narrow",
		`"false", "hosts": ["x.a.test:443"]`:                     "deny sandbox.commands",
	} {
		if got, _ := b.tool.JudgeArgs(json.RawMessage(`{"command": ` + args + "}")); !strings.HasPrefix(got.Mode.String()+" "+got.Rule, want) {
			t.Errorf("%s: got %+v", args, got)
		}
	}
	for want, b := range map[string]*fixture{"refused by narrow": b, "cannot ask": open(t, gate.Config{}, sandbox.Config{})} {
		o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": "true", "hosts": []string{"b.test:443"}})
		if o.err == nil || !strings.Contains(o.err.Error(), want) {
			t.Errorf("got %v, want %s", o.err, want)
		}
	}
}

// noListener is a container's executor on a machine that cannot listen in it.
type noListener struct{ executor.Executor }

func (e noListener) Describe() executor.Description {
	d := e.Executor.Describe()
	d.Tier = sandbox.Container
	return d
}

func (e noListener) Open(ctx context.Context, layout executor.Layout, limits executor.Limits) (executor.Sandbox, error) {
	opened, err := e.Executor.Open(ctx, layout, limits)
	return deaf{opened}, err
}

type deaf struct{ executor.Sandbox }

func (deaf) Listen(netip.AddrPort) (net.Listener, error) { return nil, errors.ErrUnsupported }

func TestAskingIsDroppedWhereThereCanBeNoNetwork(t *testing.T) {
	b := open(t, gate.Config{}, sandbox.Config{AskHosts: true})
	s := b.tool.runner.(*confined)
	s.executor = noListener{s.executor}
	must(t, s.adaptToImage(t.Context()))
	if !errors.Is(s.noAsking, errors.ErrUnsupported) {
		t.Errorf("got %v", s.noAsking)
	}
	b.want("echo ${HTTPS_PROXY-none}", "none")
}
