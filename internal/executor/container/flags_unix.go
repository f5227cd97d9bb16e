//go:build unix

package container

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/internal/executor"
)

// processSlack is added to the limit on processes, for the first process and the
// threads with which the runtime starts a command.
const processSlack = 16

// proxyVariables are set in a container by the runtime, from its environment or
// its settings. They may hold passwords.
const proxyVariables = "HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy ftp_proxy all_proxy no_proxy"

// runArgs returns the arguments that start a container's sh, up to the image.
func (e *Executor) runArgs(binds []executor.Bind, limits executor.Limits) ([]string, error) {
	r := e.runtime
	uid, gid, userFlags := r.user()
	// The first process may signal the commands, since it has their user. With another
	// group, they can neither trace it nor open its input and output.
	otherGroup := 1
	if gid == otherGroup {
		otherGroup++
	}
	args := append([]string{
		"run", "--rm", "--pull=never", "--entrypoint=" + e.sh, "--workdir=/", "--hostname=sandbox", "--label=paddock=sandbox",
		"--network=none", "--ipc=private", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges",
		"--security-opt=label=disable", // SELinux would need the host's folders relabelled
		"--sysctl=net.ipv4.ip_unprivileged_port_start=0",
		"--init=false", "--no-healthcheck", "--log-driver=none", "--sig-proxy=false", "--stop-signal=KILL",
		fmt.Sprintf("--user=%d:%d", uid, otherGroup),
		fmt.Sprint("--pids-limit=", limits.Processes+processSlack),
		fmt.Sprint("--memory=", limits.Memory), fmt.Sprint("--memory-swap=", limits.Memory),
	}, userFlags...)
	for name := range strings.FieldsSeq(proxyVariables) {
		args = append(args, "--env="+name+"=")
	}

	// Whatever else could be written would be lost without a word: podman's own
	// temporary folders, and the volumes that an image asks for.
	single := "bind-recursive=disabled" // a mount below a read-only one might stay writable
	if r.podman {
		single = "bind-nonrecursive"
		args = append(args, "--read-only-tmpfs=false", "--image-volume=ignore", "--systemd=false", "--pid=private", "--uts=private")
		if !r.remote {
			args = append(args, "--env-host=false")
		}
	} else {
		for _, volume := range e.volumes {
			if !slices.ContainsFunc(binds, func(b executor.Bind) bool { return b.Target == path.Clean(volume) }) {
				args = append(args, mountFlag("type=tmpfs", "target="+volume, "readonly"))
			}
		}
	}
	for _, b := range binds {
		for _, p := range []string{b.Target, b.Source} {
			if strings.ContainsFunc(p, unicode.IsControl) {
				return nil, fmt.Errorf("a container cannot mount %q, which holds a control character: rename the folder", p)
			}
		}
		fields := []string{"type=bind", "source=" + b.Source, "target=" + b.Target, single}
		if !b.Writable {
			fields = append(fields, "readonly")
		}
		args = append(args, mountFlag(fields...))
	}
	return args, nil
}

// mountFlag joins fields as a CSV record, which is how both runtimes read them.
func mountFlag(fields ...string) string {
	for i, field := range fields {
		if strings.ContainsAny(field, `,"`) {
			fields[i] = `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
		}
	}
	return "--mount=" + strings.Join(fields, ",")
}

// execArgs returns the arguments that run a program in a container, as the commands' user.
func (e *Executor) execArgs(container string, input bool, argv ...string) []string {
	args := []string{"exec", fmt.Sprintf("--user=%d:%d", e.image.UID, e.image.GID)}
	if input {
		args = append(args, "--interactive")
	}
	if e.runtime.podman {
		args = append(args, "--detach-keys=") // unlike Docker, it looks for them even without a terminal
	}
	return append(append(args, container), argv...)
}
