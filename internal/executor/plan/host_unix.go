//go:build unix

package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
)

// systemPaths are visible to every command. They include only the parts of /etc
// that programs need to run, because the rest may hold credentials.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store
	/etc/alternatives /etc/ld.so.cache /etc/ld-musl-* /etc/localtime /etc/os-release /etc/debian_version
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf /etc/pki/java
	/etc/protocols /etc/services /etc/mime.types /etc/terminfo /etc/fonts
	/etc/python3* /etc/perl /etc/java* /etc/php /etc/R /etc/maven/m2.conf /etc/maven/logging`

// credentialFiles are where package managers look for settings, which may hold
// passwords, below the prefix of an installation such as /usr/local.
const credentialFiles = `etc/npmrc pip.conf .condarc conf/settings.xml
	*maven*/conf/settings.xml share/*maven*/conf/settings.xml versions/*/pip.conf versions/*/etc/npmrc installs/*/*/pip.conf installs/*/*/etc/npmrc`

// An entry is a host file or directory as a command sees it, read-only.
type entry struct {
	target string // the path in the sandbox
	source string // the host path with links resolved
	link   string // if set, the entry is a link to this, and nothing is mounted
	dir    bool
}

// A Host is the part of this machine that commands may read.
type Host struct {
	entries []entry
	secrets []string
	home    string
	// withheld holds paths that are shown only if the operator exposes them by name.
	withheld []string
	exposed  []string          // by the operator
	replaced map[string]string // see [Host.Replace]
	files    []executor.File   // for each command's home
	names    string            // further lines of the hosts file
}

// NewHost returns a Host that shows the system directories. The host paths in
// secrets are never shown, even if they lie in a directory that is added later.
func NewHost(secrets []string) *Host {
	h := &Host{replaced: map[string]string{}}
	for _, secret := range secrets {
		h.secrets = append(h.secrets, Resolve(secret))
	}
	if home, err := os.UserHomeDir(); err == nil && Resolve(home) != "/" {
		h.home = Resolve(home)
	}
	h.withholdCredentials("/usr")
	h.withholdCredentials("/usr/local")
	// An installation below /usr is shown with it, so its credentials must be known first.
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if prefix := filepath.Dir(Resolve(dir)); executor.Within(prefix, "/usr") {
			h.withholdCredentials(prefix)
		}
	}
	paths := systemPaths
	if runtime.GOOS == "darwin" {
		paths, h.withheld = paths+" "+macPaths, append(h.withheld, macWithheld)
	}
	for pattern := range strings.FieldsSeq(paths) {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, p := range matches {
			if e, ok := describe(p, p); ok && e.link != "" && executor.Within(e.source, "/usr") {
				h.entries = append(h.entries, e)
			} else {
				h.Show(p)
			}
		}
	}
	return h
}

// Clone returns a copy of h that can be changed independently.
func (h *Host) Clone() *Host {
	clone := *h
	clone.entries, clone.withheld, clone.files = slices.Clone(h.entries), slices.Clone(h.withheld), slices.Clone(h.files)
	clone.replaced = maps.Clone(h.replaced)
	return &clone
}

func (h *Host) withholdCredentials(prefix string) {
	for pattern := range strings.FieldsSeq(credentialFiles) {
		matches, _ := fs.Glob(os.DirFS(prefix), pattern) // the patterns are well formed
		for _, name := range matches {
			h.withheld = append(h.withheld, Resolve(filepath.Join(prefix, name)))
		}
	}
}

// Replace shows a link to target in place of the host path p, unless p is shown already.
func (h *Host) Replace(p, target string) {
	h.withheld = append(h.withheld, Resolve(p))
	if !h.Shows(p) {
		h.replaced[p] = target
	}
	h.add(entry{target: p, link: target}, nil)
}

// AddHomeFile adds a file to the home folder of each command.
func (h *Host) AddHomeFile(name, text string) {
	h.files = append(h.files, executor.File{Name: filepath.Join(executor.HomeDir, name), Text: text})
}

// AddHomeLink adds a symbolic link to the home folder of each command.
func (h *Host) AddHomeLink(name, target string) {
	h.files = append(h.files, executor.File{Name: filepath.Join(executor.HomeDir, name), Link: target})
}

// AddName makes a host name resolve to an address for commands.
func (h *Host) AddName(name string, address netip.Addr) {
	if line := fmt.Sprintln(address, name); !strings.Contains(h.names, line) {
		h.names += line
	}
}

// Resolve returns the absolute form of a host path, with links resolved as far
// as it exists.
func Resolve(p string) string {
	p, _ = filepath.Abs(p)
	if resolved, err := filepath.EvalSymlinks(p); err == nil {
		return spelled(resolved)
	}
	if p == "/" || p == "" {
		return p
	}
	return filepath.Join(Resolve(filepath.Dir(p)), filepath.Base(p))
}

// Show adds a host path, if it exists, leaving out the home directory and the
// secrets. It reports whether commands will find the path.
func (h *Host) Show(p string) bool {
	leaveOut := slices.Concat(h.secrets, h.withheld)
	if source := Resolve(p); h.home != "" && executor.Within(h.home, source) {
		leaveOut = append(leaveOut, h.home)
	}
	return h.show(p, leaveOut)
}

// Expose adds a host path that the operator configured. Unlike [Host.Show], Expose
// accepts the home directory.
func (h *Host) Expose(p string) error {
	if _, err := os.Stat(p); err != nil {
		return err
	}
	if !h.Show(p) && !h.show(p, h.secrets) {
		return fmt.Errorf("%s is the root, a special file, or part of a mount, the data folder, /proc, /sys or /dev, which commands cannot be given", p)
	}
	h.exposed = append(h.exposed, p)
	return nil
}

func (h *Host) show(p string, leaveOut []string) bool {
	source := Resolve(p)
	if source == "/" || within(source, leaveOut) || within(source, []string{"/proc", "/sys", "/dev", Private}) {
		return false
	}
	e, ok := describe(source, source)
	if !ok {
		return false
	}
	h.add(e, leaveOut)
	if p = filepath.Clean(p); p != source && !within(p, h.secrets) {
		e.target, e.link = p, source
		h.add(e, nil)
	}
	return true
}

// LockTemp makes a temporary directory that neither commands nor file tools can see.
func (h *Host) LockTemp() (*executor.LockedDir, error) {
	err := errors.New("every temporary directory lies in a mount or is exposed: set TMPDIR to another")
	for _, dir := range []string{Resolve(os.TempDir()), Resolve("/var/tmp")} {
		if within(dir, h.secrets) || h.Shows(dir) {
			continue
		}
		var locked *executor.LockedDir
		if locked, err = executor.LockTemp(dir); err == nil {
			return locked, nil
		}
	}
	return nil, err
}

func (h *Host) add(e entry, leaveOut []string) {
	switch {
	case h.Shows(e.target):
	case e.link == "" && within(e.source, leaveOut):
	case e.link == "" && slices.ContainsFunc(leaveOut, func(secret string) bool { return executor.Within(secret, e.source) }):
		for _, child := range e.children() {
			h.add(child, leaveOut)
		}
	default:
		h.entries = append(slices.DeleteFunc(h.entries, func(old entry) bool { return executor.Within(old.target, e.target) }), e)
	}
}

// Shows reports whether a host path lies in what commands can read.
func (h *Host) Shows(p string) bool {
	return slices.ContainsFunc(h.entries, func(e entry) bool { return executor.Within(p, e.target) })
}

// FindProgram returns the path of a program that Paddock itself will run.
func (h *Host) FindProgram(name string) (string, error) {
	program, err := exec.LookPath(name)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s is not on PATH", name)
	case within(Resolve(program), h.secrets):
		return "", fmt.Errorf("the %s on PATH lies in a mount, where an agent could change it", name)
	}
	return program, nil
}

// Shell returns the shell that runs commands.
func (h *Host) Shell() string {
	for _, p := range []string{"/bin/bash", "/usr/bin/bash"} {
		if _, err := os.Stat(p); err == nil {
			return Resolve(p)
		}
	}
	return "/bin/sh"
}

func describe(target, source string) (entry, bool) {
	info, err := os.Lstat(source)
	if err != nil {
		return entry{}, false
	}
	e := entry{target: target, source: source, dir: info.IsDir()}
	if info.Mode().Type() == os.ModeSymlink {
		e.link, err = os.Readlink(source)
		e.source = Resolve(source)
		info, statErr := os.Stat(e.source)
		e.dir = statErr == nil && info.IsDir()
		return e, err == nil
	}
	return e, e.dir || info.Mode().IsRegular()
}

// children returns the entries of a directory. Callers use it to leave out one
// entry, or to merge the directory with one in the workspace.
func (e entry) children() (children []entry) {
	list, _ := os.ReadDir(e.source) // what cannot be listed is not shown
	for _, item := range list {
		target, source := filepath.Join(e.target, item.Name()), filepath.Join(e.source, item.Name())
		if e.link != "" {
			children = append(children, entry{target: target, source: source, link: source, dir: item.IsDir()})
		} else if child, ok := describe(target, source); ok {
			children = append(children, child)
		}
	}
	return children
}

func within(p string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return executor.Within(p, dir) })
}
