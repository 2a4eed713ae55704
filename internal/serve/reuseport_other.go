//go:build !unix

package serve

import (
	"errors"
	"syscall"
)

func sharePort(_, _ string, _ syscall.RawConn) error {
	return errors.New("this system cannot share a port")
}
