package serve

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/authentication/group"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/path"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

// reviewTTL is how long the API server's word on a caller is trusted.
const reviewTTL = 10 * time.Second

// A guard lets the API server say who may read each path. Anonymous callers get the open paths only.
// It sends the two reviews itself: the library's clients for them bring gRPC and CEL, which every command would start up.
type guard struct {
	open                    authorizer.Authorizer
	clientCAFile            string
	skipLookup              bool
	tokenAPI, permissionAPI kubernetes.Interface
	statuses                *cache.LRUExpireCache // by a hash of the credentials and the request
}

func newGuard(options HTTPSOptions, own *rest.Config) (g *guard, err error) {
	g = &guard{clientCAFile: options.ClientCAFile, skipLookup: options.SkipLookup, statuses: cache.NewLRUExpireCache(256)}
	if g.open, err = path.NewAuthorizer(options.AlwaysAllowPaths); err != nil {
		return nil, fmt.Errorf("always-allowed paths: %w", err)
	}
	if g.clientCAFile != "" {
		if _, err := cert.NewPool(g.clientCAFile); err != nil {
			return nil, err
		}
	}
	if g.tokenAPI, err = delegate(options.AuthenticationKubeconfig, own); err != nil {
		return nil, err
	}
	g.permissionAPI, err = delegate(options.AuthorizationKubeconfig, own)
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

func (g *guard) judge(r *http.Request) (status int, err error) {
	if decision, _, _ := g.open.Authorize(r.Context(), authorizer.AttributesRecord{Path: r.URL.Path}); decision == authorizer.DecisionAllow {
		return http.StatusOK, nil
	}
	var certificate []byte
	if len(r.TLS.PeerCertificates) > 0 {
		certificate = r.TLS.PeerCertificates[0].Raw
	}
	id := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x", r.Method, r.URL.Path, r.Header.Get("Authorization"), certificate))
	if status, ok := g.statuses.Get(id); ok {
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
	g.statuses.Add(id, status, reviewTTL)
	return status, nil
}

// identify returns nil for a caller with no valid certificate or token, and an error only if it could not tell.
func (g *guard) identify(r *http.Request) (caller *authenticationv1.UserInfo, err error) {
	roots := func() (options x509.VerifyOptions, ok bool) {
		options = x509request.DefaultVerifyOptions()
		options.Roots, err = g.clientCAs(r.Context())
		return options, err == nil
	}
	if holder, ok, _ := group.NewAuthenticatedGroupAdder(x509request.NewDynamic(roots, x509request.CommonNameUserConversion)).AuthenticateRequest(r); ok {
		return &authenticationv1.UserInfo{Username: holder.User.GetName(), Groups: holder.User.GetGroups()}, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "bearer") || token == "" {
		return nil, err
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	review, err = g.tokenAPI.AuthenticationV1().TokenReviews().Create(r.Context(), review, metav1.CreateOptions{})
	if err != nil || !review.Status.Authenticated {
		return nil, err
	}
	return &review.Status.User, nil
}

// clientCAs returns the given authorities, or else those that the API server publishes as its own.
func (g *guard) clientCAs(ctx context.Context) (*x509.CertPool, error) {
	if g.clientCAFile != "" {
		return cert.NewPool(g.clientCAFile)
	}
	if g.skipLookup {
		return x509.NewCertPool(), nil
	}
	published, err := g.tokenAPI.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "extension-apiserver-authentication", metav1.GetOptions{})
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
	review, err = g.permissionAPI.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), review, metav1.CreateOptions{})
	if err != nil || !review.Status.Allowed {
		return http.StatusForbidden, err
	}
	return http.StatusOK, nil
}
