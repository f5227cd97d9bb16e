//go:build unix

package shell

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/egress"
)

// offline reports whether no command can ever have a network.
func (s *confined) offline() bool { return len(s.hosts) == 0 && !s.cfg.AskHosts }

// reachable returns the hosts that the call's command may reach.
func (n *invocation) reachable() egress.Hosts { return slices.Concat(n.hosts, n.asked) }

// commandEnvironment returns the environment of the call's command, and a function
// to call when it has ended. The hosts that were approved for it need a password
// for the proxy, which only this environment holds.
func (n *invocation) commandEnvironment() (_ []string, ended func()) {
	env, hosts, ended := maps.Clone(n.env), n.reachable(), func() {}
	if len(hosts) == 0 {
		maps.Copy(env, n.offlineEnv)
	}
	if proxy := n.goProxy(hosts); proxy != "" {
		env["GOPROXY"] = proxy
	}
	if !n.offline() {
		proxy := n.session.proxy.address()
		if len(n.asked) > 0 {
			proxy.User, ended = n.session.network.proxy.Approve(n.asked)
			env["GIT_HTTP_PROXY_AUTHMETHOD"] = "basic" // or git waits to be asked for the password
		}
		setProxy(env, proxy, hosts)
	}
	maps.Copy(env, n.cfg.Env)
	maps.Copy(env, n.trustEnv)
	return environ(env), ended
}

func setProxy(env map[string]string, proxy url.URL, hosts egress.Hosts) {
	for name, value := range map[string]string{"HTTP_PROXY": proxy.String(), "HTTPS_PROXY": proxy.String(), "NO_PROXY": hosts.NoProxy()} {
		env[name], env[strings.ToLower(name)] = value, value
	}
	env["NODE_USE_ENV_PROXY"] = "1"
}
