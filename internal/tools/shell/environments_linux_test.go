package shell

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// asNobody reports whether TestUnprivileged is running the tests again. That
// user has neither the toolchains in root's home nor a database.
func asNobody() bool { return os.Geteuid() == 65534 }

// newHome gives the test an empty home, apart from credentials, and keeps the toolchains of the real one.
func newHome(t *testing.T) string {
	t.Helper()
	for name, usual := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		t.Setenv(name, hostPath(name, usual))
	}
	for name := range strings.FieldsSeq(certificateVariables + " GOPATH GOMODCACHE CARGO_HOME PNPM_HOME XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME") {
		t.Setenv(name, "") // restores it afterwards
		must(t, os.Unsetenv(name))
	}
	home := tree(t, t.TempDir(), map[string]string{
		".npmrc": "//registry.example/:_authToken=" + marker, ".config/pip/pip.conf": "# " + marker, ".cargo/credentials.toml": "# " + marker,
		".m2/settings.xml": "<settings><!-- " + marker + " --></settings>", "certificates/key.pem": marker,
	})
	t.Setenv("HOME", home)
	return home
}

// Each case installs the package "one" on the host and uses it in the sandbox,
// with no network and with an unrelated host listed. It then installs "two" with
// mounts and "ten" in place, and uses them on the host.
func TestEnvironmentsWorkOnBothSides(t *testing.T) {
	testenv.SkipIfShort(t, "runs seven package managers")
	if asNobody() {
		return
	}
	const maven = `MAVEN_OPTS="-XX:TieredStopAtLevel=1 -Djavax.net.ssl.trustStore=trust -Djavax.net.ssl.trustStorePassword=public $ON_HOST" mvn -q -B validate`
	child := func(parent string) string {
		return pom("child", "<parent><groupId>test</groupId><artifactId>"+parent+"</artifactId><version>1</version><relativePath/></parent>"+
			"<repositories><repository><id>central</id><url>URL/maven</url></repository></repositories>")
	}
	for program, test := range map[string]struct {
		files map[string]string
		// In add and use, NAME stands for the package.
		prepare, add, use string
	}{
		"python3": {
			prepare: "python3 -m venv --without-pip --system-site-packages .venv",
			add:     ".venv/bin/python -m pip install -q --disable-pip-version-check -i URL/python NAME",
			use:     ".venv/bin/NAME",
		},
		"uv": {
			files: map[string]string{"pyproject.toml": "[project]\nname = 'p'\nversion = '1'\nrequires-python = '>=3.8'\n[[tool.uv.index]]\nurl = 'URL/python'\ndefault = true\n"},
			add:   "uv add --no-python-downloads NAME", use: "uv run NAME",
		},
		"npm": {
			files: map[string]string{"package.json": "{}", ".npmrc": "registry=URL/npm\naudit=false\nupdate-notifier=false\nfetch-retries=0"},
			add:   "npm install NAME", use: "node_modules/.bin/NAME",
		},
		"pnpm": {
			files: map[string]string{
				"package.json": "{}", "pnpm-workspace.yaml": "packages: [a, b]", ".npmrc": "registry=URL/npm\nupdate-notifier=false\nfetch-retries=0",
				"a/package.json": `{"name": "a", "dependencies": {"b": "workspace:*"}}`, "b/package.json": `{"name": "b", "version": "1.0.0"}`,
			},
			add: "pnpm --filter a add NAME", use: "pnpm install --offline --frozen-lockfile && a/node_modules/.bin/NAME && test -e a/node_modules/b/package.json",
		},
		"go": {
			files: map[string]string{"go.mod": "module m\n\ngo 1.22\n"},
			add:   "GOFLAGS=-modcacherw GOPROXY=URL/go GOSUMDB=off go get example.com/NAME@v1.0.0",
			use:   `GOFLAGS=-modcacherw GOPROXY=${ON_HOST:+URL/go,}$GOPROXY go build example.com/NAME`,
		},
		"cargo": {
			files: map[string]string{
				"Cargo.toml": "[package]\nname = 'p'\nversion = '1.0.0'\n[dependencies]\n", "src/lib.rs": "",
				".cargo/config.toml": "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+URL/cargo/'\n[net]\nretry = 0\n",
			},
			add: `echo 'NAME = "1"' >> Cargo.toml && cargo fetch`, use: "cargo check -p NAME",
		},
		"mvn": {
			files:   map[string]string{"one.xml": child("one"), "two.xml": child("two"), "ten.xml": child("ten")},
			prepare: "keytool -importcert -noprompt -keystore trust -storepass public -file $SSL_CERT_FILE",
			add:     maven + " -f NAME.xml", use: maven + " -f NAME.xml",
		},
	} {
		t.Run(program, func(t *testing.T) {
			testenv.Program(t, program)
			home, r, dir, cache := newHome(t), newRegistry(t), t.TempDir(), t.TempDir()
			tree(t, home, map[string]string{"certificates/company.pem": r.authority})
			for name := range strings.FieldsSeq("SSL_CERT_FILE NODE_EXTRA_CA_CERTS PIP_CERT npm_config_cafile CARGO_HTTP_CAINFO") {
				t.Setenv(name, home+"/certificates/company.pem")
			}
			expand := func(text, name string) string { return strings.NewReplacer("URL", r.URL, "NAME", name).Replace(text) }
			for name, text := range test.files {
				tree(t, dir, map[string]string{name: expand(text, "")})
			}
			onHost := func(line string) {
				t.Helper()
				cmd := exec.CommandContext(t.Context(), "bash", "-c", line)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "ON_HOST=-Duser.home="+home)
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("on the host, %s: %v\n%s", line, err, output)
				}
			}
			inside := func(cfg sandbox.Config, line string, network ...string) *outcome {
				t.Helper()
				cfg.CacheDir, cfg.Network, cfg.Scratch = cache, network, []string{"/ws/target/**"}
				b := open(t, project(dir), cfg)
				defer b.tool.Close()
				o := b.try(line + " && ! grep -rs " + marker + " " + home + " ~")
				if o.err != nil || o.code != 0 {
					t.Fatalf("under %s with the network %q, %s: %v\n%s", b.tool.Tier(), network, line, o.err, o.text)
				}
				if o.staged.Verdict.Mode == policy.Interrupt {
					b.approve(o)
				}
				return o
			}

			onHost(cmp.Or(test.prepare, "true") + " && " + expand(test.add, "one"))
			inside(withMounts, expand(test.use, "one"))
			inside(inPlace, expand(test.use, "one"))
			if program == "go" || program == "cargo" { // these then use a cache of their own, even offline
				inside(sandbox.Config{AskHosts: true}, expand(test.use, "one"))
			}
			cache = t.TempDir()
			inside(withMounts, expand(test.use, "one"), "localhost:5432")
			for i, name := range []string{"two", "ten"} {
				o := inside([]sandbox.Config{withMounts, inPlace}[i], expand(test.add, name), r.address())
				if !strings.Contains(strings.Join(o.connections, ","), "allow "+r.address()) {
					t.Errorf("audited %q", o.connections)
				}
			}
			onHost(expand(test.use, "two") + " && " + expand(test.use, "ten"))
		})
	}
}

