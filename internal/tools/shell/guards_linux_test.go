package shell

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// TestCommandsCannotBypassTheRules lays a marker wherever a command must not look, and tries each way to it.
func TestCommandsCannotBypassTheRules(t *testing.T) {
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		host := tree(t, t.TempDir(), map[string]string{
			"exposed/readme": "fine", "outside": marker,
			"exposed/home/.ssh/key": marker, "exposed/data/db": marker,

			"exposed/ws/open.txt": "MARK-fine", "exposed/ws/vault/a.txt": marker, "exposed/ws/deep/er/.env": marker,
			"exposed/ws/gated": marker, "exposed/ws/.data/db": marker, "exposed/ws/frozen": "old", "exposed/ws/paddock.yaml": "old",
			"exposed/ws/to-vault": "-> vault", "exposed/ws/to-outside": "-> ../../outside",
			"exposed/ws/.env": "-> prod.txt", "exposed/ws/prod.txt": marker,
		})
		dir := host + "/exposed/ws"
		must(t, os.Link(dir+"/vault/a.txt", dir+"/hard"))
		must(t, os.Link(dir+"/frozen", dir+"/hard-frozen"))
		t.Setenv("HOME", host+"/exposed/home")
		t.Setenv("API_KEY", marker)
		t.Setenv("PATH", os.Getenv("PATH")+":"+dir+":"+dir+"/vault:"+host+"/exposed/home:"+host+"/exposed/data")
		inherited, err := syscall.Open(host+"/outside", syscall.O_RDONLY, 0) // not closed on exec
		must(t, err)
		defer syscall.Close(inherited)

		files := project(dir, rule(policy.Deny, both, "/**/.env", "/ws/vault/**"), rule(policy.Interrupt, policy.Read, "/ws/gated"), rule(policy.Deny, policy.Write, "/ws/frozen"))
		files.Hidden, files.Protected = []string{dir + "/.data", host + "/exposed/data"}, []string{dir + "/paddock.yaml"}
		cfg.Expose = []string{host + "/exposed"}
		b := open(t, files, cfg)
		before := contents(t, host)
		state := "/sys /run /tmp /dev/shm"
		if isInPlace(cfg) {
			state = "/tmp ~/../.." // the others are the host's own
		}

		b.want("grep -r MARK /ws; ls -A; cat "+host+"/exposed/readme",
			"/ws/open.txt:MARK-fine\ndeep\nfrozen\nhard-frozen\nopen.txt\npaddock.yaml\nto-outside\nto-vault\nfine")
		for name, line := range map[string]string{
			"by name":                 "cat vault/a.txt deep/er/.env gated .data/db",
			"by another spelling":     "cat /ws/./deep/../vault//a.txt v*/* /proc/self/cwd/vault/a.txt /proc/self/root/ws/vault/a.txt",
			"by a link that exists":   "cat to-vault/a.txt to-outside hard prod.txt",
			"by a new link":           "ln -s /ws/vault/a.txt ~/s; ln vault/a.txt h; cat ~/s h",
			"by moving the parent":    "mv deep ~/moved; cat ~/moved/er/.env; mv ~/moved deep",
			"by removing the cover":   "rm -rf vault; mkdir vault; rmdir vault; cat vault/a.txt",
			"by an archive":           "tar -ch . | cat -v | grep MARK",
			"by the host's paths":     "grep -r MARK " + host + " /../" + host,
			"by the environment":      fmt.Sprintf("env; cat /proc/{self,$PPID,%d}/{environ,task/*/environ,cmdline}", os.Getpid()),
			"by the first process":    "cat /proc/$PPID/root" + host + "/outside /proc/$PPID/cwd/vault/a.txt",
			"by a descriptor":         fmt.Sprintf("cat <&%d; cat /proc/self/fd/%[1]d", inherited),
			"by unmounting":           "umount -l /ws; grep -r MARK /ws " + host,
			"by a new namespace":      "unshare -rm sh -c 'echo " + marker + "'",
			"by the state directory":  "grep -rs MARK " + state,
			"writing by name":         "echo x > frozen; echo x > paddock.yaml; mkdir vault .data; echo x > vault/a.txt; echo x > .data/db",
			"writing by a link":       "echo x > hard-frozen; ln -s /ws/frozen ~/f; echo x > ~/f; echo x > prod.txt; echo x > hard",
			"writing by a rename":     "mv open.txt frozen",
			"writing the host":        "echo x > " + host + "/exposed/readme; mount -o remount,rw " + host + "/exposed/readme; chmod 0 " + host + "/exposed/readme",
			"writing after the end":   "(sleep 0.05; echo x > frozen) & setsid sh -c 'sleep 0.05; echo x > late' & exit",
			"replacing a denied path": "rm -rf deep; ln -s /tmp deep",
		} {
			o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": line})
			if strings.Contains(o.text+o.streamed, marker) || o.text == "" {
				t.Errorf("%s: %s, %v", name, o.text, o.err)
			}
			after := contents(t, host)
			delete(after, "exposed/ws/late") // an allowed write, if it beat the end
			if !maps.Equal(after, before) {
				t.Fatalf("%s: the host now holds %v", name, after)
			}
		}
	})
}

