package serve

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"path/filepath"
	"slices"
	"time"

	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/probe"
)

// HTTPSOptions describe the port for probes and metrics, as kube-scheduler's flags of like names do.
type HTTPSOptions struct {
	BindAddress net.IP
	Port        int // 0 serves nothing
	SharePort   bool

	CertFile, KeyFile string // without them, a self-signed certificate is made
	CertDir           string // where to look for them if they are not given
	SNICerts          []cliflag.NamedCertKey
	MinVersion        string
	CipherSuites      []string

	// The kubeconfigs for TokenReviews and SubjectAccessReviews default to the scheduler's own.
	AuthenticationKubeconfig, AuthorizationKubeconfig string
	ClientCAFile                                      string
	SkipLookup                                        bool // of the API server's authorities for client certificates
	AlwaysAllowPaths                                  []string
}

func (d *daemon) serveHTTPS(ctx context.Context, options HTTPSOptions, profiling bool) (stop func(), err error) {
	if options.Port == 0 {
		return func() {}, nil
	}
	tlsConfig, err := options.tlsConfig()
	if err != nil {
		return nil, err
	}
	guard, err := newGuard(options, d.config)
	if err != nil {
		return nil, err
	}
	mux := probe.NewMux(d.metrics.registry, d.ready)
	if profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}

	var listen net.ListenConfig
	if options.SharePort {
		listen.Control = sharePort
	}
	listener, err := listen.Listen(ctx, "tcp", (&net.TCPAddr{IP: options.BindAddress, Port: options.Port}).String())
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:           guard.protect(mux),
		TLSConfig:         tlsConfig,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       90 * time.Second,
		ErrorLog:          klog.NewStandardLogger("INFO"),
	}
	go func() {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			klog.FromContext(ctx).Error(err, "HTTPS has stopped")
		}
	}()
	return func() { _ = server.Close() }, nil
}

func (o HTTPSOptions) tlsConfig() (config *tls.Config, err error) {
	config = &tls.Config{ClientAuth: tls.RequestClientCert} // the guard verifies it
	if config.MinVersion, err = cliflag.TLSVersion(o.MinVersion); err != nil {
		return nil, err
	}
	if config.CipherSuites, err = cliflag.TLSCipherSuites(o.CipherSuites); err != nil {
		return nil, err
	}
	if o.CertDir != "" && o.CertFile == "" && o.KeyFile == "" {
		base := filepath.Join(o.CertDir, "kube-scheduler")
		if _, err := os.Stat(base + ".crt"); !errors.Is(err, fs.ErrNotExist) {
			o.CertFile, o.KeyFile = base+".crt", base+".key"
		}
	}
	pairs := o.SNICerts
	if o.CertFile != "" || o.KeyFile != "" {
		pairs = append(slices.Clip(pairs), cliflag.NamedCertKey{CertFile: o.CertFile, KeyFile: o.KeyFile, Names: []string{anyName}})
	} else {
		certificate, err := selfSigned()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	for _, pair := range pairs {
		if _, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile); err != nil {
			return nil, fmt.Errorf("certificate %q with key %q: %w", pair.CertFile, pair.KeyFile, err)
		}
	}
	// Handshakes are few, so reading the files for each is the simplest way to follow their rotation.
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		for _, pair := range pairs {
			certificate, err := tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
			if err != nil || serves(pair.Names, certificate.Leaf, hello.ServerName) {
				return &certificate, err
			}
		}
		return nil, nil
	}
	return config, nil
}

const anyName = "*"

// serves reports whether a certificate is the one for a host: by the names given with it, or else by its own.
func serves(names []string, leaf *x509.Certificate, host string) bool {
	if len(names) > 0 {
		leaf = &x509.Certificate{DNSNames: names}
	}
	return slices.Contains(names, anyName) || leaf.VerifyHostname(host) == nil
}

// selfSigned uses an elliptic curve; client-go's helper spends most of a second on RSA keys.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "berth"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
