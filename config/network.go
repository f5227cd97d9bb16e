package config

import (
	"cmp"
	"errors"

	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/sandbox"
)

// A networkEntry is a host alone, or a mapping, which becomes a [sandbox.Route].
type networkEntry struct {
	Host     string            `yaml:"host" doc:"example.com, *.example.com or example.com:8443."`
	Methods  []string          `yaml:"methods" doc:"The HTTP methods to allow. Default: all."`
	Paths    []string          `yaml:"paths" doc:"Glob patterns of the URL paths to allow. Default: all."`
	Headers  map[string]string `yaml:"headers" doc:"Headers that the proxy sets, and that commands never see. ${NAME} expands to a variable of Paddock's environment."`
	hostOnly bool
}

func (e *networkEntry) SetShorthand(host string) error {
	e.Host, e.hostOnly = host, true
	return nil
}

func (e networkEntry) route(headers map[string]string) sandbox.Route {
	return sandbox.Route{Host: e.Host, Methods: e.Methods, Paths: e.Paths, Headers: headers}
}

func (v *validator) network(entries []networkEntry) {
	for i, e := range entries {
		place := item("sandbox.network", i)
		if err := checkRoute(e.route(e.Headers)); e.Host == "" {
			v.fail(place, "the entry needs a host: add host: api.example.com, say")
		} else if err != nil {
			v.fail(place, "%w", err)
		}
		for key, missing := range map[string]bool{"methods": e.Methods == nil, "paths": e.Paths == nil} {
			if _, written := v.lines[place+"."+key]; written && missing {
				v.fail(place+"."+key, "the list is missing: name some, or remove the key to allow all")
			}
		}
	}
}

func checkRoute(route sandbox.Route) error {
	err := shell.Check(sandbox.Config{Routes: []sandbox.Route{route}})
	return cmp.Or(errors.Unwrap(err), err)
}

// network returns the sandbox's hosts and routes. A route whose variables cannot
// be used has no headers, and the error says why.
func (f *File) network() (hosts []string, routes []sandbox.Route, err error) {
	for i, e := range f.doc.Sandbox.Network {
		if e.hostOnly {
			hosts = append(hosts, e.Host)
			continue
		}
		headers, mistake := expand(e.Headers)
		if mistake = cmp.Or(mistake, checkRoute(e.route(headers))); mistake != nil {
			headers, err = nil, errors.Join(err, f.errorAt(item("sandbox.network", i)+".headers", "%w", mistake))
		}
		routes = append(routes, e.route(headers))
	}
	return hosts, routes, err
}

// hostCeilings returns each outer file's allow.hosts, or nil if none has one.
func (f *File) hostCeilings() (ceilings map[string][]string) {
	for _, o := range f.outer {
		if o.doc.Allow.Hosts == nil {
			continue
		}
		if ceilings == nil {
			ceilings = map[string][]string{}
		}
		ceilings["allow.hosts in "+o.name] = o.doc.Allow.Hosts
	}
	return ceilings
}
