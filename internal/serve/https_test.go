package serve

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func TestServingCertificateIsChosenByNameAndFollowsItsFiles(t *testing.T) {
	dir := t.TempDir()
	issue := func(file, host string) cliflag.NamedCertKey {
		pair := cliflag.NamedCertKey{CertFile: filepath.Join(dir, file+".crt"), KeyFile: filepath.Join(dir, file+".key")}
		certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
		kubetest.Must(t, errors.Join(err, os.WriteFile(pair.CertFile, certificate, 0o600), os.WriteFile(pair.KeyFile, key, 0o600)))
		return pair
	}
	expect := func(config *tls.Config, asked, want string) {
		t.Helper()
		near, far := net.Pipe()
		defer near.Close()
		go func() { _ = tls.Server(far, config).HandshakeContext(t.Context()) }()
		client := tls.Client(near, &tls.Config{ServerName: asked, InsecureSkipVerify: true})
		kubetest.Must(t, client.HandshakeContext(t.Context()))
		if got := client.ConnectionState().PeerCertificates[0].Subject.CommonName; !strings.HasPrefix(got, want) {
			t.Errorf("asked for %q and got the certificate of %q, want %q", asked, got, want)
		}
	}

	options := HTTPSOptions{SNICerts: []cliflag.NamedCertKey{issue("sni", "metrics.example")}}
	config, err := options.tlsConfig()
	kubetest.Must(t, err)
	expect(config, "", "berth")
	expect(config, "metrics.example", "metrics.example")

	main := issue("main", "old.example")
	options.CertFile, options.KeyFile = main.CertFile, main.KeyFile
	config, err = options.tlsConfig()
	kubetest.Must(t, err)
	expect(config, "", "old.example")
	expect(config, "metrics.example", "metrics.example")
	issue("main", "new.example")
	expect(config, "", "new.example")
}
