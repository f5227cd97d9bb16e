package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// ceilings are an outer file's limits on what a project may reach. A nil list is no limit.
type ceilings struct {
	Hosts      []string `yaml:"hosts"`
	BaseURLs   []string `yaml:"base_urls"`
	MCPServers []string `yaml:"mcp_servers"`
	Unconfined *bool    `yaml:"unconfined"`
}

// ownAddresses match the providers' own addresses, which an empty base_urls allows.
var ownAddresses = []string{
	"https://api.anthropic.com", "https://api.openai.com", "https://generativelanguage.googleapis.com",
	"https://aiplatform.googleapis.com", "https://*-aiplatform.googleapis.com", "https://aiplatform.*.rep.googleapis.com",
	"https://bedrock-runtime.??-*-[0-9].amazonaws.com", "http://127.0.0.1:11434", amazonS3,
}

const amazonS3 = "https://s3.amazonaws.com"

// maxExposed limits the files of an exposed folder that are compared with the outer rules.
const maxExposed = 500_000

func (v *validator) ceilings(c ceilings) {
	for place, list := range map[string][]string{"allow.hosts": c.Hosts, "allow.base_urls": c.BaseURLs, "allow.mcp_servers": c.MCPServers} {
		if _, written := v.lines[place]; written && list == nil {
			v.fail(place, "the list is missing: write [] to allow none, or remove the key for no limit")
		}
	}
	for i := range c.Hosts {
		if _, err := egress.ParseHosts(c.Hosts[i : i+1]); err != nil {
			v.fail(item("allow.hosts", i), "%w", err)
		}
	}
	for i, entry := range c.BaseURLs {
		if u, ok := parseAddress(entry); !ok || u.RawQuery != "" || strings.Contains(entry, "*") {
			v.fail(item("allow.base_urls", i), "write a whole address with no query or wildcard, such as https://gateway.example.com/v1")
		}
	}
	for i, entry := range c.MCPServers {
		if strings.TrimSpace(entry) == "" {
			v.fail(item("allow.mcp_servers", i), "write a server's URL or its whole command line")
		}
	}
}

// exceeded returns the error for something that one of the file's lists does not allow.
func (o *outerFile) exceeded(list, what string) error {
	place := "allow." + list
	return fmt.Errorf("%s is not in %s (%s:%d): use one that is listed there, or have it added", what, place, o.name, o.lines.Of(place))
}

// withinCeilings checks the project's settings against one outer file.
func (v *validator) withinCeilings(o *outerFile) {
	check := func(place string, err error) {
		if err != nil {
			v.fail(place, "%w", err)
		}
	}
	for place, m := range v.doc.models() {
		if m.BaseURL != "" {
			check(place+".base_url", o.allowsAddress(m.BaseURL))
		}
	}
	for at, m := range v.doc.Mounts {
		if m.S3 != "" {
			check("mounts."+at, o.allowsAddress(cmp.Or(m.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), amazonS3)))
		}
	}
	for i, hook := range v.doc.Webhooks {
		if hook.URL != "" {
			check(item("webhooks", i), o.allowsAddress(hook.URL))
		}
	}
	for name, server := range v.doc.MCPServers {
		server.Command = v.commandPath(server.Command)
		check("mcp_servers."+name, o.allowsServer(server))
	}
	if masks := v.doc.MaskSecrets; masks != nil && !*masks {
		check("mask_secrets", o.allowsUnconfined("the values in denied files could reach the model"))
	}
	s := v.Sandbox("")
	if s == nil {
		return
	}
	for i, entry := range v.doc.Sandbox.Network {
		check(item("sandbox.network", i), o.allowsHost(entry.Host))
	}
	for i, exposed := range s.Expose {
		check(item("sandbox.expose", i), o.allowsExposing(exposed))
	}
	if s.Image != "" {
		check("sandbox.image", o.allowsHost(registryOf(s.Image)))
	}
	if s.Unconfined {
		check("sandbox.unconfined", o.allowsUnconfined("commands would run on the host"))
	}
	if runtime := strings.Join(s.Runtime, " "); runtime != "" && runtime != "podman" && runtime != "docker" {
		check("sandbox.runtime", o.allowsUnconfined("anything but [podman] or [docker] runs a program of the project's choice on the host"))
	}
}

// models returns the document's models, with their fallback models, by their places.
func (d document) models() map[string]model {
	models := map[string]model{}
	add := func(place string, m model) {
		models[place] = m
		for i, other := range m.Fallback {
			models[item(place+".fallback", i)] = model(other)
		}
	}
	add("model", d.Model)
	if d.Rubric != nil && d.Rubric.Model != nil {
		add("rubric.model", *d.Rubric.Model)
	}
	for i, sub := range d.Subagents {
		if sub.Model != nil {
			add(item("subagents", i)+".model", *sub.Model)
		}
	}
	return models
}

func (o *outerFile) allowsUnconfined(effect string) error {
	if allowed := o.doc.Allow.Unconfined; allowed == nil && !o.managed || allowed != nil && *allowed {
		return nil
	}
	return fmt.Errorf("%s, which %s does not allow: remove the setting, or have allow.unconfined set to true there", effect, o.name)
}

