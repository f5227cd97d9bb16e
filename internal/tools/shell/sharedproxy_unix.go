//go:build unix

package shell

import (
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/paddock/paddock/internal/executor"
)

// A sharedProxy is a session's proxy, if its commands use this machine's own
// loopback interface. It is nil otherwise, and they find the proxy at proxyAddress.
type sharedProxy struct {
	listener net.Listener
	url      url.URL
	// settings rewrites what was written for proxyAddress.
	settings *strings.Replacer
}

// shareProxy starts the proxy of a session whose executor needs that, and sets
// cfg to use it in place of any service.
func (s *confined) shareProxy(n *network, cfg *executor.Config) (*sharedProxy, error) {
	if n.proxy == nil || !s.executor.Describe().SharesLoopback {
		return nil, nil
	}
	listener, address, err := n.proxy.ListenShared()
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox's proxy: %w", err)
	}
	go n.proxy.Serve(listener)
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	cfg.Services, cfg.Loopback = nil, executor.Loopback{Connect: []uint16{port}, Serve: s.hosts.LocalPorts()}
	password, _ := address.User.Password()
	return &sharedProxy{listener, *address, strings.NewReplacer(
		mavenPort(proxyAddress.Port()), mavenPort(port)+"<username>"+address.User.Username()+"</username><password>"+password+"</password>",
	)}, nil
}

func (p *sharedProxy) close() {
	if p != nil {
		p.listener.Close()
	}
}

// address returns where commands find the proxy, with its password if it has one.
func (p *sharedProxy) address() url.URL {
	if p == nil {
		return url.URL{Scheme: "http", Host: proxyAddress.String()}
	}
	return p.url
}

// files returns this proxy's versions of the files that name the proxy.
func (p *sharedProxy) files(files []executor.File) (own []executor.File) {
	if p == nil {
		return nil
	}
	for _, f := range files {
		if text := p.settings.Replace(f.Text); text != f.Text {
			own = append(own, executor.File{Name: f.Name, Text: text})
		}
	}
	return own
}
