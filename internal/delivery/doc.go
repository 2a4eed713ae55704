// Package delivery knows what kubectl, Helm, Argo CD and Flux do with a set of manifests:
// who delivered a live object, what an apply removes from it, in which order hooks and
// waves run, and what pruning takes. It changes no object that it is given.
package delivery
