package cli

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/berth-scheduler/berth"
)

// checkReplaceable refuses a path at which a snapshot would destroy something.
func checkReplaceable(path string, read berth.Files) error {
	old, err := os.Stat(path)
	switch {
	case err != nil:
		return nil // nothing is there, or else writing will fail
	case !old.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case read.Include(old):
		return errors.New("it is one of the files being read\nhelp: write the snapshot somewhere else")
	case old.Size() > 0 && !berth.IsSnapshot(path):
		return errors.New("it exists and is not a berth snapshot\nhelp: to read it, give it a --snapshot of its own; to replace it, remove it first")
	}
	return nil
}

// replaceFile writes a file so that readers see all of the old one or all of the new. A signal leaves only the old.
func replaceFile(path string, write func(io.Writer) error) error {
	mode := os.FileMode(0o666) // less the umask
	if old, err := os.Stat(path); err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = old.Mode().Perm()
	}
	interrupted := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(interrupted, s)
		}
	}
	defer signal.Stop(interrupted)

	draft, err := os.OpenFile(path+"."+rand.Text()+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(draft.Name())
	written := make(chan error, 1)
	go func() { written <- errors.Join(write(draft), draft.Sync()) }()
	select {
	case err = <-written:
	case s := <-interrupted:
		err = errors.New("stopped by a signal: " + s.String())
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
