package deploy_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// identity is a certificate for 127.0.0.1 and its key, as PEM files.
type identity struct {
	cert, key   string
	certificate *x509.Certificate
	private     ed25519.PrivateKey
}

// issue has the authority sign a new identity. With none, the identity is an authority itself.
func issue(t *testing.T, name string, authority *identity) *identity {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, BasicConstraintsValid: true, IsCA: authority == nil}
	if authority == nil {
		authority = &identity{certificate: template, private: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, authority.certificate, public, authority.private)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return &identity{certificate: certificate, private: private,
		cert: write(t, "cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		key:  write(t, "key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))}
}