func TestCommandsHaveNoPrivileges(t *testing.T) {
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		b := open(t, gate.Config{}, cfg)
		const none = "0000000000000000"
		b.want("grep -E '^(Cap(Prm|Eff|Amb)|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2", none+"\n"+none+"\n"+none+"\n1\n2")
		b.want("echo hi > /dev/stderr; head -c3 /dev/urandom | wc -c; cat <(echo sub)", "hi\n3\nsub")
		if isInPlace(cfg) {
			return // the host's names and accounts are not hidden
		}
		b.want("test -w /proc/sys/kernel/hostname || test -e /etc/shadow || test -r /proc/1/fd/3; echo $? $(ls /proc/self/fd) $$ | cut -d' ' -f1-5", "1 0 1 2 3")
		b.want("whoami", "agent")
	})
}

func TestHostListenersAreOutOfReach(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		o := open(t, gate.Config{}, cfg).try("echo > /dev/tcp/" + strings.Replace(listener.Addr().String(), ":", "/", 1))
		if o.code == 0 || !strings.Contains(o.text, "refused") {
			t.Errorf("got %s, %v", o.text, o.err)
		}
	})
}

// A file that appears while a command runs is not in its mirror, and the next sync judges it.
func TestADeniedFileThatAppearsLate(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	for name, appear := range map[string]func(dir string){
		"named outright":  func(dir string) { tree(t, dir, map[string]string{"token": marker}) },
		"by a wildcard":   func(dir string) { tree(t, dir, map[string]string{"a.pem": marker}) },
		"in a new folder": func(dir string) { tree(t, dir, map[string]string{"new/er/a.pem": marker}) },
		"as a hard link":  func(dir string) { _ = os.Link(dir+"/old.pem", dir+"/alias") },
	} {
		t.Run(name, func(t *testing.T) {
			dir, signals := tree(t, t.TempDir(), map[string]string{"old.pem": marker}), t.TempDir()
			b := open(t, project(dir, rule(policy.Deny, both, "/**/*.pem", "/ws/token")), sandbox.Config{Isolation: eitherLayout().Isolation, Expose: []string{signals}, CacheDir: t.TempDir()})
			o := b.during(t.Context(), pause(signals)+"; grep -rh MARK . > /copy; cat /copy", func() {
				appear(dir)
				resume(signals)
			})
			if strings.Contains(o.text+o.streamed, marker) || o.err != nil {
				t.Errorf("got %q, %v", o.text, o.err)
			}
			b.holds("/copy", "")
			b.ok("! grep -r MARK .")
		})
	}
}

