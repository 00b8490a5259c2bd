package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"time"

	"github.com/aetheel/aetheel/persistence"
)

const (
	// shelf holds what the first node of a cluster decides.
	shelf = "cluster"
	// memberName is in every node's certificate. It proves membership, whatever the node's address.
	memberName = "node.aetheel.invalid"
)

// settle returns the record of that name, which is the one offered unless another node was first.
func settle[T any](ctx context.Context, store *persistence.Store, name string, offer T) (T, error) {
	records := persistence.ShelfOf[T](store, shelf)
	if _, err := records.Add(name, offer); err != nil {
		return offer, err
	}
	record, _, err := records.Get(ctx, name)
	return record, err
}

// certify makes this process a certificate, and returns settings that accept only others of its kind. The authority's
// key is in the store: whoever can read that can do more harm there.
func certify(ctx context.Context, store *persistence.Store) (*tls.Config, error) {
	_, offer, _ := ed25519.GenerateKey(nil) // it cannot fail
	seed, err := settle(ctx, store, "authority", offer.Seed())
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, errors.New("the key of the cluster's authority in the store is damaged")
	}
	return identity(ed25519.NewKeyFromSeed(seed))
}

func identity(authority ed25519.PrivateKey) (*tls.Config, error) {
	// The certificates last as long as the process, so no node's clock need matter.
	from, until := time.Unix(0, 0), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Aetheel cluster"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := x509.CreateCertificate(rand.Reader, root, root, authority.Public(), authority)
	if err == nil {
		root, err = x509.ParseCertificate(signed)
	}
	if err != nil {
		return nil, err
	}
	public, private, _ := ed25519.GenerateKey(nil)
	own, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames: []string{memberName}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, root, public, authority)
	trusted := x509.NewCertPool()
	trusted.AddCert(root)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{own}, PrivateKey: private}},
		ServerName: memberName, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, err
}
