package shell

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// AskRule begins the rule of a command that asks for hosts. The rest names them.
const AskRule = "sandbox.ask_hosts"

const hostsSchema = `,"hosts":{"type":"array","items":{"type":"string"},"description":"Each HOST:PORT that this command needs. ` +
	`On port 443, pip and uv usually need pypi.org and files.pythonhosted.org, npm registry.npmjs.org, ` +
	`Go proxy.golang.org and sum.golang.org, and Cargo index.crates.io and static.crates.io."}`

var errNoAsking = errors.New("you cannot ask for hosts here: leave out hosts. The operator can list them in sandbox.network")

// A HostPolicy says which hosts commands and web_fetch reach, and which they may ask for.
type HostPolicy struct {
	listed egress.Hosts
	within map[string]egress.Hosts // see [sandbox.Config.AskWithin]
}

// NewHostPolicy reads the hosts of cfg.
func NewHostPolicy(cfg sandbox.Config) (p HostPolicy, err error) {
	if p.listed, err = egress.ParseHosts(cfg.Network); err != nil {
		return p, fmt.Errorf("sandbox.network: %w", err)
	}
	for _, route := range cfg.Routes {
		if p.listed, err = p.listed.WithRoute(egress.Route(route)); err != nil {
			return p, fmt.Errorf("sandbox.network: %w", err)
		}
	}
	p.within = map[string]egress.Hosts{}
	for name, entries := range cfg.AskWithin {
		if p.within[name], err = egress.ParseHosts(entries); err != nil {
			return p, fmt.Errorf("%s: %w", name, err)
		}
	}
	return p, nil
}

// Listed returns the hosts that need no approval.
func (p HostPolicy) Listed() egress.Hosts { return p.listed }

// Judge returns the verdict on a call that asks for some hosts which are not listed.
func (p HostPolicy) Judge(caller string, asked egress.Hosts) policy.Verdict {
	for _, name := range slices.Sorted(maps.Keys(p.within)) {
		if beyond := asked.Except(p.within[name]); len(beyond) > 0 {
			return policy.Verdict{Mode: policy.Deny, Rule: fmt.Sprintf("%s (it does not list %s)", name, beyond)}
		}
	}
	return policy.Verdict{Mode: policy.Interrupt, Rule: fmt.Sprintf("%s (%s would reach %s)", AskRule, caller, asked)}
}

// judge returns the verdict on a command's line and hosts, if they decide it.
func (e *Execute) judge(c *command) (verdict policy.Verdict, decided bool) {
	if verdict, decided = e.commands.judge(c.line); verdict.Mode == policy.Deny || len(c.asked) == 0 {
		return verdict, decided
	}
	return e.hosts.Judge("the command", c.asked), true
}

// parseHosts returns those of a call's hosts that are not listed.
func (e *Execute) parseHosts(entries []string) (egress.Hosts, error) {
	asked, err := egress.ParseAsked(entries)
	if err != nil {
		return nil, fmt.Errorf("hosts: %w", err)
	}
	if asked = asked.Except(e.hosts.listed); len(asked) > 0 && !e.cfg.AskHosts {
		return nil, errNoAsking
	}
	return asked, nil
}

// describeNetwork tells the model what commands can reach. The entries that
// direct describes also take plain TCP.
func describeNetwork(cfg sandbox.Config, direct string) string {
	entries := slices.Clone(cfg.Network)
	for _, route := range cfg.Routes {
		details := []string{strings.Join(slices.Concat([]string{"HTTP only"}, route.Methods, route.Paths), " ")}
		if len(route.Headers) > 0 {
			details = append(details, "the proxy adds the credentials")
		}
		entries = append(entries, route.Host+" ("+strings.Join(details, "; ")+")")
	}
	text := "There is no network, beyond the sandbox's own localhost."
	if len(entries) > 0 {
		text = "The network is an HTTP proxy, already set in the environment, to these hosts only: " + strings.Join(entries, ", ") + "."
	}
	if len(cfg.Network) > 0 {
		text += " " + direct + " also takes direct TCP connections."
	}
	if cfg.AskHosts {
		text += " To reach other hosts, name them in hosts: a person then approves them, for that command alone and through an HTTP proxy."
	}
	return text
}

// Warnings says what the tool does without, although it was configured.
func (e *Execute) Warnings() []string { return e.warnings }
