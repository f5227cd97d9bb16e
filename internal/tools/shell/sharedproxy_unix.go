//go:build unix

package shell

import (
	"fmt"
	"net"
	"strings"

	"github.com/paddock/paddock/internal/executor"
)

// A sharedProxy is a session's proxy, if its commands use this machine's own
// loopback interface. It is nil otherwise, and they find the proxy at proxyAddress.
type sharedProxy struct {
	listener net.Listener
	// settings rewrites what was written for proxyAddress.
	settings *strings.Replacer
}

// shareProxy starts the proxy of a session whose executor needs that, and sets
// cfg to use it in place of any service.
func (s *confined) shareProxy(n *network, cfg *executor.Config) (*sharedProxy, error) {
	if n.proxy == nil || !s.executor.Describe().SharesLoopback {
		return nil, nil
	}
	listener, url, err := n.proxy.ListenShared()
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox's proxy: %w", err)
	}
	go n.proxy.Serve(listener)
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	cfg.Services, cfg.Loopback = nil, executor.Loopback{Connect: []uint16{port}, Serve: s.hosts.LocalPorts()}
	password, _ := url.User.Password()
	return &sharedProxy{listener, strings.NewReplacer(
		"http://"+proxyAddress.String(), url.String(),
		mavenPort(proxyAddress.Port()), mavenPort(port)+"<username>"+url.User.Username()+"</username><password>"+password+"</password>",
	)}, nil
}

func (p *sharedProxy) close() {
	if p != nil {
		p.listener.Close()
	}
}

// environment returns env with this proxy's address and password.
func (p *sharedProxy) environment(env []string) (own []string) {
	if p == nil {
		return env
	}
	for _, variable := range env {
		own = append(own, p.settings.Replace(variable))
	}
	return own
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
