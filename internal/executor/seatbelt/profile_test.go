//go:build unix

package seatbelt

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// profileIn returns the profile of a session whose folder is dir.
func profileIn(t *testing.T, dir string) profile {
	p, err := newProfile(plan.InPlace(plan.NewHost(nil), executor.Spec{
		Trees:   []executor.Tree{{Path: "/", Dir: dir + "/root", Writable: true}, {Path: "/ro", Dir: dir + "/ro"}},
		Extra:   []executor.Bind{{Source: "/project/.git/objects"}},
		Private: dir + "/private", Cache: dir + "/cache", Workdir: "/",
		Lookup: func(p string) (os.FileMode, bool) { return os.ModeDir, p == "/" },
	}))
	must(t, err)
	return p
}

func TestFiles(t *testing.T) {
	e := evaluate(t, profileIn(t, "/s").args(nil))
	e.want(true,
		"file-read-data /usr/bin/env", "process-exec /usr/bin/env", "file-map-executable /usr/lib/dyld", "file-read-data /",
		"file-write-create /s/root/a", "file-write-unlink /s/root/a/", "file-link /s/root/a", "process-exec /s/root/a", "file-write-mode /s/root/a",
		"file-read-data /s/ro/a", "file-read-data /project/.git/objects/ab/cd", "file-read-metadata /s/", "file-write-data /dev/null",
		"file-write-data /s/private/home/a", "file-write-data /s/private/tmp/a", "file-write-data /s/cache/a",
	)
	e.want(false,
		"file-read-data /Users/me/.ssh/id_rsa", "file-read-metadata /Users/me/.ssh/id_rsa", "file-read-data /Users/me/", "file-read-xattr /Users/me/",
		"file-read-data /System/Volumes/Data/Users/me/a", "file-read-data /project/.env", "file-read-data /s/manifest", "file-read-data /s/rootless",
		"process-exec /Users/me/a", "file-map-executable /Users/me/a", "file-clone /Users/me/a", "file-write-create /private/tmp/a",
		"file-read-data /dev/tty", "file-ioctl /dev/ttys001", "file-write-data /s/private/root.gitconfig",
		"file-write-unlink /s/root/", "file-write-create /s/private/home", "file-write-flags /s/root/a", "file-write-acl /s/root/a",
		"system-fcntl 80", "system-fcntl 110",
	)
	for _, name := range []string{"/s/ro/a", "/usr/bin/env", "/project/.git/objects/ab/cd"} {
		e.want(false, "file-write-data "+name, "file-write-mode "+name, "file-write-times "+name, "file-write-unlink "+name, "file-link "+name)
	}
}

func TestProcessesAndServices(t *testing.T) {
	e := evaluate(t, profileIn(t, "/s").args(nil))
	e.want(true, "process-fork", "signal same-sandbox", "process-info-pidinfo self", "sysctl-read hw.ncpu", "sysctl-read kern.osrelease", "ipc-posix-sem /mp-abc")
	e.want(false,
		"signal others", "process-info-pidinfo others", "sysctl-read kern.procargs2", "sysctl-read kern.proc.all", "sysctl-read kern.proc.pid.1", "sysctl-write hw.ncpu",
		"mach-lookup com.apple.SecurityServer", "mach-lookup com.apple.coreservices.launchservicesd", "mach-lookup com.apple.dnssd.service", "mach-lookup com.apple.pasteboard.1",
		"appleevent-send", "lsopen", "user-preference-read", "nvram-get", "iokit-get-properties", "ipc-posix-shm-read-data /other", "ipc-posix-sem /other",
	)
}

func TestNetwork(t *testing.T) {
	const trust = "mach-lookup com.apple.trustd.agent"
	never := []string{
		"network-outbound tcp localhost:22", "network-outbound tcp example.com:4000", "network-outbound udp localhost:4000",
		"network-outbound /private/var/run/mDNSResponder", "network-outbound /s/root/socket", "network-bind tcp localhost:4000", "network-bind tcp localhost:80",
	}
	listed := []string{"network-outbound tcp localhost:4000", "network-outbound tcp localhost:5432", "network-bind tcp localhost:5432", "network-inbound tcp localhost:5432", trust}
	p := profileIn(t, "/s")
	online := evaluate(t, p.withPorts([]uint16{4000}, []uint16{5432}).args(nil))
	online.want(true, listed...)
	online.want(false, never...)
	evaluate(t, p.withPorts(nil, nil).args(nil)).want(false, slices.Concat(listed, never)...)
}

func TestNoPathChangesTheProfile(t *testing.T) {
	plain := profileIn(t, "/s").text
	for _, dir := range []string{`/"))(allow default)(deny ("`, `/a\`, "/a\n(allow default)", "/a;b", "/a=b", "/-D --", "/.*", "/cafe\u0301", "/\xff"} {
		p := profileIn(t, dir)
		if p.text != plain {
			t.Errorf("%q is part of the profile", dir)
		}
		e := evaluate(t, p.args(nil))
		e.want(true, "file-write-data "+dir+"/root/a")
		e.want(false, "file-read-data /a/root/a", "file-read-data "+dir+"/a")
	}
}

// On a Mac, /tmp and /var are links.
func TestPathsAreResolvedButNotThroughAWritableFoldersName(t *testing.T) {
	top := plan.Resolve(t.TempDir())
	must(t, os.MkdirAll(top+"/real/private", 0o755))
	must(t, os.Symlink("real", top+"/link"))
	must(t, os.Symlink(top, top+"/real/private/home"))
	e := evaluate(t, profileIn(t, top+"/link").args(nil))
	e.want(true, "file-write-data "+top+"/real/root/a")
	e.want(false, "file-read-data "+top+"/a")
}

func TestALayoutWithNoPathsAllowsNone(t *testing.T) {
	p, err := newProfile(executor.Layout{})
	must(t, err)
	evaluate(t, p.args(nil)).want(false, "file-read-data /a", "file-write-data /a")
}

func TestLayoutsThatAreRefused(t *testing.T) {
	for want, binds := range map[string][]executor.Bind{`shown "/"`: {{Source: "/"}}, `shown ""`: {{}}, "the limit is": make([]executor.Bind, maxBinds+1)} {
		if _, err := newProfile(executor.Layout{Binds: binds}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
