package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"sync"
	"time"
)

// An Authority issues the certificates with which a proxy ends TLS for its
// routes. Its keys exist only in memory.
type Authority struct {
	certificate    *x509.Certificate
	key, serverKey *ecdsa.PrivateKey
	// roots returns the authorities that the proxy itself trusts, which never include this one.
	roots func() *x509.CertPool
}

// NewAuthority returns an authority with new keys.
func NewAuthority() (_ *Authority, err error) {
	a := &Authority{roots: sync.OnceValue(systemRoots)}
	for _, key := range []**ecdsa.PrivateKey{&a.key, &a.serverKey} {
		if *key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Paddock sandbox " + rand.Text()},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.certificate, err = x509.ParseCertificate(der)
	return a, err
}

// PEM returns the certificate that commands must trust.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
}

// issue returns a certificate for a name or an IP address. That costs one
// signature, so each connection gets its own and none has to be renewed.
func (a *Authority) issue(name string) (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Paddock sandbox proxy"}, DNSNames: []string{name},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(0, 0, 1),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(name); ip != nil {
		// Through a proxy, npm checks the name localhost in place of an address.
		template.IPAddresses, template.DNSNames = []net.IP{ip}, []string{"localhost"}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.serverKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.serverKey}, err
}

// systemRoots returns the system's authorities and those in SSL_CERT_FILE, which Go ignores on macOS.
func systemRoots() *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if own, err := os.ReadFile(os.Getenv("SSL_CERT_FILE")); err == nil {
		roots.AppendCertsFromPEM(own)
	}
	return roots
}
