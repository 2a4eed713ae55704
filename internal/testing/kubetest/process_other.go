//go:build !linux

package kubetest

import "syscall"

// Only Linux can tie a child to its parent. Elsewhere Cluster.Stop alone ends it.
func dieWithParent() *syscall.SysProcAttr { return nil }