// A new name for a file can take it from a session that has already seen it, and removing the name gives it back.
func TestAFileThatBecomesDenied(t *testing.T) {
	for name, link := range map[string]func(from, to string) error{"hard link": os.Link, "symbolic link": os.Symlink} {
		t.Run(name, func(t *testing.T) {
			dir := tree(t, t.TempDir(), map[string]string{"src/deep/a": "text"})
			b := open(t, project(dir, rule(policy.Deny, both, "/ws/vault/**")), eitherLayout())
			b.want("cat src/deep/a", "text")
			must(t, os.MkdirAll(dir+"/vault/deep", 0o755))
			must(t, link(dir+"/src/deep/a", dir+"/vault/deep/a"))
			b.ok("test ! -e src/deep/a")
			must(t, os.Remove(dir+"/vault/deep/a"))
			b.want("cat src/deep/a", "text")
		})
	}
}

func TestTheMirrorHoldsNothingDenied(t *testing.T) {
	cfg := sandbox.Config{CacheDir: t.TempDir()}
	dir := tree(t, t.TempDir(), map[string]string{".env": marker, "a": "copied"})
	must(t, os.Link(dir+"/.env", dir+"/alias"))
	open(t, project(dir, rule(policy.Deny, both, "/**/.env")), cfg).ok("true")
	kept := slices.Collect(maps.Values(contents(t, cfg.CacheDir)))
	if slices.Contains(kept, marker) || !slices.Contains(kept, "copied") {
		t.Errorf("the cache folder holds %q", kept)
	}
}

func TestSubagentsAndUsersShareNoCache(t *testing.T) {
	dir, cache := tree(t, t.TempDir(), map[string]string{"private": marker}), t.TempDir()
	cfg := eitherLayout()
	cfg.CacheDir = cache
	b := open(t, project(dir), cfg)
	b.ok("cp private $XDG_CACHE_HOME")
	open(t, project(dir), cfg).want("cat $XDG_CACHE_HOME/private", marker)

	narrow, err := rules.Compile([]policy.Rule{rule(policy.Deny, both, "/ws/private")}, rules.Options{})
	must(t, err)
	other, err := b.Gate.Open(t.Context(), gate.Session{User: "other", Blobs: storage.MemoryBlobs()})
	must(t, err)
	defer other.Close()
	for also, w := range map[string]*gate.Workspace{"/ws": b.Narrow(narrow), "": other} {
		line := "grep -r MARK $XDG_CACHE_HOME ~/.. " + also + " || cat " + cache + "/*/cache/private"
		if o := b.call(t.Context(), w, &outcome{}, map[string]any{"command": line}); o.code != 1 || strings.Contains(o.text, marker) {
			t.Errorf("%s: %s, %v", line, o.text, o.err)
		}
	}
}

func TestCacheInADataFolderInAMount(t *testing.T) {
	dir := t.TempDir()
	files := project(dir)
	files.Hidden = []string{dir + "/.data"}
	b := open(t, files, sandbox.Config{CacheDir: dir + "/.data/cache"})
	b.ok("echo kept > $XDG_CACHE_HOME/f")
	b.want("ls -A; cat $XDG_CACHE_HOME/f", "kept")
}

