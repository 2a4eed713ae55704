package words

import (
	"net/url"
	"strings"
)

// IsURL reports whether a path is a web address.
func IsURL(path string) bool {
	return strings.HasPrefix(path, "https://") || strings.HasPrefix(path, "http://")
}

// WithoutSecrets strips a URL of the parts that may hold a password or token. Any other path stays as it is.
func WithoutSecrets(path string) string {
	if !IsURL(path) {
		return path
	}
	u, err := url.Parse(path)
	if err != nil {
		return "<invalid URL>"
	}
	return u.Scheme + "://" + u.Host + u.Path
}