func TestAnEnvironmentMadeInsideWorksOnTheHost(t *testing.T) {
	testenv.SkipIfShort(t, "runs Python")
	testenv.Program(t, "python3")
	dir := t.TempDir()
	t.Setenv("PATH", dir+"/.venv/bin:"+os.Getenv("PATH"))
	b := open(t, project(dir), eitherLayout())
	b.approve(b.try("python3 -m venv --without-pip .venv")) // it links to the interpreter
	b.ok(`printf '#!%s\nimport sys; print(sys.prefix)' $(type -P python) > script; chmod +x script`)
	if output, err := exec.Command(dir + "/script").CombinedOutput(); string(output) != dir+"/.venv\n" {
		t.Errorf("got %s, %v", output, err)
	}
}

func TestOnlyCertificatesAreShown(t *testing.T) {
	testenv.Program(t, "node")
	curl := testenv.Program(t, "curl")
	home, r := newHome(t), newRegistry(t)
	tree(t, home, map[string]string{
		"certificates/company.pem": "-> ../elsewhere/company.pem", "elsewhere/company.pem": r.authority, "elsewhere/other": marker,
		"certificates/both.pem": r.authority + "-----BEGIN PRIVATE KEY-----\n" + marker,
	})
	t.Setenv("SSL_CERT_DIR", home+"/missing::"+home+"/certificates")
	t.Setenv("PIP_CERT", home+"/certificates/both.pem")
	t.Setenv("AWS_CA_BUNDLE", home+"/.npmrc")
	t.Setenv("NODE_EXTRA_CA_CERTS", home+"/certificates/company.pem")
	b := open(t, gate.Config{}, sandbox.Config{Network: []string{r.address()}})
	b.want(`node --no-warnings -e "fetch('`+r.URL+`/hello').then(r => r.text()).then(console.log)"`, "hello")
	b.want("ls $SSL_CERT_DIR; echo ${PIP_CERT-unset} ${AWS_CA_BUNDLE-unset}; ! grep -Rs MARK "+home, "company.pem\nunset unset")
	b.want(curl+" -s --cacert $SSL_CERT_DIR/company.pem "+r.URL+"/hello", "hello")
	b.ok("! " + curl + " -s " + r.URL + "/hello")
}

func TestCredentialsInsideAToolchainAreHidden(t *testing.T) {
	home := tree(t, newHome(t), map[string]string{
		"maven/bin/m2.conf": "", "maven/boot/jar": "maven ", "maven/conf/settings.xml": marker,
		".pyenv/shims/python": "", ".pyenv/versions/3/lib/os": "python ", ".pyenv/versions/3/pip.conf": marker,
		".npmrc": "store-dir = ~/pnpm/store\ntoken=" + marker, "pnpm/tool": "pnpm", "pnpm/store/v10/private": marker,
	})
	t.Setenv("PATH", os.Getenv("PATH")+":"+home+"/maven/bin:"+home+"/.pyenv/shims:"+home+"/pnpm")
	b := open(t, gate.Config{}, sandbox.Config{})
	b.want("cd "+home+"; cat maven/boot/jar .pyenv/versions/3/lib/os pnpm/tool; mkdir pnpm/store/v10 && ! grep -Rs MARK . ~", "maven python pnpm")
}