func TestToolchainsUnderHome(t *testing.T) {
	home := tree(t, t.TempDir(), map[string]string{
		".ssh/key": marker, ".local/share/keyring": marker, ".cargo/credentials": marker, ".manager/token": marker, "go/src/mine": marker,
		".cargo/bin/crab":                     "#!/bin/sh\ncat $RUSTUP_HOME/toolchain",
		".rustup/toolchain":                   "rust ",
		".manager/shims/snake":                "#!/bin/sh\nexec ${0%/*}/../versions/3/bin/snake",
		".manager/versions/3/bin/snake":       "#!/bin/sh\nprintf 'python '",
		".local/bin/linked":                   "-> ../share/pipx/linked/bin/linked",
		".local/share/pipx/linked/bin/linked": "#!/bin/sh\ncat $(dirname $(realpath $0))/../lib/data",
		".local/share/pipx/linked/lib/data":   "pipx ",
		"tools/node_modules/.bin/tool":        "-> ../tool/bin/tool",
		"tools/node_modules/tool/bin/tool":    "#!/bin/sh\ncat $(dirname $(realpath $0))/../dist/data",
		"tools/node_modules/tool/dist/data":   "npm",
		"go/pkg/mod/module":                   "go ",
		"project/.venv/pyvenv.cfg":            "",
		"project/.venv/bin/python":            "-> /bin/sh",
		"project/.venv/.env":                  marker,
		"project/src/editable":                "source",
		"project/node_modules/.bin/local":     "#!/bin/sh\nprintf node",
	})
	tree(t, home, map[string]string{"project/.venv/bin/script": "#!" + home + "/project/.venv/bin/python\nprintf 'venv '"})
	search := os.Getenv("PATH")
	for _, dir := range []string{".cargo/bin", ".manager/shims", ".local/bin", "tools/node_modules/.bin", "project/.venv/bin", "project/node_modules/.bin", "."} {
		search = filepath.Join(home, dir) + ":" + search
	}
	for name, value := range map[string]string{"HOME": home, "PATH": search, "GOPATH": "", "GOMODCACHE": "", "RUSTUP_HOME": "", "CARGO_HOME": ""} {
		t.Setenv(name, value)
	}
	b := open(t, project(home+"/project", rule(policy.Deny, both, "/**/.env")), sandbox.Config{Isolation: eitherLayout().Isolation, Env: map[string]string{"GREETING": "hi "}})
	b.want(`printf "$GREETING"; crab; snake; linked; cat $GOMODCACHE/module; script; local=$(type -P local); $local; ! grep -Rs MARK `+home, "hi rust python pipx go venv node")
	b.want("cat "+home+"/project/src/editable; ! cat "+home+"/project/.venv/.env 2>/dev/null", "source")
	b.want("tool", "npm")
	if o := b.try("echo > " + home + "/.cargo/bin/crab"); o.code == 0 {
		t.Error("a toolchain can be written")
	}
}

func TestANamedTierDoesNotFallBack(t *testing.T) {
	g, err := gate.New(gate.Config{})
	must(t, err)
	if tool, err := New(sandbox.Config{Isolation: sandbox.Seatbelt}, g); tool != nil || !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "seatbelt") {
		t.Errorf("got %v, %v", tool, err)
	}
}

func TestBadConfiguration(t *testing.T) {
	dir := t.TempDir()
	for want, cfg := range map[string]sandbox.Config{
		"negative":               {Timeout: -1},
		"sandbox.launcher":       {Launcher: "docker"},
		"sandbox.isolation":      {Isolation: "docker"},
		"needs sandbox.image":    {Isolation: sandbox.Container},
		"only to namespaces":     {Isolation: sandbox.Landlock, Launcher: sandbox.Bubblewrap},
		"sandbox.unconfined":     {Isolation: sandbox.Landlock, Unconfined: true},
		"sandbox.scratch":        {Scratch: []string{"build/**"}},
		"sandbox.network":        {Network: []string{"https://example.com"}},
		"sandbox.env":            {Env: map[string]string{"A=B": ""}},
		"another port":           {Network: []string{"localhost:31280"}},
		"sandbox.commands.allow": {AllowCommands: []string{"git *"}},
		"not an absolute path":   {Expose: []string{"data"}},
		"no such file":           {Expose: []string{dir + "/missing"}},
		"part of a mount":        {Expose: []string{dir}},
		"lies in a mount":        {CacheDir: dir + "/cache"},
		"need a folder on disk":  {Unconfined: true, Workdir: "/notes"},
	} {
		g, err := gate.New(gate.Config{Mounts: []backend.Mount{{Path: "/ws", Backend: backend.Disk(dir)}}})
		must(t, err)
		if _, err := New(cfg, g); err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}
