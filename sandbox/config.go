// Package sandbox configures the execute tool, which runs shell commands under the
// same rules as the file tools.
//
// The kernel hides denied files from a command, and keeps the command's writes
// away from the real files. When the command ends, its writes become one change
// set, which is applied, dropped or held for approval according to the rules.
//
// On Linux and macOS the sandbox does not need root, a daemon or an image. [Probe]
// reports whether it works on this machine. If it does not, agents are not offered
// the tool.
package sandbox

import (
	"slices"
	"time"
)

// The values of [Config.Isolation].
const (
	// Auto takes the first of the others that works on this machine.
	Auto = "auto"
	// Namespaces confines commands with Linux namespaces. As a [Config.Launcher], it
	// re-executes the running program in them.
	Namespaces = "namespaces"
	// Landlock confines commands on Linux machines that do not allow namespaces.
	Landlock = "landlock"
	// Seatbelt confines commands on macOS.
	Seatbelt = "seatbelt"
	// Container runs commands in a container of [Config.Image].
	Container = "container"
)

// Bubblewrap is the [Config.Launcher] that creates the namespaces with bwrap 0.9 or
// later. Use it on hosts that let only bwrap create namespaces.
const Bubblewrap = "bubblewrap"

// A Route lets commands send some HTTP requests to a host, with credentials that
// they never hold. The proxy ends TLS for the host, under an authority that
// commands are told to trust.
type Route struct {
	// Host is like an entry of [Config.Network]. With Headers, it cannot be a wildcard.
	Host string
	// Methods holds the methods to allow, and Paths glob patterns of the paths,
	// such as "/repos/acme/**". A nil list allows all.
	Methods []string
	Paths   []string
	// Headers are set on each request, in place of the command's own. Without TLS,
	// they are sent only to a loopback address.
	Headers map[string]string
}

// A Config says how commands run. The zero value is a sandbox with no network.
type Config struct {
	// Workdir is the workspace path where commands start. The default is the
	// mount "/workspace", or else the first disk mount, or else "/".
	Workdir string
	// Timeout is the longest that a command may run, by default two minutes. A
	// call may ask for less.
	Timeout time.Duration

	// Scratch holds patterns of workspace paths, such as build output, that commands
	// may write regardless of the rules. These writes never reach the real files. On
	// disk mounts they are saved in CacheDir, for later commands of the same user
	// under the same rules.
	Scratch []string
	// Expose holds absolute host paths that commands may read, beside the
	// system's directories and the toolchains on PATH.
	Expose []string
	// Env is added to the environment of commands. From Paddock's own environment,
	// commands inherit only PATH, the locale, and the locations of toolchains and
	// of certificate authorities.
	Env map[string]string
	// Network holds the hosts that commands may reach through an HTTP proxy, as
	// "example.com" or "*.example.com" (ports 80 and 443) or "host:port". The last
	// form also takes plain TCP connections, such as those of a database client.
	Network []string
	// Routes holds hosts whose requests the proxy reads. A request to such a host and
	// port takes the first route that allows it, or is refused, whatever Network says.
	Routes []Route
	// AskHosts lets a command name more hosts. It then waits for approval, and
	// reaches them through the proxy until it ends.
	AskHosts bool
	// AskWithin limits AskHosts to the hosts that are in every one of these lists,
	// which are like Network. A refusal names the list's key.
	AskWithin map[string][]string

	// AllowCommands holds commands that need no approval under interrupt_on.
	// An entry, such as "go test", matches a command that begins with its words.
	// Every command of a pipeline, list or substitution must match.
	AllowCommands []string
	// DenyCommands holds commands that are refused, in the same form.
	DenyCommands []string

	// Unconfined runs commands on the host with no sandbox. The rules do not apply to
	// these commands, and each one waits for approval.
	Unconfined bool

	// CacheDir is the host folder that keeps build caches and scratch space between
	// commands. If CacheDir is empty, every command starts without either.
	CacheDir string

	// Isolation is how commands are confined, by default [Auto]. Any other value
	// is the only one that is tried.
	Isolation string
	// Launcher is [Namespaces] or [Bubblewrap]. The default is the first that works.
	Launcher string
	// Image is the image for [Container]. It must have sh.
	Image string
	// Runtime is the command that runs containers, with any flags that go before
	// its subcommand. The default is podman, or else docker.
	Runtime []string

	// MaxOutput is how many bytes of output are kept, from its start and its
	// end. The default is 1 MiB.
	MaxOutput int
	// MaxProcesses bounds a command's processes and threads. The default is 1,024.
	MaxProcesses int
	// MaxMemory bounds the total memory of a command's processes, in bytes. The
	// default is 8 GiB.
	MaxMemory int64
	// MaxWriteBytes bounds how much a command writes to the workspace and to temporary
	// files. The default is 4 GiB.
	MaxWriteBytes int64
}

// Hosts returns the entries of Network, followed by the hosts of Routes.
func (c Config) Hosts() []string {
	hosts := slices.Clone(c.Network)
	for _, route := range c.Routes {
		hosts = append(hosts, route.Host)
	}
	return hosts
}
