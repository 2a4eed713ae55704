// Package admission does to an object what kubectl and the API server of
// a release of Kubernetes do before a controller or the scheduler sees it.
//
// In the server's order:
//
//  1. package delivery lays a manifest over the live object, if there is one;
//  2. [Default] fills in what was left out;
//  3. [Validate] and [ValidateUpdate] refuse what the server would refuse;
//  4. [Chain.Admit] applies the admission plugins, the platform's too, to a new pod;
//  5. [Chain.Charge] takes it out of the namespace's quotas.
//
// Like objects may share maps and slices, so nothing here writes below an
// object's top-level struct: a part that changes is replaced by a copy.
package admission
