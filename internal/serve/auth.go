package serve

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

// verdictTTL is how long the API server's word on a caller is trusted.
const verdictTTL = 10 * time.Second

// A guard lets the API server say who may read each path. Anonymous callers get the open paths only.
type guard struct {
	open          []string
	clientCAFile  string
	authenticator kubernetes.Interface
	authorizer    kubernetes.Interface
	verdicts      *cache.LRUExpireCache // HTTP statuses, by a hash of the credentials and the request
}

func newGuard(options HTTPSOptions, own *rest.Config) (g *guard, err error) {
	g = &guard{open: options.AlwaysAllowPaths, clientCAFile: options.ClientCAFile, verdicts: cache.NewLRUExpireCache(256)}
	for _, path := range g.open {
		if strings.Contains(strings.TrimSuffix(path, "*"), "*") {
			return nil, fmt.Errorf("always-allowed path %q: only a trailing * is allowed", path)
		}
	}
	if g.clientCAFile != "" {
		if _, err := cert.NewPool(g.clientCAFile); err != nil {
			return nil, err
		}
	}
	if g.authenticator, err = delegate(options.AuthenticationKubeconfig, own); err != nil {
		return nil, err
	}
	g.authorizer, err = delegate(options.AuthorizationKubeconfig, own)
	return g, err
}

func delegate(kubeconfig string, config *rest.Config) (_ kubernetes.Interface, err error) {
	if kubeconfig != "" {
		if config, err = restConfig("", kubeconfig); err != nil {
			return nil, err
		}
	}
	config = rest.CopyConfig(config)
	config.Timeout = 10 * time.Second
	return kubernetes.NewForConfig(config)
}

func (g *guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := g.judge(r)
		if err != nil {
			klog.FromContext(r.Context()).Error(err, "Could not check a caller", "path", r.URL.Path)
			status = http.StatusInternalServerError
		}
		if status != http.StatusOK {
			http.Error(w, http.StatusText(status), status)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g *guard) isOpen(path string) bool {
	path = strings.TrimPrefix(path, "/")
	return slices.ContainsFunc(g.open, func(pattern string) bool {
		stem, wild := strings.CutSuffix(strings.TrimPrefix(pattern, "/"), "*")
		return path == stem || wild && strings.HasPrefix(path, stem)
	})
}

func (g *guard) judge(r *http.Request) (status int, err error) {
	if g.isOpen(r.URL.Path) {
		return http.StatusOK, nil
	}
	var certificate []byte
	if len(r.TLS.PeerCertificates) > 0 {
		certificate = r.TLS.PeerCertificates[0].Raw
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x", r.Method, r.URL.Path, r.Header.Get("Authorization"), certificate))
	if status, ok := g.verdicts.Get(id); ok {
		return status.(int), nil
	}

	user, err := g.identify(r)
	if err != nil {
		return 0, err
	}
	status = http.StatusUnauthorized
	if user != nil {
		if status, err = g.authorize(r, user); err != nil {
			return 0, err
		}
	}
	g.verdicts.Add(id, status, verdictTTL)
	return status, nil
}

// identify returns nil for a caller with no valid certificate or token.
func (g *guard) identify(r *http.Request) (*authenticationv1.UserInfo, error) {
	var certificateErr error
	if chain := r.TLS.PeerCertificates; len(chain) > 0 {
		var user *authenticationv1.UserInfo
		if user, certificateErr = g.holderOf(r.Context(), chain); user != nil {
			return user, nil
		}
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") || token == "" {
		return nil, certificateErr
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	review, err := g.authenticator.AuthenticationV1().TokenReviews().Create(r.Context(), review, metav1.CreateOptions{})
	if err != nil || !review.Status.Authenticated {
		return nil, err
	}
	return &review.Status.User, nil
}

func (g *guard) holderOf(ctx context.Context, chain []*x509.Certificate) (*authenticationv1.UserInfo, error) {
	roots, err := g.clientCAs(ctx)
	if err != nil {
		return nil, err
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	subject := chain[0].Subject
	if _, err := chain[0].Verify(options); err == nil && subject.CommonName != "" {
		return &authenticationv1.UserInfo{Username: subject.CommonName, Groups: append(slices.Clip(subject.Organization), "system:authenticated")}, nil
	}
	return nil, nil
}

// clientCAs returns the given authorities, or else those that the API server publishes as its own.
func (g *guard) clientCAs(ctx context.Context) (*x509.CertPool, error) {
	if g.clientCAFile != "" {
		return cert.NewPool(g.clientCAFile)
	}
	published, err := g.authenticator.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(published.Data["client-ca-file"]))
	return pool, nil
}

func (g *guard) authorize(r *http.Request, user *authenticationv1.UserInfo) (status int, err error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: r.URL.Path, Verb: strings.ToLower(r.Method)},
	}}
	for name, values := range user.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	review, err = g.authorizer.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), review, metav1.CreateOptions{})
	if err != nil || !review.Status.Allowed {
		return http.StatusForbidden, err
	}
	return http.StatusOK, nil
}
