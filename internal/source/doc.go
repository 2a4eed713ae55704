// Package source turns files, standard input, kustomizations and live clusters
// into typed Kubernetes objects.
//
// It reads two kinds of input, by different rules:
//
//   - A [Manifest] is something to be applied. It is read whole and strictly,
//     as kubectl apply reads it, and knows its file and line.
//   - A [Snapshot] is a cluster as it stands. It is read leniently and reduced
//     on the way in to the fields that placement needs, so a full dump, a live
//     cluster and a saved snapshot yield the same objects, and none holds a secret.
//
// Like pods of a snapshot share their maps and slices. Callers must never change
// anything below an object's top-level struct in place.
package source