func (o *outerFile) allowsHost(entry string) error {
	allowed, allowedErr := egress.ParseHosts(o.doc.Allow.Hosts)
	wanted, wantedErr := egress.ParseHosts([]string{entry})
	if o.doc.Allow.Hosts == nil || allowedErr == nil && wantedErr == nil && allowed.Covers(wanted) {
		return nil
	}
	return o.exceeded("hosts", entry)
}

// registryOf returns the host that an image is pulled from.
func registryOf(image string) string {
	if first, _, ok := strings.Cut(image, "/"); ok && (strings.ContainsAny(first, ".:") || first == "localhost" || first != strings.ToLower(first)) {
		return first
	}
	return "docker.io"
}

func parseAddress(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && u.Host != "" && u.User == nil && (u.Scheme == "http" || u.Scheme == "https")
}

// originOf returns an address's scheme, host and port in a form that can be compared.
func originOf(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}

// allowsAddress checks an address that Paddock itself would send to.
func (o *outerFile) allowsAddress(address string) error {
	allowed := o.doc.Allow.BaseURLs
	if allowed == nil {
		return nil
	}
	u, ok := parseAddress(address)
	if !ok {
		return o.exceeded("base_urls", "the address")
	}
	isOwn := func(pattern string) bool {
		matches, _ := path.Match(pattern, originOf(u))                              // the patterns are well formed
		return matches && strings.Count(pattern, ".") == strings.Count(u.Host, ".") // a star stays within one label
	}
	isBelow := func(entry string) bool {
		base, ok := parseAddress(entry)
		return ok && originOf(base) == originOf(u) && strings.HasPrefix(path.Clean("/"+u.Path)+"/", strings.TrimRight(base.Path, "/")+"/")
	}
	if len(allowed) == 0 && slices.ContainsFunc(ownAddresses, isOwn) || slices.ContainsFunc(allowed, isBelow) {
		return nil
	}
	return o.exceeded("base_urls", originOf(u)) // the path may be a secret
}

// allowsModel checks the address that a model would really use, which flags and
// the environment can change.
func (f *File) allowsModel(m model) error {
	for _, o := range f.outer {
		provider, _, _ := m.split()
		if o.doc.Allow.BaseURLs == nil || provider == "script" {
			continue
		}
		if provider == "bedrock" && m.BaseURL == "" {
			return fmt.Errorf("an AWS profile could send %s to any address, and %s limits them: give the model a base_url from its allow.base_urls", m.Name, o.name)
		}
		m.Price = nil // a priced model would hide the adapter
		opened, err := m.open()
		if err != nil {
			return err
		}
		address := ""
		if remote, ok := opened.(interface{ BaseURL() string }); ok {
			address = remote.BaseURL()
		}
		if err := o.allowsAddress(address); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	return nil
}

// allowsServer checks an MCP server by its URL or its command line. Variables such as
// NODE_OPTIONS change what a command runs, so the line must begin with each that is set.
func (o *outerFile) allowsServer(s mcpServer) error {
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		variables = append(variables, name+"="+s.Env[name])
	}
	command := append([]string{s.Command}, s.Args...)
	matches := func(entry string) bool {
		if s.URL != "" {
			return strings.TrimSuffix(entry, "/") == strings.TrimSuffix(s.URL, "/")
		}
		words := strings.Fields(entry)
		at := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
		return at >= 0 && slices.Equal(words[at:], command) &&
			!slices.ContainsFunc(variables, func(variable string) bool { return !slices.Contains(words[:at], variable) })
	}
	if o.doc.Allow.MCPServers == nil || slices.ContainsFunc(o.doc.Allow.MCPServers, matches) {
		return nil
	}
	return o.exceeded("mcp_servers", fmt.Sprintf("%q", cmp.Or(s.URL, strings.Join(slices.Concat(variables, command), " "))))
}

// allowsExposing checks a host path that commands would read without the gate.
func (o *outerFile) allowsExposing(exposed string) error {
	all, err := rules.Compile(toRules(o.doc.Permissions), rules.Options{Label: o.name})
	if err != nil {
		return err
	}
	set := all.Unanchored()
	if set.Below(policy.Read, "/").Only(policy.Allow) {
		return nil
	}
	count := 0
	return filepath.WalkDir(realPath(exposed), func(name string, _ fs.DirEntry, err error) error {
		if count++; count > maxExposed {
			return fmt.Errorf("it holds more than %d files, too many to compare with the rules of %s: expose less", maxExposed, o.name)
		}
		if verdict := set.Judge(policy.Read, path.Clean("/"+filepath.ToSlash(name))); verdict.Mode != policy.Allow {
			return fmt.Errorf("commands could read %s in spite of %s: expose less, or mount the folder instead", name, verdict.Rule)
		}
		if isAbsent(err) || errors.Is(err, fs.ErrPermission) { // commands cannot list it either
			return nil
		}
		return err
	})
}
